/*
 * What many vCPUs must be able to do together: "smp JOB"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <sched.h>
#include <stdatomic.h>
#include <x86intrin.h>

static atomic_uint faults;

/* The job of the "boot" benchmark. */
static void work_one(int cpu)
{
    spin(5000000);
}

static void job_work(void)
{
    on_cpus(cpu_count(), work_one);
}

static void job_alone(void)
{
    spin(1000000000);
}

/* Five periods, and less than a sixth in setting up. */
static void sample_one(int cpu)
{
    struct perf_event_attr attr = event_for(VPMU_INSTRUCTIONS);
    struct perf_event_mmap_page *page;
    uint64_t pmis = truth(VPMU_TRUTH_PMIS, 0);
    int fd;

    attr.sample_period = 20000;
    attr.sample_type = PERF_SAMPLE_CPU;
    fd = open_event(attr);
    page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(page != MAP_FAILED);
    spin(5 * attr.sample_period / 2);

    const struct {
        struct perf_event_header header;
        uint32_t cpu, reserved;
    } *samples = (void *)((char *)page + PAGE);

    faults += read_event(fd) / attr.sample_period != 5 ||
              page->data_head != 5 * sizeof(*samples) ||
              samples[4].cpu != (uint32_t)cpu ||
              truth(VPMU_TRUTH_PMIS, 0) - pmis != 5;
    close(fd);
}

static void job_sample(void)
{
    on_cpus(cpu_count(), sample_one);
    printf("%u of %d vCPUs sampled\n", cpu_count() - faults, cpu_count());
}

/* No vCPU may read an earlier time than another has published. */
static void clock_one(int cpu)
{
    static _Atomic uint64_t latest_ns, latest_tsc;
    uint64_t own_tsc = 0;

    for (int i = 0; i < 2000; i++) {
        uint64_t seen_ns = latest_ns, seen_tsc = latest_tsc;
        uint64_t ns = now_ns(), tsc = __rdtsc();

        faults += ns < seen_ns || tsc < seen_tsc || tsc <= own_tsc;
        latest_ns = ns;
        latest_tsc = own_tsc = tsc;
    }
}

static void job_clock(void)
{
    on_cpus(cpu_count(), clock_one);
    printf("%u steps back\n", faults);
}

static uint64_t cycles(void)
{
    return truth(VPMU_TRUTH_USER, VPMU_CYCLES) +
           truth(VPMU_TRUTH_KERNEL, VPMU_CYCLES);
}

static void rate_one(int cpu)
{
    uint64_t ns, before;

    spin_barrier(true);
    ns = now_ns();
    before = cycles();
    spin(1000000);
    printf("%" PRIu64 "\n", (cycles() - before) * 1000 / (now_ns() - ns));
}

/* Prints each vCPU's speed in MHz while all are busy. */
static void job_rate(void)
{
    on_cpus(cpu_count(), rate_one);
}

static void barrier_one(int cpu)
{
    static atomic_int arrivals;

    for (int round = 1; round <= 40; round++) {
        arrivals++;
        spin_barrier(round % 2);
        faults += arrivals < round * cpu_count();
    }
}

static void job_barrier(void)
{
    on_cpus(cpu_count(), barrier_one);
    printf("%u early\n", faults);
}

static void job_openmp(void)
{
    atomic_int sum = 0;

#pragma omp parallel
    for (int round = 0; round < 20; round++) {
        sum++;
#pragma omp barrier
    }
    printf("%d rounds\n", sum / cpu_count());
}

/* Every vCPU has the page in its TLB when vCPU 0 replaces it. */
static void shootdown_one(int cpu)
{
    static atomic_int *_Atomic page;

    for (int round = 1; round <= 10; round++) {
        if (cpu == 0) {
            page = mmap(page, PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (page ? MAP_FIXED : 0),
                        -1, 0);
            *page = round;
        }
        spin_barrier(true);
        faults += *page != round;
        spin_barrier(true);
    }
}

static void job_shootdown(void)
{
    on_cpus(cpu_count(), shootdown_one);
    printf("%u stale\n", faults);
}

static atomic_int unguarded;

/* A dozen instructions after the barrier, an increment that is not atomic. */
static void lose_one(int cpu)
{
    for (int round = 0; round < 50; round++) {
        spin_barrier(true);
        asm volatile(".rept 10; nop; .endr; mov %0, %%eax; inc %%eax;"
                     "mov %%eax, %0"
                     : "+m"(unguarded)
                     :
                     : "eax");
    }
}

static void job_lose(void)
{
    on_cpus(2, lose_one);
    printf("%d lost\n", 100 - unguarded);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {
        { "work", job_work },       { "sample", job_sample },
        { "clock", job_clock },     { "rate", job_rate },
        { "barrier", job_barrier }, { "openmp", job_openmp },
        { "lose", job_lose },       { "shootdown", job_shootdown },
        { "alone", job_alone },
    };

    for (size_t i = 0; argc == 2 && i < sizeof(jobs) / sizeof(*jobs); i++) {
        if (!strcmp(argv[1], jobs[i].name)) {
            jobs[i].run();
            return 0;
        }
    }
    errx(2, "no such job");
}
