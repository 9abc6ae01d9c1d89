/*
 * What events cost the kernel
 *
 * Usage: event-costs rotation EVENTS task|cpu|mapped
 *        event-costs thread EVENTS counting|sampling
 *        event-costs slab CGROUPS counting|sampling|inherited
 *
 * Prints a name and a number on each line. "slab" wants slab_nomerge on the
 * kernel's command line.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"

#include <pthread.h>
#include <sys/resource.h>

#define ROTATIONS       330 /* every event leads as often as any other */
#define THREADS         16
#define EVENTS_PER_CPU  8
#define SAMPLING_PERIOD 100000000

static void print(const char *name, double value)
{
    printf("%s %.2f\n", name, value);
}

/* Objects are freed after a grace period. */
static void settle(void)
{
    sleep(1);
}

typedef struct Cost {
    int64_t instructions, msr_writes;
} Cost;

/* All of a job stays on vCPU 0, down to the freeing of its events. */
static Cost cost_of(void (*job)(void))
{
    Cost cost;

    pin_to(0);
    settle();
    cost.msr_writes = -truth(VPMU_TRUTH_MSR_WRITES, 0);
    cost.instructions = -truth(VPMU_TRUTH_KERNEL, VPMU_INSTRUCTIONS);
    job();
    cost.instructions += truth(VPMU_TRUTH_KERNEL, VPMU_INSTRUCTIONS);
    cost.msr_writes += truth(VPMU_TRUTH_MSR_WRITES, 0);
    return cost;
}

/* What events add to @job, which cost @before, for each of @times. */
static void print_added_cost(void (*job)(void), Cost before, double times)
{
    Cost after = cost_of(job);

    print("instructions",
          (double)(after.instructions - before.instructions) / times);
    print("msr-writes", (double)(after.msr_writes - before.msr_writes) / times);
}

static void pass_rotations(void)
{
    uint64_t end = now_ns() + ROTATIONS * TICK;

    while (now_ns() < end) {
        work(TICK / 16);
    }
}

static void rotation(unsigned events, const char *kind)
{
    bool on_cpu = !strcmp(kind, "cpu");
    Cost before = cost_of(pass_rotations);
    int fd = -1;

    for (unsigned i = 0; i < events; i++) {
        fd = try_event(nth_event(i), on_cpu ? -1 : 0, on_cpu ? 0 : -1, -1, 0);
        must(fd >= 0);
    }
    if (!strcmp(kind, "mapped")) {
        map_event(fd, 0);
    }
    print_added_cost(pass_rotations, before, ROTATIONS);
}

/* As "perf record" opens them: on every CPU, with one buffer for each. */
static void open_like_record(unsigned events, bool buffers)
{
    for (int cpu = cpu_count() - 1; cpu >= 0; cpu--) {
        int first = -1;

        for (unsigned i = 0; i < events; i++) {
            struct perf_event_attr attr = nth_event(i);
            int fd;

            attr.inherit = 1;
            attr.sample_period = SAMPLING_PERIOD;
            fd = own_event(attr, cpu, -1);
            if (buffers && first < 0) {
                first = fd;
                map_event(fd, 1);
            } else if (buffers) {
                must(ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, first) == 0);
            }
        }
    }
}

static void *do_nothing(void *unused)
{
    return NULL;
}

static void create_threads(void)
{
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;

        must(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
        pthread_join(thread, NULL);
    }
    settle();
}

static void thread(unsigned events, const char *kind)
{
    Cost before;

    create_threads();
    before = cost_of(create_threads);
    if (!strcmp(kind, "sampling")) {
        open_like_record(events, true);
    } else {
        for (unsigned i = 0; i < events; i++) {
            struct perf_event_attr attr = nth_event(i);

            attr.inherit = 1;
            own_event(attr, -1, -1);
        }
    }
    print_added_cost(create_threads, before, THREADS);
}

/* In bytes. */
typedef struct Memory {
    double all_slabs;
    double slabs, objects; /* of the caches that hold events */
    double files;          /* the slabs of their files and dentries */
} Memory;

static void add_cache(const char *name, double *slabs, double *objects)
{
    double active, size, pages, count;

    scan_line("/proc/slabinfo", name,
              "%lf %*d %lf %*d %lf : tunables %*d %*d %*d : slabdata %*d %lf",
              &active, &size, &pages, &count);
    *slabs += count * pages * PAGE;
    *objects += active * size;
}

static Memory memory(void)
{
    Memory now = { 0 };
    double unused = 0;

    settle();
    scan_line("/proc/meminfo", "Slab:", "%lf", &now.all_slabs);
    now.all_slabs *= 1024;
    add_cache("perf_event ", &now.slabs, &now.objects);
    if (access("/sys/kernel/slab/perf_event_ext", F_OK) == 0) {
        add_cache("perf_event_ext ", &now.slabs, &now.objects);
    }
    /* Where they were before they had a cache. */
    add_cache("kmalloc-2k ", &now.slabs, &now.objects);
    add_cache("filp ", &now.files, &unused);
    add_cache("dentry ", &now.files, &unused);
    return now;
}

static void open_for_cgroup(int cgroup, bool sampling)
{
    for (int cpu = cpu_count() - 1; cpu >= 0; cpu--) {
        for (unsigned i = 0; i < EVENTS_PER_CPU; i++) {
            struct perf_event_attr attr = nth_event(i);

            attr.inherit = 1; /* as "perf stat" has it */
            attr.sample_period = sampling ? SAMPLING_PERIOD : 0;
            must(try_event(attr, cgroup, cpu, -1, PERF_FLAG_PID_CGROUP) >= 0);
        }
    }
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return NULL;
}

static void new_sleeper(void)
{
    pthread_t thread;

    must(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
}

/* For "inherited", threads take the place of the cgroups. */
static void slab(unsigned cgroups, const char *kind)
{
    double events = (double)cgroups * cpu_count() * EVENTS_PER_CPU;
    bool inherited = !strcmp(kind, "inherited");
    Memory before, after;

    if (inherited) {
        open_like_record(EVENTS_PER_CPU, false);
    }
    before = memory();
    for (unsigned i = 0; i < cgroups; i++) {
        if (inherited) {
            new_sleeper();
        } else {
            open_for_cgroup(new_cgroup(i), !strcmp(kind, "sampling"));
        }
    }
    after = memory();

    print("events", events);
    print("bytes", (after.slabs - before.slabs) / events);
    print("object-bytes", (after.objects - before.objects) / events);
    print("all-slab-bytes", (after.all_slabs - before.all_slabs) / events);
    print("file-bytes", (after.files - before.files) / events);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(unsigned number, const char *kind);
    } jobs[] = { { "rotation", rotation },
                 { "thread", thread },
                 { "slab", slab } };
    const struct rlimit files = { 1 << 20, 1 << 20 };

    must(setrlimit(RLIMIT_NOFILE, &files) == 0);
    for (size_t i = 0; argc == 4 && i < LENGTH(jobs); i++) {
        if (!strcmp(argv[1], jobs[i].name)) {
            jobs[i].run(parse_number(argv[2]), argv[3]);
            return 0;
        }
    }
    errx(2, "usage: event-costs rotation|thread|slab NUMBER KIND");
}
