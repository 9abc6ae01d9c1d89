/*
 * Injected faults: when PMIs come, and how many
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/amd.h"
#include "tests/unit/pmu-reference.h"

#include <criterion/criterion.h>

#define SELECT  0xc0010200
#define COUNTER 0xc0010201
#define CYCLES  (EVTSEL_EN | EVTSEL_USR | SELECT_INTERRUPT | 0x76)

#define PERIOD    UINT64_C(100000)
#define OVERFLOWS 1000

static PMU pmu;

typedef struct Arrivals {
    int count;
    uint64_t earliest, latest; /* in cycles after their overflows */
} Arrivals;

static void power_on(PMUFaultRates rates)
{
    pmu_init(&pmu, &pmu_profile_zen, 6, 48);
    pmu.faults.rates = rates;
    pmu_write(&pmu, SELECT, CYCLES);
}

static bool take_pmi(void)
{
    bool due = pmu.pmi_due;

    pmu.pmi_due = false;
    return due && pmu_faults_pass(&pmu.faults);
}

/* As an accelerator would, from one cycle before an overflow. */
static void run_period(Arrivals *arrivals, uint64_t cycles)
{
    pmu_write(&pmu, COUNTER, pmu_value_mask(&pmu));
    for (uint64_t done = 0; done < cycles;) {
        PMUCounts batch = { 0 }, distances;
        uint64_t left = cycles - done;

        pmu_distances(&pmu, PMU_RING_USER, &distances);
        batch.of[VPMU_CYCLES] =
            distances.of[VPMU_CYCLES] < left ? distances.of[VPMU_CYCLES] : left;
        pmu_retire(&pmu, PMU_RING_USER, &batch);
        done += batch.of[VPMU_CYCLES];
        if (take_pmi()) {
            if (!arrivals->count++ || done - 1 < arrivals->earliest) {
                arrivals->earliest = done - 1;
            }
            if (done - 1 > arrivals->latest) {
                arrivals->latest = done - 1;
            }
        }
        cr_assert(pmu_faults_are_sound(&pmu.faults));
    }
    cr_assert_eq(pmu.value[0], cycles - 1);
}

static Arrivals run_with(PMUFaultRates rates)
{
    Arrivals arrivals = { 0 };

    power_on(rates);
    for (int i = 0; i < OVERFLOWS; i++) {
        run_period(&arrivals, PERIOD);
    }
    return arrivals;
}

Test(faults, none_by_default)
{
    Arrivals arrivals = run_with((PMUFaultRates){ 0 });

    cr_assert(arrivals.count == OVERFLOWS && arrivals.latest == 0);
}

Test(faults, skid_fills_its_range)
{
    Arrivals arrivals = run_with((PMUFaultRates){ .skid = 20 });

    cr_assert_eq(arrivals.count, OVERFLOWS);
    cr_assert(arrivals.earliest == 0 && arrivals.latest == 20);
}

Test(faults, a_late_pmi_waits_for_a_write_or_its_limit)
{
    Arrivals arrivals = run_with((PMUFaultRates){ .late = 1 });

    cr_assert_eq(arrivals.count, OVERFLOWS);
    cr_assert_eq(arrivals.earliest, PMU_FAULT_CYCLES);

    run_period(&arrivals, 100);
    cr_assert_eq(arrivals.count, OVERFLOWS);
    pmu_write(&pmu, SELECT, 0);
    cr_assert(take_pmi());
}

/* Five standard deviations of a binomial distribution are 68. */
Test(faults, one_in_four_is_lost_or_repeated)
{
    cr_assert_float_eq(run_with((PMUFaultRates){ .lost = 4 }).count, 750, 68);
    cr_assert_float_eq(run_with((PMUFaultRates){ .spurious = 4 }).count, 1250,
                       68);
    cr_assert_eq(run_with((PMUFaultRates){ .lost = 1 }).count, 0);
    cr_assert_eq(run_with((PMUFaultRates){ .spurious = 1 }).count,
                 2 * OVERFLOWS);
}
