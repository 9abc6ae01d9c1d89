/*
 * What real PMUs do wrong with their interrupts, on request
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/faults.h"
#include "hw/pmu/core/random.h"

static uint32_t below(PMUFaults *faults, uint32_t limit)
{
    return next_random(&faults->random) % limit;
}

static bool one_in(PMUFaults *faults, uint32_t odds)
{
    return odds && !below(faults, odds);
}

static void hold(PMUFaults *faults, PMUHeld what, uint32_t cycles)
{
    faults->held = cycles ? what : PMU_HELD_NONE;
    faults->countdown = cycles;
}

/* A counter has overflowed.  Returns true if its PMI is spared. */
static bool spare(PMUFaults *faults)
{
    const PMUFaultRates *rates = &faults->rates;

    if (one_in(faults, rates->lost)) {
        return false;
    }
    if (one_in(faults, rates->late)) {
        hold(faults, PMU_HELD_LATE, PMU_FAULT_CYCLES);
    } else {
        hold(faults, PMU_HELD_SKID, below(faults, rates->skid + 1));
    }
    return !faults->held;
}

bool pmu_faults_pass(PMUFaults *faults)
{
    bool spurious = faults->held == PMU_HELD_SPURIOUS;

    if (!pmu_faults_wanted(&faults->rates)) {
        return true;
    }
    if (faults->held && !faults->countdown) {
        faults->held = PMU_HELD_NONE;
        if (spurious) {
            return true;
        }
    } else if ((faults->held && !spurious) || !spare(faults)) {
        return false;
    }
    if (one_in(faults, faults->rates.spurious)) {
        hold(faults, PMU_HELD_SPURIOUS, 1 + below(faults, PMU_FAULT_CYCLES));
    }
    return true;
}

bool pmu_faults_are_sound(const PMUFaults *faults)
{
    return faults->held <= PMU_HELD_SPURIOUS &&
           faults->countdown <= PMU_FAULT_MAX &&
           !faults->held == !faults->countdown;
}
