/*
 * Random events, inherited by a random tree of processes, against the truth
 *
 * Usage: inherit-random FIRST-SEED SEEDS
 *
 * Every count that the device added to a counter must reach a parent event.
 * Events that fit the PMU must besides have missed nothing, and their counts
 * go into the case's digest, which is the same on any correct kernel.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"
#include "tests/guest/tap.h"

#include <sched.h>
#include <sys/prctl.h>

#define MAX_CPUS     16
#define MAX_FAMILIES 30
#define MAX_CHILDREN 3
#define DEPTH        3

/* No choice of this many can exceed the counters. */
#define ALWAYS_FIT 4

/* One event for all CPUs, or one for each as "perf record" has. */
typedef struct Family {
    VPMUQuantity quantity;
    int fds[MAX_CPUS];
    int size;
} Family;

static Family families[MAX_FAMILIES];
static unsigned family_count, depth;
static int cpus;

static void open_family(Family *family, const Family *leader)
{
    struct perf_event_attr attr;

    family->quantity = roll(EXACT_QUANTITIES);
    family->size = leader ? leader->size : roll(2) ? cpus : 1;
    attr = event_for(family->quantity);
    attr.inherit = attr.disabled = 1;
    attr.sample_period = roll(2) ? 50000 + roll(50000) : 0;
    for (int i = 0; i < family->size; i++) {
        family->fds[i] = own_event(attr, family->size == cpus ? i : -1,
                                   leader ? leader->fds[i] : -1);
    }
}

static Reading read_family(const Family *family)
{
    Reading total = { 0 }, one;

    for (int i = 0; i < family->size; i++) {
        must(take_reading(family->fds[i], &one));
        must(one.running <= one.enabled);
        total.count += one.count;
        total.running += one.running;
        total.enabled = one.enabled;
    }
    return total;
}

static void live(void)
{
    unsigned count = depth++ < DEPTH ? 1 + roll(MAX_CHILDREN) : 0;
    pid_t children[MAX_CHILDREN];

    for (unsigned i = 0; i < count; i++) {
        children[i] = spawn(live);
        seed_dice(roll(1 << 30));
    }
    for (int i = 0; i < 4; i++) {
        const Family *family = &families[roll(family_count)];
        uint64_t earlier = read_family(family).count;

        pin_to((int)roll(cpus));
        work(roll(TICK));
        sched_yield();
        must(read_family(family).count >= earlier);
    }
    for (unsigned i = 0; i < count; i++) {
        wait_for(children[i]);
    }
    depth--;
}

static void do_nothing(void)
{
}

/* What the vCPUs have done, and what the counters have been given. */
typedef struct Truth {
    uint64_t user[EXACT_QUANTITIES], counted[EXACT_QUANTITIES];
} Truth;

static __attribute__((noinline)) void add_truth(Truth *sum, int sign)
{
    for (int q = 0; q < EXACT_QUANTITIES; q++) {
        sum->user[q] += sign * total_truth(VPMU_TRUTH_USER, q);
        sum->counted[q] += sign * total_truth(VPMU_TRUTH_COUNTED, q);
    }
}

static __attribute__((noipa)) void measure(void (*job)(void), Truth *sum)
{
    add_truth(sum, -1);
    must(prctl(PR_TASK_PERF_EVENTS_ENABLE) == 0);
    job();
    must(prctl(PR_TASK_PERF_EVENTS_DISABLE) == 0);
    add_truth(sum, 1);
}

static void run_seed(unsigned seed)
{
    uint64_t overhead[MAX_FAMILIES] = { 0 }, digest = 0;
    Truth idle = { 0 }, busy = { 0 };
    bool fit;

    fit = roll(2);
    family_count = fit ? 1 + roll(ALWAYS_FIT) : MAX_FAMILIES - roll(16);
    for (unsigned i = 0; i < family_count; i++) {
        open_family(&families[i], i % 2 && roll(2) ? &families[i - 1] : NULL);
    }

    /* Reading the truth adds to it, by the same amount around any job. */
    measure(do_nothing, &idle);
    for (unsigned i = 0; i < family_count; i++) {
        overhead[i] = read_family(&families[i]).count;
    }
    measure(live, &busy);

    for (unsigned i = 0; i < family_count; i++) {
        VPMUQuantity q = families[i].quantity;
        Reading total = read_family(&families[i]);
        uint64_t count = total.count - 2 * overhead[i];

        busy.counted[q] -= total.count;
        if (fit) {
            expect(count == busy.user[q] - idle.user[q],
                   "event %u counted %" PRIu64 " of %" PRIu64, i, count,
                   busy.user[q] - idle.user[q]);
            expect(families[i].size > 1 || total.running == total.enabled,
                   "event %u has waited", i);
            digest = fold(digest, count);
        }
    }
    for (int q = 0; q < EXACT_QUANTITIES; q++) {
        int64_t lost = (int64_t)(idle.counted[q] + busy.counted[q]);

        expect(!lost, "%" PRId64 " of quantity %d", lost, q);
    }
    for (unsigned i = 0; i < family_count; i++) {
        for (int j = 0; j < families[i].size; j++) {
            close(families[i].fds[j]);
        }
    }
    tap_case("seed %u, counts %016" PRIx64, seed, digest);
}

int main(int argc, char **argv)
{
    cpus = cpu_count();
    if (cpus < 2 || cpus > MAX_CPUS) {
        errx(2, "this needs from 2 to %d CPUs", MAX_CPUS);
    }
    /* A first call takes more instructions than the others. */
    measure(do_nothing, &(Truth){ 0 });

    return run_seeds(argc, argv, run_seed);
}
