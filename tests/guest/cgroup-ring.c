/*
 * What a switch between cgroups costs
 *
 *     cgroup-ring create COUNT DEPTH   make the cgroups, and list the deepest
 *     cgroup-ring run COUNT DEPTH      pass a CPU round a task in each of those
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/cgroup-task.h"
#include "tests/guest/events.h"

#include <limits.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define SWITCHES 20000

static const char *path_of(int index, int depth)
{
    static char path[PATH_MAX];
    int length = snprintf(path, sizeof(path), "g%d", index);

    for (int level = 1; level < depth; level++) {
        length += snprintf(path + length, sizeof(path) - length, "/x");
    }
    return path;
}

static void create(int count, int depth)
{
    for (int i = 0; i < count; i++) {
        for (int level = 1; level <= depth; level++) {
            must(mkdir(path_of(i, level), 0755) == 0);
        }
        printf("%s%c", path_of(i, depth), i + 1 < count ? ',' : '\n');
    }
}

static void join(const char *cgroup)
{
    char path[PATH_MAX + sizeof("/cgroup.procs")];

    snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
    write_text(path, "0");
}

static long own_switches(void)
{
    struct rusage usage;

    must(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_nivcsw;
}

/* Under SCHED_FIFO, each yield is one switch, to the next task in the ring. */
static void run(int count, int depth)
{
    const struct sched_param priority = { .sched_priority = 1 };
    int rounds = (SWITCHES + count - 1) / count;
    uint64_t instructions, writes;
    double switches;

    pin_to(0);
    join(path_of(0, depth));
    must(sched_setscheduler(0, SCHED_FIFO, &priority) == 0);
    for (int i = 1; i < count; i++) {
        cgroup_task_start(path_of(i, depth), (CgroupTask){ rounds + 2, 1 });
    }
    sched_yield();
    sched_yield();

    switches = (double)-own_switches();
    writes = truth(VPMU_TRUTH_MSR_WRITES, 0);
    instructions = truth(VPMU_TRUTH_KERNEL, VPMU_INSTRUCTIONS);
    for (int i = 0; i < rounds; i++) {
        sched_yield();
    }
    instructions = truth(VPMU_TRUTH_KERNEL, VPMU_INSTRUCTIONS) - instructions;
    writes = truth(VPMU_TRUTH_MSR_WRITES, 0) - writes;
    switches = (switches + (double)own_switches()) * count;

    cgroup_tasks_wait();
    printf("instructions %.1f\nmsr-writes %g\n",
           (double)instructions / switches, (double)writes / switches);
}

int main(int argc, char **argv)
{
    int count = argc == 4 ? (int)parse_number(argv[2]) : 0;
    int depth = argc == 4 ? (int)parse_number(argv[3]) : 0;

    must(count >= 2 && depth >= 1 && depth <= 1000);
    must(chdir("/sys/fs/cgroup") == 0);
    (strcmp(argv[1], "create") ? run : create)(count, depth);
    return 0;
}
