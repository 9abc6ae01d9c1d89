/*
 * Counts and times: alone, in groups, and with too few counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/core.h"

#include <sys/prctl.h>

/* More than any of our PMUs has counters for branches. */
#define TOO_MANY 12

/* Of tests/guest/loop.S. */
#define LOOP_INSTRUCTIONS 2000004

static void task_counts(void)
{
    for (unsigned i = 0; i < 3; i++) {
        VPMUQuantity quantity = common_quantity(i);

        expect_true_count(count_of, own_event(event_for(quantity), -1, -1),
                          quantity, spin_and_sleep);
    }
}

/* What both rings add up to is what the device gave to the counters. */
static void cpu_counts(void)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);
    uint64_t given = truth(VPMU_TRUTH_COUNTED, VPMU_BRANCHES);
    int both, user, kernel;

    attr.disabled = 1;
    both = raw_event(attr, -1, 0, -1);
    attr.disabled = 0;
    attr.exclude_kernel = 1;
    user = raw_event(attr, -1, 0, both);
    attr.exclude_kernel = 0;
    attr.exclude_user = 1;
    kernel = raw_event(attr, -1, 0, both);

    control(both, PERF_EVENT_IOC_ENABLE);
    expect_true_count(read_event, user, VPMU_BRANCHES, spin_and_sleep);
    control(both, PERF_EVENT_IOC_DISABLE);
    given = truth(VPMU_TRUTH_COUNTED, VPMU_BRANCHES) - given;
    expect_within(read_event(kernel), 1, given);
    expect_equal(read_event(both) + read_event(user) + read_event(kernel),
                 given);
}

static int switched;

static void spin_thrice_count_once(uint64_t rounds)
{
    spin(rounds);
    control(switched, PERF_EVENT_IOC_ENABLE);
    spin(rounds);
    control(switched, PERF_EVENT_IOC_DISABLE);
    spin(rounds);
}

static void spin_twice_by_prctl(uint64_t rounds)
{
    prctl(PR_TASK_PERF_EVENTS_ENABLE);
    spin(rounds);
    prctl(PR_TASK_PERF_EVENTS_DISABLE);
    spin(rounds);
}

static void enable_and_disable(void)
{
    struct perf_event_attr attr = event_for(VPMU_INSTRUCTIONS);

    attr.disabled = 1;
    switched = own_event(attr, -1, -1);
    spin_and_sleep();
    expect_equal(count_of(switched), 0);
    expect_equal(gain(switched, spin_thrice_count_once), SPUN);
    expect_equal(gain(switched, spin_twice_by_prctl), SPUN);
    control(switched, PERF_EVENT_IOC_RESET);
    expect_equal(count_of(switched), 0);
}

static int gate[2];

static void run_loop(void)
{
    char go;

    must(read(gate[0], &go, 1) == 1);
    spin(ROUNDS);
    must(execlp("loop", "loop", NULL) == 0);
}

static void enable_on_exec(void)
{
    struct perf_event_attr attr = event_for(VPMU_INSTRUCTIONS);
    pid_t pid;
    int fd;

    must(pipe(gate) == 0);
    pid = spawn(run_loop);
    attr.disabled = attr.enable_on_exec = 1;
    fd = try_event(attr, pid, -1, -1, 0);
    must(fd >= 0 && write(gate[1], "", 1) == 1);
    wait_for(pid);
    expect_equal(count_of(fd), LOOP_INSTRUCTIONS);
}

static void group_reads_as_one(void)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);
    uint64_t given = truth(VPMU_TRUTH_COUNTED, VPMU_BRANCHES);
    uint64_t values[4];
    int leader;

    attr.exclude_kernel = attr.disabled = 1;
    attr.read_format = PERF_FORMAT_GROUP;
    leader = raw_event(attr, 0, -1, -1);
    attr.disabled = 0;
    raw_event(attr, 0, -1, leader);
    raw_event(attr, 0, -1, leader);
    spin_and_sleep();
    control(leader, PERF_EVENT_IOC_ENABLE);
    spin_and_sleep();
    control(leader, PERF_EVENT_IOC_DISABLE);
    spin_and_sleep();

    given = truth(VPMU_TRUTH_COUNTED, VPMU_BRANCHES) - given;
    must(read(leader, values, sizeof(values)) == sizeof(values));
    expect_equal(values[0], 3);
    expect_within(values[1], 10 * ROUNDS, 11 * ROUNDS);
    for (size_t i = 1; i < LENGTH(values); i++) {
        expect_equal(3 * values[i], given);
    }
}

static void group_must_fit(void)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);
    int leader = own_event(attr, -1, -1), last = leader, size = 1;

    for (int fd;
         size < TOO_MANY && (fd = try_event(attr, 0, -1, leader, 0)) >= 0;
         size++) {
        last = fd;
    }
    expect(size < TOO_MANY && errno == EINVAL, "a group of %d: %m", size);
    expect_true_count(count_of, last, VPMU_BRANCHES, spin_and_sleep);
}

#define BUSY   (20 * MILLISECOND)
#define ASLEEP (50 * MILLISECOND)
/* For the kernel's own work, which is time but not user mode's cycles. */
#define SLACK (4 * MILLISECOND)

static void work_and_sleep(void)
{
    work(BUSY);
    usleep(ASLEEP / 1000);
}

static void expect_times(int fd, uint64_t least, uint64_t most)
{
    Reading reading = reading_of(fd);

    expect_within(reading.enabled, least, most);
    expect_equal(reading.running, reading.enabled);
}

static void task_times(void)
{
    int fd = own_event(event_for(VPMU_CYCLES), -1, -1);

    work_and_sleep();
    control(fd, PERF_EVENT_IOC_DISABLE);
    work_and_sleep();
    expect_times(fd, count_of(fd), BUSY + SLACK);
    expect_within(count_of(fd), BUSY, BUSY + SLACK);
}

static void cpu_times(void)
{
    uint64_t start = now_ns();
    int fd = try_event(event_for(VPMU_CYCLES), -1, 1, -1, 0);

    work_and_sleep();
    control(fd, PERF_EVENT_IOC_DISABLE);
    start = now_ns() - start;
    work_and_sleep();
    expect_times(fd, BUSY + ASLEEP, start);
}

static void children_times(void)
{
    struct perf_event_attr attr = event_for(VPMU_CYCLES);
    int fd;

    /* This keeps a child from being handed its parent's own event. */
    own_event(attr, -1, -1);
    attr.inherit = 1;
    fd = own_event(attr, -1, -1);
    wait_for(spawn(work_and_sleep));
    wait_for(spawn(work_and_sleep));
    expect_times(fd, 2 * BUSY, 2 * (BUSY + 2 * SLACK));
}

/* Each group gets its share of the time, and scaling finds the truth. */
static void expect_fairness(int size, pid_t pid, int cpu)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);
    int64_t given = -truth(VPMU_TRUTH_COUNTED, VPMU_BRANCHES);
    int64_t done, all_running = 0;
    int leaders[TOO_MANY];

    write_text(MUX_INTERVAL, "1");
    for (int i = 0; i < TOO_MANY; i++) {
        attr.disabled = 1;
        leaders[i] = try_event(attr, pid, cpu, -1, 0);
        attr.disabled = 0;
        for (int j = 1; j < size; j++) {
            must(try_event(attr, pid, cpu, leaders[i], 0) >= 0);
        }
    }
    done = -truth(VPMU_TRUTH_USER, VPMU_BRANCHES);
    prctl(PR_TASK_PERF_EVENTS_ENABLE);
    work(10 * TOO_MANY * MILLISECOND);
    prctl(PR_TASK_PERF_EVENTS_DISABLE);
    done += truth(VPMU_TRUTH_USER, VPMU_BRANCHES);
    given += truth(VPMU_TRUTH_COUNTED, VPMU_BRANCHES);

    for (int i = 0; i < TOO_MANY; i++) {
        all_running += reading_of(leaders[i]).running;
        given -= size * count_of(leaders[i]);
    }
    expect_equal(given, 0);
    for (int i = 0; i < TOO_MANY; i++) {
        Reading r = reading_of(leaders[i]);
        int64_t share = all_running / TOO_MANY;
        int64_t scaled = r.running ? r.count * r.enabled / r.running : 0;

        /* Ten rounds, of which the first and the last may be partial. */
        expect_within(r.running, share * 8 / 10, share * 12 / 10);
        expect_within(r.running, 0, r.enabled * 9 / 10);
        /* A rotation's own time goes to some groups and not to others. */
        expect_within(scaled, done * 9 / 10, done * 11 / 10);
    }
}

static void fair_to_events(void)
{
    expect_fairness(1, 0, -1);
}

static void fair_to_groups(void)
{
    expect_fairness(3, 0, -1);
}

static void fair_on_a_cpu(void)
{
    expect_fairness(2, -1, 0);
}

static void work_through_rotations(void)
{
    work(20 * TICK);
    spin_and_sleep();
}

static void pinned_comes_first(void)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);
    int fd;

    for (int i = 0; i < TOO_MANY; i++) {
        own_event(attr, -1, -1);
    }
    attr.pinned = 1;
    fd = own_event(attr, -1, -1);
    expect_true_count(count_of, fd, VPMU_BRANCHES, work_through_rotations);
    expect_times(fd, 20 * TICK, INT64_MAX);
}

static void pinned_runs_or_fails(void)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);
    int fds[TOO_MANY], failed = 0;
    Reading reading;

    attr.pinned = 1;
    for (int i = 0; i < TOO_MANY; i++) {
        fds[i] = own_event(attr, -1, -1);
    }
    work_through_rotations();
    for (int i = 0; i < TOO_MANY; i++) {
        if (take_reading(fds[i], &reading)) {
            expect_equal(reading.running, reading.enabled);
        } else {
            failed++;
        }
    }
    expect_within(failed, 1, TOO_MANY - 2);

    /* Given a counter and enabled again, it recovers. */
    close(fds[0]);
    control(fds[TOO_MANY - 1], PERF_EVENT_IOC_ENABLE);
    expect_true_count(count_of, fds[TOO_MANY - 1], VPMU_BRANCHES,
                      spin_and_sleep);
}

static const struct perf_event_mmap_page *mapped;

static uint64_t count_by_page(int unused)
{
    return read_page(mapped).count;
}

static void rdpmc_counts(void)
{
    for (unsigned i = 0; i < 3; i++) {
        VPMUQuantity quantity = common_quantity(i);
        int fd = own_event(event_for(quantity), -1, -1);
        uint64_t before;

        mapped = map_event(fd, 0);
        expect(mapped->cap_user_rdpmc && mapped->index, "no counter to read");
        expect_true_count(count_by_page, fd, quantity, spin_and_sleep);
        before = count_of(fd);
        expect_within(count_by_page(fd), before, before + 1000);
        control(fd, PERF_EVENT_IOC_DISABLE);
        expect_equal(mapped->index, 0);
        expect_equal(count_by_page(fd), count_of(fd));
    }
}

const CoreCase counting_cases[] = {
    { "task-counts", task_counts },
    { "cpu-counts", cpu_counts },
    { "enable-and-disable", enable_and_disable },
    { "enable-on-exec", enable_on_exec },
    { "group-reads-as-one", group_reads_as_one },
    { "group-must-fit", group_must_fit },
    { "task-times", task_times },
    { "cpu-times", cpu_times },
    { "children-times", children_times },
    { "fair-to-events", fair_to_events },
    { "fair-to-groups", fair_to_groups },
    { "fair-on-a-cpu", fair_on_a_cpu },
    { "pinned-comes-first", pinned_comes_first },
    { "pinned-runs-or-fails", pinned_runs_or_fails },
    { "rdpmc-counts", rdpmc_counts },
    { NULL, NULL },
};
