/*
 * Try each of perf's generic hardware and cache events
 *
 * Prints those that the kernel offers but that do not both count and take
 * samples, as TYPE:CONFIG, and then how many it offers.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <x86intrin.h>

static int offered;

/* The rest of the work fits even a small instruction TLB, or very nearly. */
static void cross_code_pages(void)
{
    for (int i = 0; i < 20; i++) {
        asm volatile(".rept 32; jmp 1f; .balign 4096; 1: nop; .endr");
    }
}

/* Some of every kind of miss, if the TLBs are small. */
static void work(void)
{
    Touched *memory = map_anonymous(200 * PAGE, PROT_READ | PROT_WRITE);

    for (size_t i = 0; i < 1000; i++) {
        Touched *line = memory + i % 200 * PAGE;

        _mm_clflush((char *)line);
        _mm_clflush((char *)line + 64);
        if (random() & 1) {
            *line = 1;
        } else {
            (void)*line;
        }
    }
    cross_code_pages();
    for (int i = 0; i < 8; i++) {
        if (!fork()) {
            _exit(0);
        }
        wait(NULL);
    }
    munmap((char *)memory, 200 * PAGE);
}

static void try_event(uint32_t type, uint64_t config)
{
    struct perf_event_attr attr = { .size = sizeof(attr),
                                    .type = type,
                                    .config = config,
                                    .sample_period = 100 };
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    const struct perf_event_mmap_page *ring;

    if (fd < 0) {
        return;
    }
    ring = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
    must(ring != MAP_FAILED);
    work();
    if (!read_event(fd) || !ring->data_head) {
        printf("%u:%" PRIx64 "\n", type, config);
    }
    munmap((void *)ring, 2 * PAGE);
    close(fd);
    offered++;
}

int main(void)
{
    for (unsigned event = 0; event < PERF_COUNT_HW_MAX; event++) {
        try_event(PERF_TYPE_HARDWARE, event);
    }
    for (unsigned cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++) {
        for (unsigned op = 0; op < PERF_COUNT_HW_CACHE_OP_MAX; op++) {
            try_event(PERF_TYPE_HW_CACHE, cache | op << 8);
            try_event(PERF_TYPE_HW_CACHE,
                      cache | op << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
        }
    }
    printf("%d\n", offered);
    return 0;
}
