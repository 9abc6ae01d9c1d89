/*
 * Counting in translated code: arming and settling the budget
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/internal-common.h"
#include "accel/tcg/tally.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "exec/translation-block.h"
#include "hw/pmu/model/timing.h"
#include "hw/pmu/vpmu.h"
#include "tcg/tcg.h"

QEMU_BUILD_BUG_ON(TALLY_SIDE_COUNT > TALLY_SIDES);
QEMU_BUILD_BUG_ON(PMU_MODEL_MEMORY << CF_MODELS_SHIFT != CF_MEMORY_MODEL);

typedef struct Tally {
    VPMUCpu *vcpu;
    bool detailed;
    uint64_t settled;   /* the budget when it was last settled */
    PMUContext context; /* of all that was taken from it since */
    bool stale;         /* its limits may have moved */
    uint64_t cycles;    /* up to then */
    uint64_t slice_end;
    uint64_t cycles_pmi; /* when a counter of cycles interrupts */

    /* Misses in memory are counted here, and their stalls are extra cycles. */
    PMUCounts batch;
    uint64_t misses_left; /* before one of them can call for a PMI */
    uint64_t device_read; /* the load_number() of the latest from MMIO */
} Tally;

/*
 * The field that each quantity is bounded by, but for those of misses_left.
 * Where a field counts more, its limit is reached early, and then moved on.
 */
static TallyField bounding_field(VPMUQuantity quantity)
{
    switch (quantity) {
    case VPMU_INSTRUCTIONS:
    case VPMU_CYCLES:
        return TALLY_CYCLES;
    case VPMU_LOADS:
        return TALLY_LOADS;
    case VPMU_STORES:
        return TALLY_STORES;
    default:
        return TALLY_BRANCHES;
    }
}

static uint32_t field_of(uint64_t word, TallyField field)
{
    return extract64(word & ~TALLY_NONZERO, field * TALLY_FIELD_BITS,
                     TALLY_FIELD_BITS);
}

static PMUContext current_context(CPUState *cpu)
{
    uint32_t hflags = cpu_env(cpu)->hflags;

    return (hflags & HF_CPL_MASK ? PMU_RING_USER : PMU_RING_KERNEL) +
           (hflags & HF_GUEST_MASK ? PMU_NESTED : 0);
}

/* Borrows between the fields of the budget cancel out in the difference. */
static uint64_t unsettled(CPUState *cpu)
{
    return cpu->tally->settled - cpu->neg.tally.budget;
}

static void retire(Tally *t, PMUContext context, const PMUCounts *batch)
{
    t->cycles += batch->of[VPMU_CYCLES];
    pmu_retire(&t->vcpu->pmu, context, batch);
}

static void retire_batch(Tally *t)
{
    retire(t, t->context, &t->batch);
    t->batch = (PMUCounts){ 0 };
}

static void settle(CPUState *cpu)
{
    Tally *t = cpu->tally;
    uint64_t *of = t->batch.of;
    uint64_t spent = unsettled(cpu);
    uint16_t *side = cpu->neg.tally.side;
    uint32_t cycles = field_of(spent, TALLY_CYCLES);
    uint32_t branches = field_of(spent, TALLY_BRANCHES);
    uint32_t near = branches - side[TALLY_SIDE_FAR];
    uint32_t missed = 0;

    for (int i = 0; i <= VPMU_MISSED_RETURNS - VPMU_MISSED_TAKEN; i++) {
        missed += of[VPMU_MISSED_TAKEN + i] = side[TALLY_SIDE_MISSED_TAKEN + i];
    }
    of[VPMU_INSTRUCTIONS] = cycles - side[TALLY_SIDE_REPEAT] -
                            side[TALLY_SIDE_PAUSE] * (TALLY_PAUSE_CYCLES - 1) -
                            (t->detailed ? missed * TIMING_MISPREDICTION : 0);
    of[VPMU_CYCLES] += cycles;
    of[VPMU_LOADS] = field_of(spent, TALLY_LOADS);
    of[VPMU_STORES] = field_of(spent, TALLY_STORES);
    of[VPMU_BRANCHES] = branches;
    of[VPMU_CONDITIONAL] = near - side[TALLY_SIDE_JUMP] -
                           side[TALLY_SIDE_CALL] - side[TALLY_SIDE_RETURN];
    of[VPMU_NOT_TAKEN] = side[TALLY_SIDE_NOT_TAKEN];
    of[VPMU_NEAR_TAKEN] = near - side[TALLY_SIDE_NOT_TAKEN];
    of[VPMU_NEAR_CALLS] = side[TALLY_SIDE_CALL];
    of[VPMU_NEAR_RETURNS] = side[TALLY_SIDE_RETURN];
    of[VPMU_FAR_BRANCHES] = side[TALLY_SIDE_FAR];

    retire_batch(t);
    t->settled = cpu->neg.tally.budget;
    memset(side, 0, sizeof(cpu->neg.tally.side));
}

/* An access adds at most 1 to each quantity, but for the stalls. */
static uint64_t misses_to_limit(const PMUCounts *distances)
{
    uint64_t stalls =
        MIN(distances->of[VPMU_CODE_STALLS], distances->of[VPMU_DATA_STALLS]);
    uint64_t misses = MAX(stalls / TIMING_MAX_STALL, 1);

    for (int i = VPMU_CODE_FROM_L2; i <= VPMU_STORE_WALKS; i++) {
        misses = MIN(misses, distances->of[i]);
    }
    return misses;
}

/* The slice must not be over. */
static void arm(CPUState *cpu)
{
    Tally *t = cpu->tally;
    const PMUTruth *truth = &t->vcpu->pmu.truth;
    uint64_t limits[TALLY_FIELD_COUNT];
    uint64_t budget = TALLY_NONZERO;
    PMUCounts distances;

    t->context = current_context(cpu);
    pmu_distances(&t->vcpu->pmu, t->context, &distances);

    for (int i = 0; i < TALLY_FIELD_COUNT; i++) {
        limits[i] = field_of(TALLY_GUARDS, i);
    }
    limits[TALLY_CYCLES] = MIN(limits[TALLY_CYCLES], t->slice_end - t->cycles);
    for (int i = 0; i <= VPMU_MISSED_RETURNS; i++) {
        uint64_t *limit = &limits[bounding_field(i)];

        *limit = MIN(*limit, distances.of[i]);
    }
    for (int i = 0; i < TALLY_FIELD_COUNT; i++) {
        budget += (limits[i] - 1) * TALLY_ONE(i);
    }
    if (t->vcpu->memory) {
        cpu->neg.tally.recent = t->vcpu->memory->recent;
        t->misses_left = misses_to_limit(&distances);
        t->cycles_pmi = t->cycles + MIN(distances.of[VPMU_CYCLES], INT64_MAX);
    }

    cpu->neg.tally.budget = t->settled = budget;
    cpu->neg.tally.origin = truth->tally[PMU_RING_USER].of[VPMU_CYCLES] +
                            truth->tally[PMU_RING_KERNEL].of[VPMU_CYCLES] +
                            field_of(budget, TALLY_CYCLES);
    t->stale = false;
}

static void settle_and_interrupt(CPUState *cpu)
{
    settle(cpu);
    if (cpu->tally->vcpu->pmu.pmi_due) {
        vpmu_raise_pmi(cpu->tally->vcpu);
    }
}

void tally_enter(CPUState *cpu)
{
    cpu->tally->stale = true;
}

void tally_leave(CPUState *cpu)
{
    settle_and_interrupt(cpu);
}

static void mark_hotspot(CPUState *cpu)
{
    const uint32_t alone = CF_NO_GOTO_TB | CF_NO_GOTO_PTR | 1;

    settle(cpu);
    cpu->tcg_cflags &= ~alone;
    cpu->tcg_cflags |= vpmu_hotspots_mark(cpu->tally->vcpu) ? alone : 0;
}

void tally_sync(CPUState *cpu)
{
    Tally *t = cpu->tally;

    if (t->stale || (cpu->neg.tally.budget & TALLY_GUARDS) ||
        t->context != current_context(cpu)) {
        settle_and_interrupt(cpu);
        if (t->cycles < t->slice_end) {
            arm(cpu);
        } else {
            qatomic_set(&cpu->exit_request, 1);
        }
    }
    if (unlikely(t->vcpu->hotspots)) {
        mark_hotspot(cpu);
    }
}

static bool fits(CPUState *cpu, const TranslationBlock *tb)
{
    return !((cpu->neg.tally.budget - tb->tally_charge) & TALLY_GUARDS);
}

/*
 * PAUSE runs inline, so this is where a vCPU that does little else makes way
 * for the one that it is waiting for, unless a scheduler decides that.
 */
static void yield_if_spinning(CPUState *cpu)
{
    uint32_t paused =
        cpu->neg.tally.side[TALLY_SIDE_PAUSE] * TALLY_PAUSE_CYCLES;

    if (cpu->tally->slice_end == UINT64_MAX &&
        paused > field_of(TALLY_GUARDS, TALLY_CYCLES) / 2) {
        cpu_exit(cpu);
        g_thread_yield();
    }
}

bool tally_refused(CPUState *cpu, const TranslationBlock *tb)
{
    uint32_t insns = MIN(tb->icount, CF_COUNT_MASK);

    if (cpu->tally->stale || (cpu->neg.tally.budget & TALLY_GUARDS)) {
        return true;
    }
    if (fits(cpu, tb)) {
        return false;
    }

    /* Mostly, the limit is only what a field can hold. */
    yield_if_spinning(cpu);
    settle(cpu);
    arm(cpu);
    if (fits(cpu, tb)) {
        return true;
    }

    /*
     * Only the last instruction of a block takes more than 1 from a field, so
     * this many cannot run past a limit.  No other is a branch.
     */
    for (int i = 0; i < TALLY_BRANCHES; i++) {
        uint32_t room = field_of(cpu->neg.tally.budget, i);

        if (field_of(tb->tally_charge, i) > room) {
            insns = MIN(insns, room + 1);
        }
    }
    if (tb_cflags(tb) & CF_USE_ICOUNT) {
        insns = MIN(insns, cpu->neg.icount_decr.u16.low);
        if (!insns) {
            return false;
        }
    }
    cpu->cflags_next_tb =
        (tb_cflags(tb) & ~(CF_COUNT_MASK | CF_INVALID)) | CF_NOIRQ | insns;
    return true;
}

void tally_refund(CPUState *cpu, const TranslationBlock *tb, uint64_t retired)
{
    cpu->neg.tally.budget += tb->tally_charge - retired;
    if (tb->tally_side != TALLY_SIDE_NONE) {
        cpu->neg.tally.side[tb->tally_side]--;
    }
}

static void record(CPUState *cpu, LBRKind kind, vaddr from)
{
    CPUX86State *env = cpu_env(cpu);

    lbr_branch(&cpu->tally->vcpu->pmu.lbr, kind, !(env->hflags & HF_CPL_MASK),
               from, env->eip,
               cpu->neg.tally.origin - (int16_t)cpu->neg.tally.budget);
}

void helper_tally_record(CPUX86State *env, uint32_t kind, target_ulong from)
{
    record(env_cpu(env), kind, from);
}

void tally_delivered(CPUState *cpu, bool software, vaddr from)
{
    static const PMUCounts delivery = { { [VPMU_CYCLES] = 1 } };
    static const PMUCounts instruction = { {
        [VPMU_INSTRUCTIONS] = 1,
        [VPMU_CYCLES] = 1,
        [VPMU_BRANCHES] = 1,
        [VPMU_FAR_BRANCHES] = 1,
    } };
    Tally *t = cpu->tally;

    settle(cpu);
    /* VMRUN can inject such an interrupt too, and that is no instruction. */
    if (software &&
        t->context / PMU_NESTED == current_context(cpu) / PMU_NESTED) {
        /* It was refunded in case its gate would make it fault. */
        retire(t, t->context, &instruction);
        cpu->neg.tally.origin++;
    }
    /* The handler's ring pays, so that user counts ignore interrupts. */
    retire(t, current_context(cpu), &delivery);
    cpu->neg.tally.origin++;
    record(cpu, LBR_FAR, from);
    t->stale = true;
}

/* Tells the last instruction of a block that loads from all other such. */
static uint64_t load_number(CPUState *cpu)
{
    const PMUTruth *truth = &cpu->tally->vcpu->pmu.truth;

    return truth->tally[PMU_RING_USER].of[VPMU_LOADS] +
           truth->tally[PMU_RING_KERNEL].of[VPMU_LOADS] +
           field_of(unsettled(cpu), TALLY_LOADS);
}

void tally_read_device(CPUState *cpu)
{
    cpu->tally->device_read = load_number(cpu);
}

/* Take @cycles from the budget without spending them, as far as it goes. */
static void stall(CPUState *cpu, VPMUQuantity quantity, unsigned cycles)
{
    CPUTallyFast *fast = &cpu->neg.tally;
    int taken = MIN((int)cycles, MAX((int16_t)fast->budget, 0));

    cpu->tally->batch.of[quantity] += cycles;
    cpu->tally->batch.of[VPMU_CYCLES] += cycles;
    cpu->tally->settled -= taken;
    fast->budget -= taken;
    fast->origin += cycles - taken;
}

/* Returns true if the misses so far call for a PMI. */
static bool retire_misses(Tally *t)
{
    PMUCounts distances;

    retire_batch(t);
    pmu_distances(&t->vcpu->pmu, t->context, &distances);
    t->misses_left = misses_to_limit(&distances);
    return t->vcpu->pmu.pmi_due;
}

void tally_stop_at(CPUState *cpu, uintptr_t ra)
{
    Tally *t = cpu->tally;

    t->stale = true;
    qatomic_set(&cpu->neg.tally.guards, -1);

    if (cpu_can_do_io(ra)) {
        /*
         * It is the last.  A far branch may be past the point of no return,
         * and so is whatever has read from a device.
         */
        const TranslationBlock *tb = tcg_tb_lookup(ra);

        if (!t->detailed || tally_cycles(cpu) <= t->cycles_pmi || !tb ||
            tb->tally_side == TALLY_SIDE_FAR ||
            t->device_read == load_number(cpu) ||
            cpu_in_exclusive_context(cpu)) {
            return;
        }
    }
    cpu_restore_state(cpu, ra);
    if (tally_cycles(cpu) < t->cycles_pmi) {
        cpu->cflags_next_tb = curr_cflags(cpu) | CF_NOIRQ | 1;
    }
    cpu_loop_exit_noexc(cpu);
}

bool tally_missed(CPUState *cpu, PMUQuantities misses)
{
    Tally *t = cpu->tally;
    bool at_limit = false;

    if (t->detailed) {
        bool code = misses & (Q_CODE | Q(CODE_STLB_HITS) | Q(CODE_WALKS));

        stall(cpu, code ? VPMU_CODE_STALLS : VPMU_DATA_STALLS,
              timing_stall(misses));
        at_limit = tally_cycles(cpu) >= MIN(t->slice_end, t->cycles_pmi);
    }
    while (misses) {
        t->batch.of[pmu_quantities_pop(&misses)]++;
    }
    return (!--t->misses_left && retire_misses(t)) || at_limit;
}

bool tally_can_miss(CPUState *cpu, uint32_t cycles)
{
    /* A load and a store, each in two lines. */
    const unsigned accesses = 4;

    return cpu->tally->misses_left > accesses &&
           (!cpu->tally->detailed || tally_room(cpu, TALLY_ONE(TALLY_CYCLES)) >=
                                         cycles + accesses * TIMING_MAX_STALL);
}

uint32_t tally_room(CPUState *cpu, uint64_t charge)
{
    uint32_t room = UINT32_MAX;

    if (cpu->neg.tally.budget & TALLY_GUARDS) {
        return 0;
    }
    for (int i = 0; i < TALLY_FIELD_COUNT; i++) {
        if (field_of(charge, i)) {
            room = MIN(room, field_of(cpu->neg.tally.budget, i) /
                                 field_of(charge, i));
        }
    }
    return room;
}

uint64_t tally_cycles(CPUState *cpu)
{
    return cpu->tally->cycles + cpu->tally->batch.of[VPMU_CYCLES] +
           field_of(unsettled(cpu), TALLY_CYCLES);
}

void tally_set_slice_end(CPUState *cpu, uint64_t cycles)
{
    cpu->tally->slice_end = cycles;
    cpu->tally->stale = true;
}

static void tally_attach(VPMUCpu *vcpu)
{
    CPUState *cpu = vcpu->cs;

    cpu->tally = g_new0(Tally, 1);
    cpu->tally->vcpu = vcpu;
    cpu->tally->detailed = vpmu_options()->detailed;
    cpu->tally->slice_end = UINT64_MAX;
    tcg_cflags_set(cpu, CF_TALLY);
}

static void tally_detach(VPMUCpu *vcpu)
{
    vcpu->cs->neg.tally.recent = NULL;
    g_clear_pointer(&vcpu->cs->tally, g_free);
}

static void tally_settle(VPMUCpu *vcpu)
{
    settle(vcpu->cs);
}

static void tally_rearm(VPMUCpu *vcpu)
{
    CPUState *cpu = vcpu->cs;

    cpu->tally->stale = true;
    cpu->tcg_cflags = (cpu->tcg_cflags & ~CF_MODELS_MASK) |
                      vcpu->pmu.models << CF_MODELS_SHIFT;
    cpu->neg.tally.recent = vcpu->memory ? vcpu->memory->recent : NULL;
}

void tally_init(void)
{
    static const VPMUAccelOps ops = {
        .attach = tally_attach,
        .detach = tally_detach,
        .settle = tally_settle,
        .rearm = tally_rearm,
    };

    vpmu_set_accel(&ops);
}
