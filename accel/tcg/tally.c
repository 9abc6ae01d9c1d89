/*
 * Counting in translated code: arming and settling the budget
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/tally.h"
#include "cpu.h"
#include "exec/translation-block.h"
#include "hw/pmu/vpmu.h"

QEMU_BUILD_BUG_ON(TALLY_SIDE_COUNT != TALLY_SIDES);

typedef struct Tally {
    VPMUCpu *vcpu;
    uint64_t settled; /* the budget when it was last settled */
    PMURing ring;     /* of all that was taken from it since */
    bool stale;       /* its limits may have moved */
    uint64_t cycles;
    uint64_t slice_end;
} Tally;

/*
 * The field that each quantity is bounded by.  Where a field counts more than
 * the quantity, its limit is reached early, and then moved on.
 */
static const uint8_t bounding_field[VPMU_QUANTITY_COUNT] = {
    [VPMU_INSTRUCTIONS] = TALLY_CYCLES,   [VPMU_CYCLES] = TALLY_CYCLES,
    [VPMU_LOADS] = TALLY_LOADS,           [VPMU_STORES] = TALLY_STORES,
    [VPMU_BRANCHES] = TALLY_BRANCHES,     [VPMU_CONDITIONAL] = TALLY_BRANCHES,
    [VPMU_NOT_TAKEN] = TALLY_BRANCHES,    [VPMU_NEAR_TAKEN] = TALLY_BRANCHES,
    [VPMU_NEAR_CALLS] = TALLY_BRANCHES,   [VPMU_NEAR_RETURNS] = TALLY_BRANCHES,
    [VPMU_FAR_BRANCHES] = TALLY_BRANCHES,
};

static uint32_t field_of(uint64_t word, TallyField field)
{
    return extract64(word & ~TALLY_NONZERO, field * TALLY_FIELD_BITS,
                     TALLY_FIELD_BITS);
}

static PMURing current_ring(CPUState *cpu)
{
    return cpu_env(cpu)->hflags & HF_CPL_MASK ? PMU_RING_USER : PMU_RING_KERNEL;
}

/* Borrows between the fields of the budget cancel out in the difference. */
static uint64_t unsettled(CPUState *cpu)
{
    return cpu->tally->settled - cpu->neg.tally.budget;
}

static void retire(Tally *t, PMURing ring, const PMUCounts *batch)
{
    t->cycles += batch->of[VPMU_CYCLES];
    pmu_retire(&t->vcpu->pmu, ring, batch);
}

static void settle(CPUState *cpu)
{
    uint64_t spent = unsettled(cpu);
    uint32_t *side = cpu->neg.tally.side;
    uint32_t cycles = field_of(spent, TALLY_CYCLES);
    uint32_t branches = field_of(spent, TALLY_BRANCHES);
    uint32_t near = branches - side[TALLY_SIDE_FAR];
    PMUCounts batch = { {
        [VPMU_INSTRUCTIONS] = cycles - side[TALLY_SIDE_REPEAT] -
                              side[TALLY_SIDE_PAUSE] * (TALLY_PAUSE_CYCLES - 1),
        [VPMU_CYCLES] = cycles,
        [VPMU_LOADS] = field_of(spent, TALLY_LOADS),
        [VPMU_STORES] = field_of(spent, TALLY_STORES),
        [VPMU_BRANCHES] = branches,
        [VPMU_CONDITIONAL] = near - side[TALLY_SIDE_JUMP] -
                             side[TALLY_SIDE_CALL] - side[TALLY_SIDE_RETURN],
        [VPMU_NOT_TAKEN] = side[TALLY_SIDE_NOT_TAKEN],
        [VPMU_NEAR_TAKEN] = near - side[TALLY_SIDE_NOT_TAKEN],
        [VPMU_NEAR_CALLS] = side[TALLY_SIDE_CALL],
        [VPMU_NEAR_RETURNS] = side[TALLY_SIDE_RETURN],
        [VPMU_FAR_BRANCHES] = side[TALLY_SIDE_FAR],
    } };

    if (spent) {
        retire(cpu->tally, cpu->tally->ring, &batch);
        cpu->tally->settled = cpu->neg.tally.budget;
        memset(side, 0, sizeof(cpu->neg.tally.side));
    }
}

/* The slice must not be over. */
static void arm(CPUState *cpu)
{
    Tally *t = cpu->tally;
    uint64_t limits[TALLY_FIELD_COUNT];
    uint64_t budget = TALLY_NONZERO;
    PMUCounts distances;

    t->ring = current_ring(cpu);
    pmu_distances(&t->vcpu->pmu, t->ring, &distances);

    for (int i = 0; i < TALLY_FIELD_COUNT; i++) {
        limits[i] = field_of(TALLY_GUARDS, i);
    }
    limits[TALLY_CYCLES] = MIN(limits[TALLY_CYCLES], t->slice_end - t->cycles);
    for (int i = 0; i < VPMU_QUANTITY_COUNT; i++) {
        uint64_t *limit = &limits[bounding_field[i]];

        *limit = MIN(*limit, distances.of[i]);
    }
    for (int i = 0; i < TALLY_FIELD_COUNT; i++) {
        budget += (limits[i] - 1) * TALLY_ONE(i);
    }

    cpu->neg.tally.budget = t->settled = budget;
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

void tally_sync(CPUState *cpu)
{
    Tally *t = cpu->tally;

    if (t->stale || (cpu->neg.tally.budget & TALLY_GUARDS) ||
        t->ring != current_ring(cpu)) {
        settle_and_interrupt(cpu);
        if (t->cycles < t->slice_end) {
            arm(cpu);
        } else {
            qatomic_set(&cpu->exit_request, 1);
        }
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
     * this many cannot run past a limit.
     */
    for (int i = 0; i < TALLY_FIELD_COUNT; i++) {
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

void tally_delivered(CPUState *cpu, bool software)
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
    if (software) {
        /* It was refunded in case its gate would make it fault. */
        retire(t, t->ring, &instruction);
    }
    /* The handler's ring pays, so that user counts ignore interrupts. */
    retire(t, current_ring(cpu), &delivery);
    t->stale = true;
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
    return cpu->tally->cycles + field_of(unsettled(cpu), TALLY_CYCLES);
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
    cpu->tally->slice_end = UINT64_MAX;
    tcg_cflags_set(cpu, CF_TALLY);
}

static void tally_detach(VPMUCpu *vcpu)
{
    g_clear_pointer(&vcpu->cs->tally, g_free);
}

static void tally_settle(VPMUCpu *vcpu)
{
    settle(vcpu->cs);
}

static void tally_rearm(VPMUCpu *vcpu)
{
    vcpu->cs->tally->stale = true;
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
