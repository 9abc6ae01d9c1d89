/*
 * A workload whose output shows any change in the order of events: "racy FILE"
 *
 * Threads on all vCPUs race for memory, read clocks and entropy, take PMIs, and
 * read and write FILE, which holds at least FILE_SIZE bytes, while its pages
 * are being reclaimed.  Whatever they see goes into one hash, without a lock.
 * With a second argument, they sample misses, with branch records.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <x86intrin.h>

#define FILE_SIZE (1024 * PAGE)

/* The work is shared out, so that a large machine takes little longer. */
#define STEPS 1200

static bool use_models;
static int file;
static unsigned char *mapping;
static _Atomic uint64_t hash;
static atomic_uint unguarded;

static uint64_t mix(uint64_t value)
{
    uint64_t next = (hash ^ value) * UINT64_C(0x100000001b3);

    hash = next ^= next >> 29;
    return next;
}

static void mix_file(const char *path)
{
    FILE *stream = fopen(path, "r");

    must(stream);
    for (int c; (c = getc(stream)) != EOF;) {
        mix(c);
    }
    fclose(stream);
}

/* Reclaim goes by the Accessed bits, which a TLB hit does not set. */
static void reclaim(void)
{
    int fd = open("/sys/fs/cgroup/memory.reclaim", O_WRONLY);

    must(fd >= 0);
    mix(write(fd, "1M", 2));
    close(fd);
    mix_file("/proc/self/smaps_rollup");
}

static void step(uint64_t choice)
{
    off_t offset = (off_t)(choice / 64 % FILE_SIZE);
    uint64_t value = choice;

    for (int i = 0; i < 2000; i++) {
        atomic_store_explicit(&unguarded, unguarded + 1, memory_order_relaxed);
    }
    mix(__rdtsc() + mapping[offset]);

    switch (choice % 64) {
    case 0:
        reclaim();
        break;
    case 1:
        must(fdatasync(file) == 0);
        break;
    case 2 ... 5:
        must(pwrite(file, &value, 1, offset) == 1);
        break;
    case 6 ... 7:
        must(getrandom(&value, sizeof(value), 0) == sizeof(value));
        mix(value);
        break;
    case 8 ... 11:
        usleep(choice >> 32 & 127);
        break;
    default:
        break;
    }
}

static void race(int cpu)
{
    struct perf_event_attr attr = event_for(VPMU_LOADS);
    const uint64_t *ring;
    int event;

    attr.sample_period = 10007;
    if (use_models) {
        attr.config = 0x0151; /* l1d.replacement */
        attr.sample_period = 53;
        attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    }
    event = open_event(attr);
    ring = mmap(NULL, 5 * PAGE, PROT_READ, MAP_SHARED, event, 0);
    must(ring != MAP_FAILED);
    for (int i = STEPS / cpu_count(); i; i--) {
        step(mix(cpu));
    }
    mix(read_event(event));
    for (size_t i = PAGE / sizeof(*ring); i < 5 * PAGE / sizeof(*ring); i++) {
        mix(ring[i]);
    }
}

int main(int argc, char **argv)
{
    must(argc >= 2);
    use_models = argc > 2;
    file = open(argv[1], O_RDWR);
    mapping = mmap(NULL, FILE_SIZE, PROT_READ, MAP_SHARED, file, 0);
    must(mapping != MAP_FAILED);

    on_cpus(cpu_count(), race);
    mix_file("/proc/vmstat");
    mix_file("/proc/interrupts");
    printf("hash %016" PRIx64 ", %u updates lost\n", hash,
           STEPS / cpu_count() * cpu_count() * 2000 - unguarded);
    return 0;
}
