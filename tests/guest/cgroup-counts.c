/*
 * Cgroup counter sets on the PMU, held to known counts and to the ground truth
 *
 * It needs four vCPUs on which nothing else runs or counts.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/cgroup-task.h"
#include "tests/guest/tap.h"

#include <perf_events/cgroup_set.h>
#include <sys/resource.h>

#define CPUS 4

/* One for each general counter. */
static const VPMUQuantity quantities[] = {
    VPMU_INSTRUCTIONS, VPMU_CYCLES,     VPMU_BRANCHES,     VPMU_CONDITIONAL,
    VPMU_NOT_TAKEN,    VPMU_NEAR_TAKEN, VPMU_FAR_BRANCHES, VPMU_LOADS,
};
#define EVENTS ((int)ARRAY_SIZE(quantities))

static struct perf_event_attr user_event(VPMUQuantity quantity)
{
    struct perf_event_attr attr = event_for(quantity);

    attr.size = sizeof(attr);
    attr.exclude_kernel = 1;
    attr.disabled = 1;
    return attr;
}

/* Close the templates, and enable the set. */
static int start_set(const int *fds, int count, uint32_t flags)
{
    int set = set_of(fds, count, flags);

    for (int i = 0; i < count; i++) {
        close(fds[i]);
    }
    must(set >= 0 && ioctl(set, PERF_EVENT_IOC_ENABLE, 0) == 0);
    return set;
}

/* Event n counts quantities[n % kinds]. */
static int quantity_set(int count, int kinds, int group_size, uint32_t flags)
{
    int fds[PERF_CGROUP_SET_MAX_EVENTS];

    for (int i = 0; i < count; i++) {
        fds[i] = open_template(user_event(quantities[i % kinds]), -1,
                               i % group_size ? fds[i - i % group_size] : -1);
    }
    return start_set(fds, count, flags);
}

static uint64_t create_in(int set, const char *cgroup)
{
    must(mkdir(cgroup, 0755) == 0);
    return add(set, cgroup);
}

static void set_policy(int policy, int priority)
{
    must(sched_setscheduler(0, policy, &(struct sched_param){ priority }) == 0);
}

/* What the device has added to counters, on all vCPUs. */
static uint64_t counted(VPMUQuantity quantity)
{
    uint64_t sum = 0;

    for (int cpu = CPUS - 1; cpu >= 0; cpu--) {
        pin_to(cpu);
        sum += truth(VPMU_TRUTH_COUNTED, quantity);
    }
    return sum;
}

static uint64_t value(int set, uint64_t id, int event)
{
    const struct perf_cgroup_set_header *header = read_set(set);

    return sum_lines(header, find_row(header, id), event);
}

static void expect_tasks(int set, uint64_t id, const CgroupTask *tasks,
                         int count)
{
    for (int event = 0; event < (int)read_set(set)->nr_events; event++) {
        uint64_t got = value(set, id, event), known = 0;

        for (int i = 0; i < count; i++) {
            known += cgroup_task_count(tasks[i], quantities[event]);
        }
        expect(got == known, "event %d: %" PRIu64 ", not %" PRIu64, event, got,
               known);
    }
}

/* Three chains of 20 cgroups with a task in each: more than a CPU caches. */
static void test_nested(const char *name, int group_size, uint32_t flags)
{
    enum {
        CHAINS = CPUS - 1,
        DEPTH = 20
    };
    CgroupTask tasks[CHAINS][DEPTH];
    uint64_t ids[CHAINS][DEPTH], before[EVENTS], self, start, switches = 0;
    char paths[CHAINS][DEPTH][64];
    double rate;
    int set;

    set = quantity_set(EVENTS, EVENTS, group_size, flags);
    must(ioctl(set, PERF_EVENT_IOC_DISABLE, 0) == 0);
    self = add(set, "self");
    for (int chain = 0; chain < CHAINS; chain++) {
        for (int level = 0; level < DEPTH; level++) {
            snprintf(paths[chain][level], sizeof(paths[0][0]), "%s%d%.*s", name,
                     chain, 2 * level,
                     "/x/x/x/x/x/x/x/x/x/x/x/x/x/x/x/x/x/x/x");
            ids[chain][level] = create_in(set, paths[chain][level]);
            tasks[chain][level] = (CgroupTask){ 500 + chain, 1 + 7 * level };
        }
    }

    must(ioctl(set, PERF_EVENT_IOC_RESET, 0) == 0);
    for (int event = 0; event < EVENTS; event++) {
        before[event] = counted(quantities[event]);
    }
    must(ioctl(set, PERF_EVENT_IOC_ENABLE, 0) == 0);
    start = now_ns();
    /* A vCPU's tasks start when we leave it, and then each yield switches. */
    set_policy(SCHED_FIFO, 1);
    for (int cpu = 1; cpu < CPUS; cpu++) {
        pin_to(cpu);
        for (int level = 0; level < DEPTH; level++) {
            int chain = (cpu + level) % CHAINS;

            cgroup_task_start(paths[chain][level], tasks[chain][level]);
        }
    }
    pin_to(0);
    set_policy(SCHED_OTHER, 0);
    for (struct rusage usage; wait4(-1, NULL, 0, &usage) > 0;) {
        switches += usage.ru_nivcsw;
    }
    rate = 1e9 * (double)switches / (double)(now_ns() - start) / (CPUS - 1);
    must(ioctl(set, PERF_EVENT_IOC_DISABLE, 0) == 0);

    for (int chain = 0; chain < CHAINS; chain++) {
        for (int level = 0; level < DEPTH; level++) {
            expect_tasks(set, ids[chain][level], &tasks[chain][level],
                         DEPTH - level);
        }
    }
    expect(rate >= 100000, "too few switches");
    tap_case("%s: exact at %.0f switches a second on each vCPU", name, rate);

    for (int event = 0; event < EVENTS; event++) {
        uint64_t total = counted(quantities[event]) - before[event];
        uint64_t rows = value(set, self, event);

        for (int chain = 0; chain < CHAINS; chain++) {
            rows += value(set, ids[chain][0], event);
        }
        expect(rows == total && value(set, 0, event) == total,
               "event %d: %" PRIu64 ", not %" PRIu64, event, rows, total);
    }
    tap_case("%s: the rows add up to the device's totals", name);
    close(set);
}

/* It has a vCPU to itself, so no context switch tells of the move. */
static void test_move(void)
{
    const CgroupTask task = { 1, 100000000 };
    int set = quantity_set(1, 1, 1, 0);
    uint64_t from = create_in(set, "from"), to = create_in(set, "to"), left;
    pid_t pid = cgroup_task_start("from", task);

    pin(pid, 1);
    usleep(10000);
    must(move_to("to", pid));
    usleep(10000);
    left = value(set, from, 0);
    expect(value(set, to, 0) > 9000000, "it ran on for the old cgroup");
    cgroup_tasks_wait();

    expect(left > 9000000 && value(set, from, 0) == left, "%" PRIu64, left);
    expect(left + value(set, to, 0) ==
               cgroup_task_count(task, VPMU_INSTRUCTIONS),
           "some were lost");
    tap_case("a running task is moved");
    close(set);
}

static void test_hotplug_and_two_sets(void)
{
    const CgroupTask tasks[] = { { 3000, 10000 }, { 2000, 20000 } };
    int sets[] = { quantity_set(4, 4, 4, 0),
                   quantity_set(4, 4, 2, PERF_CGROUP_SET_PER_CPU) };
    uint64_t ids[] = { create_in(sets[0], "plug0"),
                       create_in(sets[0], "plug1") };
    pid_t pids[2];

    must(add(sets[1], "plug0") && add(sets[1], "plug1"));
    pids[0] = cgroup_task_start("plug0", tasks[0]);
    pids[1] = cgroup_task_start("plug1", tasks[1]);
    for (int round = 0; round < 4; round++) {
        must(pin(pids[0], 1) && pin(pids[1], 1));
        usleep(2000);
        must(set_online(1, false) && set_online(1, true));
    }
    cgroup_tasks_wait();

    for (int i = 0; i < 4; i++) {
        expect_tasks(sets[i / 2], ids[i % 2], &tasks[i % 2], 1);
    }
    must(rmdir("plug0") == 0);
    expect_tasks(sets[0], ids[0], &tasks[0], 1);
    tap_case("two sets of groups, on a vCPU that comes and goes");
    close(sets[0]);
    close(sets[1]);
}

/* Ten groups of instructions and cycles, which these tasks have as many of. */
static void test_multiplexing(void)
{
    enum {
        MANY = 20
    };
    const CgroupTask tasks[] = { { 4000, 40000 }, { 4000, 10000 } };
    uint64_t before = counted(VPMU_INSTRUCTIONS), sum = 0;
    int set = quantity_set(MANY, 2, 2, 0);
    uint64_t ids[] = { create_in(set, "mux0"), create_in(set, "mux1") };

    pin(cgroup_task_start("mux0", tasks[0]), 1);
    pin(cgroup_task_start("mux1", tasks[1]), 1);
    cgroup_tasks_wait();
    must(ioctl(set, PERF_EVENT_IOC_DISABLE, 0) == 0);

    for (int i = 0; i < 2 * MANY; i += 2) {
        const struct perf_cgroup_set_count *pair =
            &find_row(read_set(set), ids[i / MANY])->counts[i % MANY];
        double share = (double)pair->time_running / (double)pair->time_enabled;
        double ratio =
            (double)pair->value / share /
            (double)cgroup_task_count(tasks[i / MANY], VPMU_INSTRUCTIONS);

        expect(pair[0].value == pair[1].value &&
                   pair[0].time_running == pair[1].time_running,
               "a group came apart");
        /* The tasks are steady, but for the kernel's part of their time. */
        expect(share < 0.75 && ratio > 0.98 && ratio < 1.02,
               "it ran for %.3f, and scales to %.3f", share, ratio);
    }
    for (int event = 0; event < MANY; event += 2) {
        sum += value(set, 0, event);
    }
    expect(sum == counted(VPMU_INSTRUCTIONS) - before, "some were lost");
    tap_case("multiplexed groups");
    close(set);
}

static void test_software_leader(void)
{
    const CgroupTask task = { 10, 1000 };
    int fds[2], set;
    uint64_t id;

    fds[0] = open_template(software_event(PERF_COUNT_SW_CPU_CLOCK), -1, -1);
    fds[1] = open_template(user_event(VPMU_INSTRUCTIONS), -1, fds[0]);
    set = start_set(fds, 2, 0);
    id = create_in(set, "mixed");
    cgroup_task_start("mixed", task);
    cgroup_tasks_wait();

    expect(value(set, id, 1) == cgroup_task_count(task, VPMU_INSTRUCTIONS) &&
               value(set, id, 0) > value(set, id, 1),
           "%" PRIu64, value(set, id, 1));
    tap_case("a software event leads a hardware one");
    close(set);
}

static void test_pinned(void)
{
    struct perf_event_attr attr = user_event(VPMU_CONDITIONAL);

    attr.pinned = 1;
    for (int count = EVENTS; count <= EVENTS + 1; count++) {
        int fds[EVENTS + 1], set;

        for (int i = 0; i < count; i++) {
            fds[i] = open_template(attr, -1, -1);
        }
        set = start_set(fds, count, 0);
        expect(read_set(set)->flags ==
                   (count > EVENTS ? PERF_CGROUP_SET_INCOMPLETE : 0),
               "with %d events", count);
        close(set);
    }
    tap_case("a pinned event without a counter is reported");
}

int main(void)
{
    int probe = fault_set(0);

    if (probe < 0 && errno == ENOTTY) {
        ksft_exit_skip("the kernel has no cgroup counter sets\n");
    }
    close(probe);
    must(cpu_count() == CPUS && enter_cgroup_root());
    must(mkdir("self", 0755) == 0 && move_to("self", 0));

    test_nested("single", 1, 0);
    test_nested("grouped", 4, PERF_CGROUP_SET_PER_CPU);
    test_move();
    test_hotplug_and_two_sets();
    test_multiplexing();
    test_software_leader();
    test_pinned();
    return tap_end();
}
