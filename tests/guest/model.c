/*
 * Work whose misses can be worked out by hand: "model JOB NUMBER"
 *
 * Each job prints some of its misses in user mode, for every 1,000 steps.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <fcntl.h>
#include <x86intrin.h>

#include "hw/pmu/quantities.h"

#define LINE      64
#define HUGE_PAGE ((size_t)2 << 20)

static uint64_t before[VPMU_QUANTITY_COUNT], after[VPMU_QUANTITY_COUNT];

static void read_all(uint64_t *counts)
{
    for (int i = 0; i < VPMU_QUANTITY_COUNT; i++) {
        counts[i] = truth(VPMU_TRUTH_USER, i);
    }
}

static void report(PMUQuantities sum, uint64_t steps)
{
    uint64_t count = 0;

    while (sum) {
        VPMUQuantity quantity = pmu_quantities_pop(&sum);

        count += after[quantity] - before[quantity];
    }
    printf("%" PRIu64 "\n", (count * 1000 + steps / 2) / steps);
}

/* Huge pages are contiguous, so they spread evenly over a cache's sets. */
static char *allocate(size_t size, bool huge)
{
    char *memory = map_anonymous(size + 2 * HUGE_PAGE, PROT_READ | PROT_WRITE);

    memory += -(uintptr_t)memory % HUGE_PAGE;
    if (huge) {
        int fd = open("/sys/kernel/mm/transparent_hugepage/enabled", O_WRONLY);

        must(write(fd, "madvise", 7) == 7);
        must(madvise(memory, size + HUGE_PAGE, MADV_HUGEPAGE) == 0);
    }
    return memset(memory, 0, size);
}

/* Go round @size bytes, after a first round.  Returns the number of loads. */
static uint64_t sweep(size_t size, size_t stride, bool huge)
{
    const Touched *memory = allocate(size, huge);
    uint64_t rounds = 1 + 400000 / (size / stride);

    for (uint64_t round = 0; round <= rounds; round++) {
        if (round == 1) {
            read_all(before);
        }
        for (size_t i = 0; i < size; i += stride) {
            (void)memory[i];
        }
    }
    read_all(after);
    return rounds * (size / stride);
}

/* The misses of each cache, over @kib. */
static void job_lines(size_t kib)
{
    uint64_t loads = sweep(kib << 10, LINE, true);

    report(Q_LOADS, loads);
    report(Q_LOADS & Q_L2_MISSES, loads);
    report(Q(LOADS_FROM_MEMORY), loads);
}

static void sweep_pages(size_t pages, bool huge)
{
    uint64_t loads = sweep(pages * PAGE, PAGE, huge);

    report(Q(LOAD_STLB_HITS) | Q(LOAD_WALKS), loads);
    report(Q(LOAD_WALKS), loads);
}

/* The misses of each TLB. */
static void job_pages(size_t pages)
{
    sweep_pages(pages, false);
}

static void job_huge(size_t pages)
{
    sweep_pages(pages, true);
}

/* The misses of the L1 instruction cache, with a jump in each line. */
static void job_code(size_t kib)
{
    const size_t size = kib << 10, rounds = 500;
    unsigned char *code = map_anonymous(size, PROT_WRITE | PROT_EXEC);

    for (size_t i = 0; i < size; i += LINE) {
        code[i] = i + LINE < size ? 0xeb : 0xc3; /* JMP, or RET */
        code[i + 1] = LINE - 2;
    }
    read_all(before);
    for (size_t round = 0; round < rounds; round++) {
        ((void (*)(void))code)();
    }
    read_all(after);
    report(Q_CODE, rounds * size / LINE);
}

static void job_matrix(size_t by_column)
{
    const size_t n = 512;
    const Touched *matrix = allocate(n * n * 8, false);

    read_all(before);
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++) {
            (void)matrix[8 * (by_column ? j * n + i : i * n + j)];
        }
    }
    read_all(after);
    report(Q_LOADS, n * n);
}

static void job_flush(size_t steps)
{
    char *memory = allocate(PAGE, false);

    read_all(before);
    for (size_t i = 0; i < steps; i++) {
        _mm_clflush(memory);
        (void)*(Touched *)memory;
    }
    read_all(after);
    report(Q(LOADS_FROM_MEMORY), steps);
}

/* REP STOSB brings in each line once. */
static void job_fill(size_t kib)
{
    size_t size = kib << 10;
    char *memory = allocate(size, true);

    read_all(before);
    asm volatile("rep stosb" : "+D"(memory), "+c"(size) : "a"(0) : "memory");
    read_all(after);
    report(Q_STORES, (kib << 10) / LINE);
}

static void job_branches(size_t sorted)
{
    const size_t n = 200000;
    char *flags = allocate(n, false);

    for (size_t i = 0; i < n; i++) {
        flags[i] = sorted ? i > n / 2 : random() >> 16 & 1;
    }
    read_all(before);
    for (size_t i = 0; i < n; i++) {
        asm volatile("testb $1, %0; jz 1f; nop; 1:" : : "m"(flags[i]));
    }
    read_all(after);
    report(Q(MISSED_TAKEN) | Q(MISSED_NOT_TAKEN), n);
}

/* Calls 24 deep, each from a place of its own. */
static void job_returns(size_t steps)
{
    read_all(before);
    for (size_t i = 0; i < steps; i++) {
        asm volatile("sub $128, %rsp; call 1f; jmp 2f;"
                     ".rept 23; 1: call 1f; ret; .endr; 1: ret;"
                     "2: add $128, %rsp");
    }
    read_all(after);
    report(Q(MISSED_RETURNS), steps);
}

/* An indirect jump to one of @targets places, at random. */
static void job_jumps(size_t targets)
{
    const size_t n = 100000;
    unsigned char *choices = (unsigned char *)allocate(n, false);

    for (size_t i = 0; i < n; i++) {
        choices[i] = (random() >> 16) % targets;
    }
    read_all(before);
    for (size_t i = 0; i < n; i++) {
        asm volatile("lea 1f(%%rip), %%rax; add %0, %%rax; jmp *%%rax;"
                     "1: nop; nop; nop; nop"
                     :
                     : "r"((size_t)choices[i])
                     : "rax");
    }
    read_all(after);
    report(Q(MISSED_JUMPS), n);
}

static struct {
    char *memory;
    size_t distance;
} sharing;

/* For each quantum of 10,000 cycles. */
static void share_one(int cpu)
{
    Touched *own = sharing.memory + cpu * sharing.distance;

    spin_barrier(true);
    if (cpu == 0) {
        read_all(before);
    }
    for (int i = 0; i < 2000000; i++) {
        ++*own;
    }
    if (cpu == 0) {
        read_all(after);
        report(Q_FROM_PEER, (after[VPMU_CYCLES] - before[VPMU_CYCLES]) / 10000);
    }
}

static void job_sharing(size_t distance)
{
    sharing.memory = allocate(PAGE, false);
    sharing.distance = distance;
    on_cpus(2, share_one);
}

/* Functions of their own, so that a profile tells the load from the rest. */
asm(".type chase_load, @function; chase_load: mov (%rdi), %rdi;"
    ".size chase_load, . - chase_load;"
    ".type chase_rest, @function; chase_rest: dec %rsi; jnz chase_load; ret;"
    ".size chase_rest, . - chase_rest");

/* The cycles of a walk through @lines that no cache holds or prefetches. */
static void job_chase(size_t lines)
{
    char *memory = allocate(lines * 2 * LINE, true);
    void (*chase)(char *start, size_t steps);

    for (size_t i = 0; i < lines; i++) {
        *(char **)(memory + i * 2 * LINE) = memory + (i + 1) * 2 * LINE;
        _mm_clflush(memory + i * 2 * LINE);
    }
    asm("lea chase_load(%%rip), %0" : "=r"(chase));
    read_all(before);
    chase(memory, lines);
    read_all(after);
    report(Q(CYCLES), lines);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(size_t number);
    } jobs[] = {
        { "lines", job_lines },     { "pages", job_pages },
        { "huge", job_huge },       { "code", job_code },
        { "matrix", job_matrix },   { "flush", job_flush },
        { "fill", job_fill },       { "branches", job_branches },
        { "returns", job_returns }, { "jumps", job_jumps },
        { "sharing", job_sharing }, { "chase", job_chase },
    };
    size_t number;

    /* Asking for them starts the models. */
    close(open_event(
        (struct perf_event_attr){ .config = PERF_COUNT_HW_CACHE_MISSES }));
    close(open_event(
        (struct perf_event_attr){ .config = PERF_COUNT_HW_BRANCH_MISSES }));

    for (size_t i = 0; argc == 3 && i < sizeof(jobs) / sizeof(*jobs); i++) {
        if (!strcmp(argv[1], jobs[i].name)) {
            number = parse_number(argv[2]);
            jobs[i].run(number);
            return 0;
        }
    }
    errx(2, "no such job");
}
