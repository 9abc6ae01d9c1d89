/*
 * What real PMUs do wrong with their interrupts, on request
 *
 * Counters and status bits stay exact.  Only the PMI is held back, dropped or
 * repeated, as a generator of the vCPU's own decides.  As in an APIC, at most
 * one is on its way, and another overflow meanwhile adds none.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_FAULTS_H
#define HW_PMU_CORE_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

#define PMU_FAULT_MAX 1000000

/* The longest that a late PMI waits, and that a spurious one follows by. */
#define PMU_FAULT_CYCLES 20000

/* 0 turns each off. */
typedef struct PMUFaultRates {
    uint32_t skid; /* the most cycles that a PMI comes after its overflow */
    /* One PMI in this many: */
    uint32_t late;     /* waits for the next write to a register */
    uint32_t lost;     /* never comes */
    uint32_t spurious; /* is followed by one that has no cause */
} PMUFaultRates;

typedef enum PMUHeld {
    PMU_HELD_NONE,
    PMU_HELD_SKID,
    PMU_HELD_LATE,
    PMU_HELD_SPURIOUS,
} PMUHeld;

typedef struct PMUFaults {
    PMUFaultRates rates;
    uint64_t random;
    uint8_t held;       /* a PMUHeld */
    uint32_t countdown; /* cycles until that is due */
} PMUFaults;

static inline bool pmu_faults_wanted(const PMUFaultRates *rates)
{
    return rates->skid || rates->late || rates->lost || rates->spurious;
}

/* These return true if the PMI that is held has become due. */

static inline bool pmu_faults_elapse(PMUFaults *faults, uint64_t cycles)
{
    if (!faults->countdown) {
        return false;
    }
    faults->countdown -=
        cycles < faults->countdown ? cycles : faults->countdown;
    return !faults->countdown;
}

static inline bool pmu_faults_write(PMUFaults *faults)
{
    return faults->held == PMU_HELD_LATE &&
           pmu_faults_elapse(faults, UINT64_MAX);
}

/* A PMI is due, for whichever reason.  Returns true to deliver it now. */
bool pmu_faults_pass(PMUFaults *faults);

/* Whether a saved state could have come about. */
bool pmu_faults_are_sound(const PMUFaults *faults);

#endif
