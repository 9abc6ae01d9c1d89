/*
 * Lockstep: who runs next and for how long, and what time it is
 *
 * A round gives each of the R vCPUs that have work one quantum of cycles, in
 * one slice or, with a seed, in several.  The clock moves by one quantum in a
 * round, so by 1/R ns in a cycle: it is the same for all vCPUs and never goes
 * back, yet each runs at 1 GHz.  Timers fire, and vCPUs that were woken join,
 * between rounds.
 *
 * A vCPU that is alone needs no quantum.  Its round lasts until the next timer
 * and ends whenever it returns, for whatever reason.  That is safe because the
 * instruction that wakes another vCPU or arms an earlier timer always makes it
 * return, so a return for the host's sake only begins the same round anew.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/lockstep-round.h"
#include "accel/tcg/lockstep.h"
#include "accel/tcg/tally.h"
#include "cpu.h"
#include "exec/helper-proto.h"
#include "hw/pmu/core/random.h"
#include "hw/pmu/vpmu.h"
#include "migration/vmstate.h"
#include "qemu/bitmap.h"
#include "qemu/error-report.h"
#include "qemu/timer.h"

/*
 * A lone vCPU stops at each multiple of this, wherever the host let it start.
 */
#define MAX_SOLO_CYCLES 10000000

/* With a seed: the longest slice after an atomic instruction or a wake-up. */
#define SHORT_SLICE 32

/* About 146 years, far enough from overflow for any sum that is made of it. */
#define MAX_CLOCK (INT64_MAX / 2)

typedef struct RoundCpu {
    CPUState *cpu;
    int32_t credit; /* cycles left in this round; below 0 if it overran */
    bool asleep;    /* it has not had a slice since it last halted */
    int64_t last_tsc;
} RoundCpu;

typedef struct Round {
    uint64_t seed;
    uint32_t quantum;
    uint32_t max_cpus;
    RoundCpu *cpus;
    uint64_t schedule_state;
    uint64_t entropy_state;

    int64_t start;  /* the clock when this round began, or else now */
    int64_t floor;  /* a time that a TSC has shown already */
    uint32_t size;  /* R, or 0 between rounds */
    int64_t spent;  /* cycles run or forfeited, up to round_enter() */
    uint32_t owner; /* of the current slice */
    int32_t slice;  /* cycles left in it at round_enter() */

    /* The rest is not saved. */
    unsigned long *awake;   /* vCPUs that may have work */
    unsigned long *waiting; /* vCPUs with credit */
    CPUState *running;
    uint64_t entry_cycles;
    bool stalled;
    int64_t published; /* the clock, for other threads */
} Round;

static Round r;

static int32_t random_below(uint32_t limit)
{
    return (int32_t)(next_random(&r.schedule_state) % limit);
}

uint64_t lockstep_entropy(void)
{
    return next_random(&r.entropy_state);
}

bool lockstep_is_seeded(void)
{
    return r.seed;
}

static int64_t clock_at(int64_t spent)
{
    if (r.size > 1) {
        spent = MIN(spent / r.size, r.quantum);
    }
    return MAX(r.start + spent, r.floor);
}

static void publish_clock(void)
{
    qatomic_set_i64(&r.published, clock_at(r.spent));
}

static bool called_by_running_cpu(void)
{
    return current_cpu && current_cpu == qatomic_read(&r.running);
}

static int32_t cycles_since_entry(void)
{
    return (int32_t)(tally_cycles(r.running) - r.entry_cycles);
}

int64_t round_clock(void)
{
    if (called_by_running_cpu()) {
        return clock_at(r.spent + cycles_since_entry());
    }
    return qatomic_read_i64(&r.published);
}

/*
 * With R vCPUs running, a nanosecond lasts for R cycles of a slice, and a TSC
 * could be read twice within it.  The second read pushes the clock ahead.  A
 * vCPU that has thus used up its slice's share of the time is out of cycles.
 */
int64_t round_tsc(void)
{
    int64_t now = round_clock();
    RoundCpu *rc;

    if (!called_by_running_cpu()) {
        return now;
    }
    rc = &r.cpus[r.owner];
    if (now <= rc->last_tsc) {
        now = rc->last_tsc + 1;
        if (now >= clock_at(r.spent + r.slice)) {
            r.stalled = true;
            cpu_exit(r.running);
        }
        r.floor = now;
    }
    rc->last_tsc = now;
    return now;
}

void helper_lockstep_atomic(void)
{
    if (r.size > 1 && !random_below(4)) {
        int32_t end = cycles_since_entry() + random_below(SHORT_SLICE);

        r.slice = MIN(r.slice, end);
        cpu_exit(r.running);
    }
}

static bool has_work(CPUState *cpu)
{
    return !cpu->halted || cpu_has_work(cpu);
}

bool round_wake(CPUState *cpu)
{
    set_bit(cpu->cpu_index, r.awake);
    return r.size == 1;
}

int64_t round_deadline(void)
{
    int64_t ns = timerlist_deadline_ns(main_loop_tlg.tl[QEMU_CLOCK_VIRTUAL]);

    return ns < MAX_CLOCK - r.start ? ns : -1;
}

void round_skip(int64_t ns)
{
    r.start += ns;
    publish_clock();
}

static void end_round(int64_t now)
{
    r.start = MAX(now, r.floor);
    r.size = 0;
    r.spent = 0;
    r.slice = 0;
    publish_clock();
}

static void begin_round(void)
{
    int64_t deadline;

    while ((deadline = round_deadline()) == 0) {
        qemu_clock_run_timers(QEMU_CLOCK_VIRTUAL);
    }

    for (unsigned i = find_first_bit(r.awake, r.max_cpus); i < r.max_cpus;
         i = find_next_bit(r.awake, r.max_cpus, i + 1)) {
        RoundCpu *rc = &r.cpus[i];

        if (!rc->cpu || !has_work(rc->cpu)) {
            clear_bit(i, r.awake);
            rc->credit = 0;
            rc->asleep = true;
            continue;
        }
        r.size++;
        r.owner = i;
        rc->credit += (int32_t)r.quantum;
        if (rc->credit > 0) {
            set_bit(i, r.waiting);
        }
    }

    if (r.size == 1) {
        clear_bit(r.owner, r.waiting);
        r.cpus[r.owner].credit = 0;
        r.cpus[r.owner].asleep = false;
        r.slice = (int32_t)qemu_soonest_timeout(
            deadline, MAX_SOLO_CYCLES - r.start % MAX_SOLO_CYCLES);
    }
}

/* Lengths are spread evenly over their logarithm, to hit narrow windows. */
static void vary_slice(void)
{
    int skip = random_below(bitmap_count_one(r.waiting, r.max_cpus));
    RoundCpu *rc;

    while (skip--) {
        r.owner = find_next_bit(r.waiting, r.max_cpus, r.owner + 1);
    }
    rc = &r.cpus[r.owner];
    r.slice = rc->credit;
    if (rc->asleep) {
        r.slice = 1 + random_below(MIN(rc->credit, SHORT_SLICE));
    } else if (random_below(2)) {
        int bits = random_below(32 - clz32(rc->credit));

        r.slice = 1 + random_below(1 << bits);
    }
}

/* Returns false if the round has none left. */
static bool begin_slice(void)
{
    unsigned first = find_first_bit(r.waiting, r.max_cpus);

    if (first == r.max_cpus) {
        return false;
    }
    r.owner = first;
    r.slice = r.cpus[first].credit;
    if (r.seed) {
        vary_slice();
    }
    r.cpus[r.owner].asleep = false;
    return true;
}

static void spend(int32_t cycles)
{
    RoundCpu *rc = &r.cpus[r.owner];

    r.spent += cycles;
    r.slice -= cycles;
    rc->credit -= cycles;
    if (rc->credit <= 0) {
        clear_bit(r.owner, r.waiting);
    }
    publish_clock();
}

CPUState *round_choose(void)
{
    for (;;) {
        RoundCpu *rc;

        if (!r.size) {
            begin_round();
            if (r.size <= 1) {
                return r.size ? r.cpus[r.owner].cpu : NULL;
            }
        }
        if (r.slice <= 0 && !begin_slice()) {
            end_round(r.start + r.quantum);
            continue;
        }

        rc = &r.cpus[r.owner];
        if (rc->cpu && has_work(rc->cpu)) {
            return rc->cpu;
        }
        spend(rc->credit);
    }
}

void round_enter(CPUState *cpu, int64_t until)
{
    int64_t cycles = MIN(until - r.start, MAX_SOLO_CYCLES) * r.size - r.spent;

    cycles = MIN(MAX(cycles, 1), r.slice);
    r.entry_cycles = tally_cycles(cpu);
    tally_set_slice_end(cpu, r.entry_cycles + cycles);
    qatomic_set(&r.running, cpu);
}

void round_leave(CPUState *cpu)
{
    int32_t cycles = cycles_since_entry();

    qatomic_set(&r.running, NULL);
    if (r.size == 1) {
        end_round(r.start + cycles);
    } else {
        spend(r.stalled ? MAX(cycles, r.slice) : cycles);
    }
    r.stalled = false;
}

CPUState *round_cpu(unsigned index)
{
    return r.cpus[index].cpu;
}

void round_add_cpu(CPUState *cpu)
{
    r.cpus[cpu->cpu_index].cpu = cpu;
}

/* Its credit is forfeited when its turn comes. */
void round_remove_cpu(CPUState *cpu)
{
    r.cpus[cpu->cpu_index].cpu = NULL;
}

static bool in_range(int64_t value, int64_t min, int64_t max)
{
    return value >= min && value <= max;
}

static bool loaded_state_is_sound(void)
{
    /* No instruction, with its misses and exceptions, overruns by more. */
    const int32_t overrun = 100000;

    if (!in_range(r.start, 0, MAX_CLOCK) || !in_range(r.floor, 0, MAX_CLOCK) ||
        r.size == 1 || r.size > r.max_cpus || r.owner >= r.max_cpus ||
        !in_range(r.spent, 0, (int64_t)r.size * (r.quantum + overrun)) ||
        r.slice > MAX(r.cpus[r.owner].credit, 0)) {
        return false;
    }
    for (unsigned i = 0; i < r.max_cpus; i++) {
        if (!in_range(r.cpus[i].credit, -overrun, r.size ? r.quantum : 0) ||
            !in_range(r.cpus[i].last_tsc, 0, clock_at(r.spent))) {
            return false;
        }
    }
    return true;
}

static int round_post_load(void *opaque, int version_id)
{
    const VPMUOptions *options = vpmu_options();

    if (r.quantum != options->quantum || r.seed != options->seed) {
        error_report("vpmu: the state was saved with quantum=%u,seed=%" PRIu64
                     ", but this machine has quantum=%u,seed=%" PRIu64,
                     r.quantum, r.seed, options->quantum, options->seed);
        return -EINVAL;
    }
    if (!loaded_state_is_sound()) {
        error_report("vpmu: the saved lockstep schedule is damaged");
        return -EINVAL;
    }

    bitmap_fill(r.awake, r.max_cpus);
    bitmap_zero(r.waiting, r.max_cpus);
    for (unsigned i = 0; i < r.max_cpus; i++) {
        if (r.cpus[i].credit > 0) {
            set_bit(i, r.waiting);
        }
    }
    publish_clock();
    return 0;
}

static const VMStateDescription vmstate_round_cpu = {
    .name = "vpmu-lockstep/cpu",
    .version_id = 1,
    .minimum_version_id = 1,
    .fields =
        (const VMStateField[]){
            VMSTATE_INT32(credit, RoundCpu),
            VMSTATE_BOOL(asleep, RoundCpu),
            VMSTATE_INT64(last_tsc, RoundCpu),
            VMSTATE_END_OF_LIST(),
        },
};

static const VMStateDescription vmstate_round = {
    .name = "vpmu-lockstep",
    .version_id = 1,
    .minimum_version_id = 1,
    .post_load = round_post_load,
    .fields =
        (const VMStateField[]){
            VMSTATE_UINT64(seed, Round),
            VMSTATE_UINT32(quantum, Round),
            VMSTATE_UINT32_EQUAL(max_cpus, Round, "maxcpus differs"),
            VMSTATE_STRUCT_VARRAY_POINTER_UINT32(cpus, Round, max_cpus,
                                                 vmstate_round_cpu, RoundCpu),
            VMSTATE_UINT64(schedule_state, Round),
            VMSTATE_UINT64(entropy_state, Round),
            VMSTATE_INT64(start, Round),
            VMSTATE_INT64(floor, Round),
            VMSTATE_UINT32(size, Round),
            VMSTATE_INT64(spent, Round),
            VMSTATE_UINT32(owner, Round),
            VMSTATE_INT32(slice, Round),
            VMSTATE_END_OF_LIST(),
        },
};

void round_init(unsigned max_cpus)
{
    r.seed = vpmu_options()->seed;
    r.quantum = vpmu_options()->quantum;
    r.schedule_state = r.seed;
    r.entropy_state = ~r.seed;
    r.max_cpus = max_cpus;
    r.cpus = g_new0(RoundCpu, max_cpus);
    r.awake = bitmap_new(max_cpus);
    r.waiting = bitmap_new(max_cpus);

    /* Before any device, since they read the clock when they are loaded. */
    vmstate_register(NULL, 0, &vmstate_round, &r);
}
