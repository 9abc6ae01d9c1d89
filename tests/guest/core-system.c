/*
 * Events among cgroups and CPUs that come and go, and in races
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/core.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define OUTER CGROUP_ROOT "/events-0"
#define INNER OUTER "/inner"

static int requests[2], answers[2];

static void serve_spins(void)
{
    uint64_t rounds;

    close(requests[1]);
    while (read(requests[0], &rounds, sizeof(rounds)) > 0) {
        spin(rounds);
        must(write(answers[1], "", 1) == 1);
    }
}

static void have_spun(uint64_t rounds)
{
    char done;

    must(write(requests[1], &rounds, sizeof(rounds)) == sizeof(rounds));
    must(read(answers[0], &done, 1) == 1);
}

static void spin_once_and_have_twice(uint64_t rounds)
{
    have_spun(rounds);
    spin(rounds);
    have_spun(rounds);
}

static int cgroup_event(int cgroup)
{
    int fd = try_event(event_for(VPMU_INSTRUCTIONS), cgroup, 0, -1,
                       PERF_FLAG_PID_CGROUP);

    must(fd >= 0);
    return fd;
}

/* We are in the inner cgroup, and the process that we switch to is not. */
static void cgroups_switch(void)
{
    int outer = cgroup_event(new_cgroup(0)),
        empty = cgroup_event(new_cgroup(1));
    int inner;

    must(mkdir(INNER, 0755) == 0 && pipe(requests) == 0 && pipe(answers) == 0);
    inner = cgroup_event(open(INNER, O_RDONLY));
    write_text(OUTER "/cgroup.procs", "0");
    spawn(serve_spins);
    write_text(INNER "/cgroup.procs", "0");
    expect_equal(gain(inner, spin_once_and_have_twice), SPUN);
    expect_equal(gain(outer, spin_once_and_have_twice), 3 * SPUN);
    expect_equal(count_of(empty), 0);
}

static void spin_in_and_out(uint64_t rounds)
{
    write_text(OUTER "/cgroup.procs", "0");
    spin(rounds);
    write_text(CGROUP_ROOT "/cgroup.procs", "0");
    spin(rounds);
}

static void cgroup_is_entered(void)
{
    expect_equal(gain(cgroup_event(new_cgroup(0)), spin_in_and_out), SPUN);
}

static void spin_on_each_cpu(uint64_t rounds)
{
    for (int cpu = CPUS - 1; cpu >= 0; cpu--) {
        pin_to(cpu);
        spin(rounds);
    }
}

static void task_migrates(void)
{
    struct perf_event_attr attr = event_for(VPMU_INSTRUCTIONS);

    expect_equal(gain(own_event(attr, -1, -1), spin_on_each_cpu), CPUS * SPUN);
    for (int cpu = 0; cpu < CPUS; cpu++) {
        expect_equal(gain(own_event(attr, cpu, -1), spin_on_each_cpu), SPUN);
    }
}

#define ONLINE "/sys/devices/system/cpu/cpu1/online"

static void spin_while_unplugged(uint64_t rounds)
{
    pin_to(1);
    spin(rounds);
    write_text(ONLINE, "0");
    spin(rounds);
    write_text(ONLINE, "1");
}

static void cpu_is_replugged(void)
{
    struct perf_event_attr attr = event_for(VPMU_INSTRUCTIONS);
    int fd = try_event(attr, -1, 1, -1, 0);
    uint64_t pmis;

    pin_to(1);
    spin(ROUNDS);
    write_text(ONLINE, "0");
    expect_within(count_of(fd), SPUN, 2 * SPUN);
    expect(try_event(attr, -1, 1, -1, 0) < 0 && errno == ENODEV, "%m");
    write_text(ONLINE, "1");
    close(fd);

    pin_to(1);
    attr.sample_period = 3 * SPUN;
    pmis = truth(VPMU_TRUTH_PMIS, 0);
    fd = try_event(attr, -1, 1, -1, 0);
    expect_true_count(count_of, fd, VPMU_INSTRUCTIONS, spin_and_sleep);
    expect_equal(truth(VPMU_TRUTH_PMIS, 0) - pmis, 3);
}

static void task_loses_its_cpu(void)
{
    int fd = own_event(event_for(VPMU_INSTRUCTIONS), -1, -1);

    expect_equal(gain(fd, spin_while_unplugged), 2 * SPUN);
}

static void do_nothing(void)
{
}

#define LEAK_ROUNDS 40
#define LEAK_EVENTS 40

/* Returns the KiB in slabs afterwards. */
static int64_t use_many_events(void)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);
    int64_t kib;

    attr.inherit = 1;
    for (int round = 0; round < LEAK_ROUNDS; round++) {
        for (int i = 0; i < LEAK_EVENTS; i++) {
            own_event(attr, -1, -1);
        }
        wait_for(spawn(do_nothing));
        closefrom(STDERR_FILENO + 1);
        usleep(50000); /* for RCU, so that the next round reuses the memory */
    }
    scan_line("/proc/meminfo", "SUnreclaim:", "%" SCNd64, &kib);
    return kib;
}

/* No event is smaller than 512 bytes. */
static void events_are_freed(void)
{
    int64_t before = use_many_events();
    int64_t grown_kib = use_many_events() - before;

    expect_within(grown_kib, -before, LEAK_ROUNDS * LEAK_EVENTS / 4);
}

#define OPENS 100

static uint64_t ids[CPUS * OPENS];

static void open_many(int cpu)
{
    for (int i = 0; i < OPENS; i++) {
        int fd = own_event(event_for(VPMU_BRANCHES), -1, -1);

        must(ioctl(fd, PERF_EVENT_IOC_ID, &ids[cpu * OPENS + i]) == 0);
        close(fd);
    }
}

static void ids_are_unique(void)
{
    on_cpus(CPUS, open_many);
    for (size_t i = 0; i < LENGTH(ids); i++) {
        for (size_t j = 0; j < i; j++) {
            expect(ids[i] != ids[j], "two events have the ID %" PRIu64, ids[i]);
        }
    }
}

static int shared;
static atomic_int finished;
static _Atomic int64_t accounted;

static void spin_briefly(void)
{
    spin(1000);
}

static void fork_or_read(int cpu)
{
    for (uint64_t least = 0; cpu == 0 && finished < CPUS - 1;) {
        uint64_t count = count_of(shared);

        expect_within(count, least, INT64_MAX);
        least = count;
    }
    for (int i = 0; cpu != 0 && i < 10; i++) {
        wait_for(spawn(spin_briefly));
    }
    finished++;
}

/* All that the device has added to a counter of branches is in some event. */
static void expect_all_accounted(void)
{
    control(shared, PERF_EVENT_IOC_DISABLE);
    accounted += (int64_t)count_of(shared);
    expect_equal(accounted, total_truth(VPMU_TRUTH_COUNTED, VPMU_BRANCHES));
}

static void reads_race_with_exits(void)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);

    attr.inherit = 1;
    shared = own_event(attr, -1, -1);
    on_cpus(CPUS, fork_or_read);
    expect_all_accounted();
}

static pid_t wanderer;

static void wander(void)
{
    for (int i = 0; i < 200; i++) {
        pin_to(i % CPUS);
        spin(2000);
    }
}

static void meddle(int cpu)
{
    for (int i = 0; i < 40; i++) {
        int fd = try_event(event_for(VPMU_BRANCHES), wanderer, -1, -1, 0);

        must(fd >= 0 || errno == ESRCH);
        control(shared,
                (i + cpu) % 3 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
        sched_yield();
        if (fd >= 0) {
            control(fd, PERF_EVENT_IOC_DISABLE);
            accounted += (int64_t)count_of(fd);
            close(fd);
        }
    }
}

static void control_races_with_migration(void)
{
    wanderer = spawn(wander);
    shared = try_event(event_for(VPMU_BRANCHES), wanderer, -1, -1, 0);
    on_cpus(CPUS, meddle);
    wait_for(wanderer);
    expect_all_accounted();
}

const CoreCase system_cases[] = {
    { "cgroups-switch", cgroups_switch },
    { "cgroup-is-entered", cgroup_is_entered },
    { "task-migrates", task_migrates },
    { "cpu-is-replugged", cpu_is_replugged },
    { "task-loses-its-cpu", task_loses_its_cpu },
    { "events-are-freed", events_are_freed },
    { "ids-are-unique", ids_are_unique },
    { "reads-race-with-exits", reads_race_with_exits },
    { "control-races-with-migration", control_races_with_migration },
    { NULL, NULL },
};
