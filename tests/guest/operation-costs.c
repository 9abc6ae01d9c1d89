/*
 * What perf's basic operations cost the kernel: the work of "vpmu compare"
 *
 * Each is done several times, just after a timer tick so that none interrupts
 * it.  The one of median cost is printed, since now and then an allocator has
 * more to do.  All of it runs on vCPU 0, where no task can preempt another.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"
#include "tools/agent/cost.h"

#include <sched.h>
#include <signal.h>

#define REPEATS     9
#define MICROSECOND (MILLISECOND / 1000)
#define PERIOD      200000

static Cost *cost; /* of the repeat that is under way */
static int event;

static void open_events(unsigned count, bool inherit)
{
    struct perf_event_attr attr = event_for(VPMU_BRANCHES);

    attr.inherit = inherit;
    while (count--) {
        event = own_event(attr, -1, -1);
    }
}

static void one_event(void)
{
    open_events(1, false);
}

static void measure_open(void)
{
    cost_start(cost);
    open_events(1, false);
    cost_stop(cost);
    close(event);
}

static void measure_close(void)
{
    open_events(1, false);
    cost_start(cost);
    close(event);
    cost_stop(cost);
}

static void measure_read(void)
{
    cost_start(cost);
    count_of(event);
    cost_stop(cost);
}

/* The least that is a task, so that perf's share of its cost is large. */
static pid_t start_task(int (*function)(void *unused))
{
    static char stack[16 * PAGE] __attribute__((aligned(16)));
    pid_t pid = clone(function, stack + sizeof(stack),
                      CLONE_VM | CLONE_FS | CLONE_FILES | SIGCHLD, NULL);

    must(pid > 0);
    return pid;
}

static void own_events(void)
{
    open_events(4, false);
}

static int be_switched_to(void *unused)
{
    own_events();
    sched_yield();
    cost_stop(cost);
    return 0;
}

static void measure_switch(void)
{
    pid_t pid = start_task(be_switched_to);

    sched_yield();
    cost_start(cost);
    sched_yield();
    wait_for(pid);
}

static void work_until(uint64_t phase)
{
    work((phase + TICK - now_ns() % TICK) % TICK);
}

static void too_many_events(void)
{
    write_text(MUX_INTERVAL, "1");
    open_events(16, false);
}

/* Rotations come at multiples of the interval. */
static void measure_rotation(void)
{
    work_until(750 * MICROSECOND);
    cost_start(cost);
    work(500 * MICROSECOND);
    cost_stop(cost);
}

static void one_sampler(void)
{
    struct perf_event_attr attr = event_for(VPMU_CYCLES);

    attr.disabled = 1;
    attr.sample_period = PERIOD;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    event = own_event(attr, -1, -1);
    map_event(event, 1);
}

static void measure_sample(void)
{
    must(ioctl(event, PERF_EVENT_IOC_ENABLE, 0) == 0);
    cost_start(cost);
    work(PERIOD);
    cost_stop(cost);
    must(ioctl(event, PERF_EVENT_IOC_DISABLE, 0) == 0);
}

static void inherited_events(void)
{
    open_events(4, true);
}

static int do_nothing(void *unused)
{
    return 0;
}

static void measure_fork(void)
{
    pid_t pid;

    cost_start(cost);
    pid = start_task(do_nothing);
    cost_stop(cost);
    wait_for(pid);
}

static int begin_exit(void *unused)
{
    cost_start(cost);
    return 0;
}

static void measure_exit(void)
{
    wait_for(start_task(begin_exit));
    cost_stop(cost);
}

static int by_instructions(const void *a, const void *b)
{
    uint64_t x = ((const Cost *)a)->instructions;
    uint64_t y = ((const Cost *)b)->instructions;

    return (x > y) - (x < y);
}

static Cost median_cost(void (*prepare)(void), void (*measure)(void))
{
    Cost costs[REPEATS] = { 0 };

    prepare();
    for (int i = 0; i < REPEATS; i++) {
        cost = &costs[i];
        work_until(100 * MICROSECOND);
        measure();
        cost_collect(cost);
    }
    closefrom(STDERR_FILENO + 1);
    qsort(costs, REPEATS, sizeof(*costs), by_instructions);
    return costs[REPEATS / 2];
}

int main(void)
{
    static const struct {
        const char *name;
        void (*prepare)(void);
        void (*measure)(void);
    } operations[] = {
        { "open", one_event, measure_open },
        { "close", one_event, measure_close },
        { "read", one_event, measure_read },
        { "switch", own_events, measure_switch },
        { "rotation", too_many_events, measure_rotation },
        { "fork", inherited_events, measure_fork },
        { "exit", inherited_events, measure_exit },
        /* This is last because its mapping keeps its event. */
        { "sample", one_sampler, measure_sample },
    };
    const char *names[LENGTH(operations)];
    Cost costs[LENGTH(operations)];

    pin_to(0);
    must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
    for (size_t i = 0; i < LENGTH(operations); i++) {
        usleep(100000); /* for what the last one has left to RCU */
        names[i] = operations[i].name;
        costs[i] = median_cost(operations[i].prepare, operations[i].measure);
    }
    costs_print(names, costs, LENGTH(operations));
    return 0;
}
