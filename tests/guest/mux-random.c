/*
 * Random events, multiplexed, against the ground truth
 *
 * Usage: mux-random FIRST-SEED SEEDS
 *
 * Between any two rotations this makes at most one change, and then looks at
 * every event over a short window. One that ran throughout must have counted
 * exactly what the device did. Which ones ran goes into the case's digest, so
 * two kernels that print the same have made the same choice at every rotation.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"
#include "tests/guest/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#define SLOTS    40
#define STEPS    200
#define WINDOW   20000 /* cycles */
#define INTERVAL (2 * MILLISECOND)

/* A seed has only some of these, since most of them rule out a short cut. */
typedef enum Feature {
    GROUPS,
    PINNED,
    EXCLUSIVE,
    SOFTWARE,
    SAMPLING,
    CONSTRAINED,
    MAPPED,
    ON_CPUS,
    ON_CGROUPS,
    FEATURE_COUNT,
} Feature;

typedef enum Target {
    TASK,
    CPU,
    OUR_CGROUP,
    EMPTY_CGROUP
} Target;

typedef struct Sample {
    Reading reading;
    bool valid;
    uint64_t truth, earliest, latest;
} Sample;

typedef struct Event {
    int fd; /* 0 in a free slot */
    struct perf_event_attr attr;
    VPMUQuantity quantity;
    Target target;
    int cpu;
    struct Event *leader;
    bool began_as_leader;
    struct perf_event_mmap_page *page;

    Sample before, after;
    bool ran, rested; /* for the whole window */
} Event;

static Event events[SLOTS];
static unsigned features;
static int cpus, our_cpu, our_cgroup, empty_cgroup;
static unsigned long exact_checks, waits;

/* The next open event; the first if @event is NULL. */
static Event *next(Event *event)
{
    event = event ? event + 1 : events;
    while (event < events + SLOTS && !event->fd) {
        event++;
    }
    return event < events + SLOTS ? event : NULL;
}

static bool sometimes(Feature feature, unsigned odds)
{
    return (features >> feature & 1) && !roll(odds);
}

static bool is_hardware(const Event *event)
{
    return event->attr.type != PERF_TYPE_SOFTWARE;
}

static void choose_attributes(Event *event)
{
    event->quantity = roll(EXACT_QUANTITIES);
    event->attr = event_for(event->quantity);
    if (sometimes(CONSTRAINED, 5)) {
        /* PREC_DIST fits general counter 1 alone, and REF_TSC a fixed one. */
        event->quantity = roll(2) ? VPMU_INSTRUCTIONS : VPMU_CYCLES;
        event->attr.config = event->quantity == VPMU_CYCLES ? 0x0300 : 0x01c0;
    } else if (sometimes(SOFTWARE, 6)) {
        event->attr.type = PERF_TYPE_SOFTWARE;
        event->attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    }
    if (sometimes(SAMPLING, 3)) {
        event->attr.sample_period = 100000 + roll(100000);
    }
    event->attr.disabled = !roll(12);
}

static void choose_target(Event *event)
{
    event->target = sometimes(ON_CGROUPS, 4) ? OUR_CGROUP + roll(2) :
                    sometimes(ON_CPUS, 3)    ? CPU :
                                               TASK;
    event->cpu = event->target == TASK && roll(3) ? -1 :
                 roll(4)                          ? our_cpu :
                                                    (int)roll(cpus);
    event->attr.pinned = sometimes(PINNED, 10);
    event->attr.exclusive = sometimes(EXCLUSIVE, 10);
}

static void open_in(Event *event, Event *leader)
{
    const pid_t pids[] = { 0, -1, our_cgroup, empty_cgroup };

    choose_attributes(event);
    event->leader = leader ?: event;
    event->began_as_leader = !leader;
    if (leader) {
        event->target = leader->target;
        event->cpu = leader->cpu;
    } else {
        choose_target(event);
    }
    event->fd = try_event(event->attr, pids[event->target], event->cpu,
                          leader ? leader->fd : -1,
                          event->target > CPU ? PERF_FLAG_PID_CGROUP : 0);
    if (event->fd < 0) {
        /* The group could never have run. */
        must(leader && errno == EINVAL);
        *event = (Event){ 0 };
    } else if (sometimes(MAPPED, 4)) {
        /* After a read(), stock Linux would get the page wrong by 2^48. */
        event->page = map_event(event->fd, 0);
    }
}

static void close_event(Event *event)
{
    for (Event *other = next(NULL); other; other = next(other)) {
        if (other->leader == event) {
            other->leader = other;
        }
    }
    if (event->page) {
        munmap(event->page, PAGE);
    }
    close(event->fd);
    *event = (Event){ 0 };
}

static void fill(Event *event)
{
    Event *other = &events[roll(SLOTS)];

    open_in(event, other->fd && sometimes(GROUPS, 2) ? other->leader : NULL);
}

static void change_something(void)
{
    Event *event = &events[roll(SLOTS)];

    if (!event->fd) {
        fill(event);
        return;
    }
    switch (roll(7)) {
    case 0:
    case 1:
        close_event(event);
        break;
    case 2:
        must(ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0) == 0);
        break;
    case 3:
    case 4:
        must(ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) == 0);
        break;
    case 5:
        our_cpu = (int)roll(cpus);
        pin_to(our_cpu);
        break;
    default:
        usleep(20);
    }
}

/* The same instructions lie between the truth and the reading each time. */
static __attribute__((noinline)) void take_sample(Event *event, Sample *sample)
{
    sample->earliest = now_ns();
    sample->truth = truth(VPMU_TRUTH_USER, event->quantity);
    sample->valid = take_reading(event->fd, &sample->reading);
    sample->latest = now_ns();
}

static bool is_here(const Event *event)
{
    return event->cpu == -1 || event->cpu == our_cpu;
}

static void check_event(Event *event)
{
    const Sample *before = &event->before, *after = &event->after;
    uint64_t count = after->reading.count - before->reading.count;
    uint64_t enabled = after->reading.enabled - before->reading.enabled;
    uint64_t running = after->reading.running - before->reading.running;
    uint64_t expected = is_here(event) ? after->truth - before->truth : 0;
    long slot = event - events;

    event->ran = event->rested = false;
    if (!before->valid || !after->valid) {
        expect(event->attr.pinned, "event %ld cannot be read", slot);
        return;
    }
    if (event->target > CPU) {
        /* Stock Linux at times stops or doubles the clock of a cgroup. */
        expect(count <= (event->target == OUR_CGROUP ? expected : 0),
               "event %ld counted %" PRIu64, slot, count);
        event->ran = count;
        return;
    }
    event->ran = enabled && running == enabled;
    event->rested = !running;
    waits += enabled && !running && is_here(event);

    /* The two clocks round differently. */
    expect(running <= enabled &&
               enabled <= after->latest - before->earliest + 2,
           "event %ld ran for %" PRIu64 " of %" PRIu64, slot, running, enabled);
    expect(!enabled || enabled >= WINDOW, "event %ld: %" PRIu64, slot, enabled);
    if (event->attr.pinned && is_here(event)) {
        expect(running == enabled, "pinned event %ld has waited", slot);
    }
    if (is_hardware(event)) {
        expect(event->ran    ? count == expected :
               event->rested ? count == 0 :
                               count <= expected,
               "event %ld counted %" PRIu64 " of %" PRIu64, slot, count,
               expected);
        exact_checks += event->ran && expected;
    }
}

static void check_company(const Event *event)
{
    expect(!event->leader->rested, "event %ld ran without its leader",
           event - events);
    if (!event->attr.exclusive || !is_hardware(event) || !is_here(event)) {
        return;
    }
    for (Event *other = next(NULL); other; other = next(other)) {
        if (other->leader != event && is_hardware(other) && is_here(other) &&
            (other->target == TASK) == (event->target == TASK) &&
            other->leader->attr.pinned == event->attr.pinned) {
            expect(!other->ran, "event %ld ran beside the exclusive %ld",
                   other - events, event - events);
        }
    }
}

static void check_page(Event *event)
{
    Reading before, after;
    PageReading page;

    if (!take_reading(event->fd, &before)) {
        return;
    }
    page = read_page(event->page);
    if (!take_reading(event->fd, &after)) {
        return;
    }
    expect(before.count <= page.count && page.count <= after.count,
           "the page of event %ld gives %" PRIu64 " after %" PRIu64,
           event - events, page.count, before.count);

    /* A group that waits for its turn has its page updated all the same. */
    if (event->began_as_leader && event->target <= CPU &&
        after.enabled > before.enabled && after.running == before.running) {
        expect(!page.index && page.enabled + 2 * INTERVAL > before.enabled,
               "the page of event %ld is stale", event - events);
    }
}

static uint64_t observe(uint64_t digest)
{
    for (Event *event = next(NULL); event; event = next(event)) {
        take_sample(event, &event->before);
    }
    work(WINDOW);
    for (Event *event = next(NULL); event; event = next(event)) {
        take_sample(event, &event->after);
        check_event(event);
    }
    for (Event *event = next(NULL); event; event = next(event)) {
        if (event->ran) {
            check_company(event);
        }
        if (event->page && is_hardware(event) && is_here(event)) {
            check_page(event);
        }
        digest = fold(digest, 2 * event->ran + event->rested);
    }
    return digest;
}

/* Rotations come at multiples of the interval. */
static void pass_a_rotation(void)
{
    work(INTERVAL - now_ns() % INTERVAL + INTERVAL / 20);
}

static void run_seed(unsigned seed)
{
    uint64_t digest = 0;

    features = roll(1 << FEATURE_COUNT);
    exact_checks = waits = 0;
    our_cpu = 0;
    pin_to(our_cpu);
    /* Whatever else wants the CPU has it now, rather than in a window. */
    usleep(20000);

    pass_a_rotation();
    for (int i = 0; i < SLOTS * 3 / 4; i++) {
        fill(&events[i]);
    }
    for (int step = 0; step < STEPS; step++) {
        pass_a_rotation();
        if (roll(2)) {
            change_something();
        }
        digest = observe(digest);
    }
    for (Event *event = next(NULL); event; event = next(event)) {
        close_event(event);
    }
    expect(exact_checks && waits, "nothing was multiplexed");
    tap_case("seed %u, schedule %016" PRIx64, seed, digest);
}

int main(int argc, char **argv)
{
    struct perf_event_attr keeper = nth_event(0);
    Reading unused;

    cpus = cpu_count();

    our_cgroup = open(CGROUP_ROOT, O_RDONLY);
    empty_cgroup = new_cgroup(0);
    must(our_cgroup >= 0);
    write_text(MUX_INTERVAL, "2");
    must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);

    /* A first event, and a first call, take longer than the others. */
    keeper.disabled = 1;
    take_reading(own_event(keeper, -1, -1), &unused);

    return run_seeds(argc, argv, run_seed);
}
