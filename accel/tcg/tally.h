/*
 * Counting in translated code
 *
 * What a block retires is known when it is translated, and packed into one
 * word, its charge.  On entry the block takes its charge off the vCPU's budget,
 * a word of the same layout.  If that borrows from a guard bit, or an exit was
 * requested, the block is refused and refunded; a fault refunds what did not
 * retire.  Settling turns what was taken into a batch for the PMU.
 *
 * Each field of the budget is armed with one less than the distance to its
 * nearest limit, a PMI or the end of a slice.  A block that does not fit thus
 * holds the instruction that reaches the limit, and is replaced with one that
 * ends there and skips the test.  So there is no skid, and a set guard bit
 * means that a limit has been reached.
 *
 * All of this runs on the vCPU's thread.  Outside cpu_exec(), everything is
 * settled.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_TALLY_H
#define ACCEL_TCG_TALLY_H

#include "hw/core/cpu.h"
#include "hw/pmu/quantities.h"

typedef enum TallyField {
    TALLY_CYCLES,
    TALLY_LOADS,
    TALLY_STORES,
    TALLY_BRANCHES,
    TALLY_FIELD_COUNT,
} TallyField;

#define TALLY_FIELD_BITS 16
#define TALLY_ONE(field) (UINT64_C(1) << TALLY_FIELD_BITS * (field))

/*
 * The last field gives up a bit to TALLY_NONZERO, which is always set.  A
 * request to exit sets every bit of the guards, and so fails the same test.
 */
#define TALLY_GUARDS  UINT64_C(0x4000800080008000)
#define TALLY_NONZERO UINT64_C(0x8000000000000000)

/*
 * What the budget has no room for is counted beside it, and only by the blocks
 * concerned.  The commonest branch, a taken conditional one, is what is left.
 */
typedef enum TallySide {
    TALLY_SIDE_NONE,
    /* The last instruction of a block, charged and refunded with it: */
    TALLY_SIDE_JUMP,
    TALLY_SIDE_CALL,
    TALLY_SIDE_RETURN,
    TALLY_SIDE_FAR,
    TALLY_SIDE_PAUSE,
    /* Counted once they have happened: */
    TALLY_SIDE_NOT_TAKEN,
    TALLY_SIDE_REPEAT, /* a REP iteration that was not the last */
    /* In the order of their quantities: */
    TALLY_SIDE_MISSED_TAKEN,
    TALLY_SIDE_MISSED_NOT_TAKEN,
    TALLY_SIDE_MISSED_JUMP,
    TALLY_SIDE_MISSED_CALL,
    TALLY_SIDE_MISSED_RETURN,
    TALLY_SIDE_COUNT,
} TallySide;

#define TALLY_PAUSE_CYCLES 140

/* Register with the PMU device. */
void tally_init(void);

/* Around cpu_exec(). */
void tally_enter(CPUState *cpu);
void tally_leave(CPUState *cpu);

/*
 * Between blocks, before looking for interrupts: settle if need be, raise a
 * PMI if one is due, and ask to exit if the slice is over.
 */
void tally_sync(CPUState *cpu);

/* @tb was left unexecuted.  Returns true if it was because it did not fit. */
bool tally_refused(CPUState *cpu, const TranslationBlock *tb);

/* @tb is being unwound to the instruction before which it charged @retired. */
void tally_refund(CPUState *cpu, const TranslationBlock *tb, uint64_t retired);

/*
 * An exception or interrupt was delivered that came at the address @from;
 * @software if by INT n or its kin.
 */
void tally_delivered(CPUState *cpu, bool software, vaddr from);

/* An access is about to miss.  Returns true if that reaches a limit. */
bool tally_missed(CPUState *cpu, PMUQuantities misses);

/*
 * Then have the block end with the instruction at @ra, which may mean unwinding
 * to it and running it alone.  But if its stall has made a counter of cycles
 * overflow, it has yet to retire, and the PMI comes first.
 */
void tally_stop_at(CPUState *cpu, uintptr_t ra);

/* This instruction loads from MMIO, and so must not be unwound after that. */
void tally_read_device(CPUState *cpu);

/*
 * Whether @cycles, and the misses of one more iteration, are short of limits.
 */
bool tally_can_miss(CPUState *cpu, uint32_t cycles);

/* How many more times @charge fits. */
uint32_t tally_room(CPUState *cpu, uint64_t charge);

static inline bool tally_exit_due(CPUState *cpu)
{
    return cpu->neg.tally.budget & qatomic_read(&cpu->neg.tally.guards);
}

/* For the scheduler: cycles run so far, never reset; and when to stop. */
uint64_t tally_cycles(CPUState *cpu);
void tally_set_slice_end(CPUState *cpu, uint64_t cycles);

#endif
