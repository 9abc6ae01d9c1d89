/*
 * Random register accesses and instructions, against the naive reference
 *
 * The core is driven as an accelerator drives it: in batches that end only
 * where it has asked them to, or before a register is accessed.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/intel.h"
#include "tests/unit/pmu-reference.h"

#include <criterion/criterion.h>
#include <glib.h>

#define SEEDS 200
#define STEPS 1000

/* Criterion's own assertions are too slow for millions. */
#define require(trial, condition)                                     \
    do {                                                              \
        if (!(condition)) {                                           \
            cr_assert_fail("seed %u: %s", (trial)->seed, #condition); \
        }                                                             \
    } while (0)

#define PICK(trial, array) ((array)[below(trial, G_N_ELEMENTS(array))])

typedef struct Trial {
    unsigned seed;
    GRand *random;
    PMU pmu;
    Reference reference;
    unsigned pmis, faults;
} Trial;

/* Each PMU register, with those past the last counter of its kind. */
static const struct {
    uint32_t msr, count;
} ranges[] = {
    { PMC0, 8 },           { A_PMC0, 8 },         { PERFEVTSEL0, 8 },
    { PERFEVTSEL0, 8 },    { FIXED_CTR0, 3 },     { PERF_CAPABILITIES, 1 },
    { FIXED_CTR_CTRL, 6 }, { FIXED_CTR_CTRL, 3 },
};

static uint32_t below(Trial *t, uint32_t limit)
{
    return g_rand_int(t->random) % limit;
}

static uint64_t any_value(Trial *t)
{
    uint64_t high = g_rand_int(t->random);

    return high << 32 | g_rand_int(t->random);
}

/* Mostly what a driver might write, and counters close to overflowing. */
static uint64_t value_for(Trial *t, uint32_t msr)
{
    static const uint32_t codes[] = { 0x003c, 0x013c, 0x00c0, 0x01c0, 0x00c4,
                                      0x01c4, 0x02c4, 0x04c4, 0x08c4, 0x10c4,
                                      0x20c4, 0x40c4, 0x81d0, 0x82d0, 0x010e };
    uint64_t half_ones = any_value(t), mostly_ones = half_ones | any_value(t);
    uint64_t stray = below(t, 8) ? 0 : BIT(below(t, 64));

    if (msr - PERFEVTSEL0 < 8) {
        /* The reference knows no other event, and no way to qualify one. */
        stray &= ~UINT64_C(0xff84ffff);
        return (PICK(t, codes) | (mostly_ones & (EVTSEL_USR | EVTSEL_OS |
                                                 EVTSEL_INT | EVTSEL_EN))) ^
               stray;
    }
    if (msr == FIXED_CTR_CTRL) {
        return (mostly_ones & 0xfff) ^ stray;
    }
    if (msr >= GLOBAL_STATUS && msr <= GLOBAL_INUSE) {
        return (mostly_ones & (BIT(35) - BIT(32) + BIT(t->pmu.counters) - 1)) ^
               stray;
    }
    return (BIT(t->pmu.width) - 1 - below(t, 300)) ^ stray;
}

static void write_something(Trial *t)
{
    unsigned range = below(t, G_N_ELEMENTS(ranges));
    uint32_t msr = ranges[range].msr + below(t, ranges[range].count);
    uint64_t value = value_for(t, msr);

    if (reference_wrmsr(&t->reference, msr, value)) {
        require(t, pmu_vendor_intel.check_write(&t->pmu, msr, value) ==
                       PMU_ACCESS_OK);
        pmu_write(&t->pmu, msr, value);
    } else {
        require(t, pmu_vendor_intel.check_write(&t->pmu, msr, value) ==
                       PMU_ACCESS_FAULT);
        t->faults++;
    }
}

static void run_instructions(Trial *t, PMUContext ring, unsigned count)
{
    PMUCounts batch = { 0 }, distances;

    pmu_distances(&t->pmu, ring, &distances);
    while (count--) {
        bool pmi = false, reached = false;

        for (VPMUQuantity q = 0; q < VPMU_QUANTITY_COUNT; q++) {
            for (unsigned n = below(t, q == VPMU_CYCLES ? 4 : 2); n; n--) {
                pmi |= reference_count(&t->reference, q, ring == PMU_RING_USER);
                reached |= ++batch.of[q] >= distances.of[q];
            }
        }
        require(t, reached == pmi);
        if (reached || !count) {
            pmu_retire(&t->pmu, ring, &batch);
            require(t, t->pmu.pmi_due == pmi);
            t->pmu.pmi_due = false;
            t->pmis += pmi;
            batch = (PMUCounts){ 0 };
            pmu_distances(&t->pmu, ring, &distances);
        }
    }
}

static void compare_registers(Trial *t)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        for (uint32_t n = 0; n < ranges[i].count; n++) {
            uint32_t msr = ranges[i].msr + n;
            uint64_t value;
            bool exists = reference_rdmsr(&t->reference, msr, &value);

            require(t, pmu_vendor_intel.check_read(&t->pmu, msr) ==
                           (exists ? PMU_ACCESS_OK : PMU_ACCESS_FAULT));
            require(t, !exists || pmu_vendor_intel.read(&t->pmu, msr) == value);
        }
    }
}

/* What migration leaves behind has to be worked out again. */
static void migrate(Trial *t)
{
    memset(t->pmu.source, 0, sizeof(t->pmu.source));
    memset(t->pmu.counting, 0, sizeof(t->pmu.counting));
    t->pmu.interrupting = 0;
    require(t, pmu_restore(&t->pmu));
}

Test(property, the_core_agrees_with_the_reference)
{
    Trial t = { 0 };

    for (t.seed = 0; t.seed < SEEDS; t.seed++) {
        g_autoptr(GRand) random = t.random = g_rand_new_with_seed(t.seed);
        unsigned counters = 2 + below(&t, 7), width = 32 + below(&t, 17);

        pmu_init(&t.pmu, &pmu_profile_skylake, counters, width);
        t.reference = reference_new(counters, width);
        for (int step = 0; step < STEPS; step++) {
            if (below(&t, 4)) {
                write_something(&t);
            } else if (below(&t, 10)) {
                run_instructions(&t, below(&t, 2), 1 + below(&t, 200));
            } else {
                migrate(&t);
            }
            compare_registers(&t);
        }
    }
    cr_assert_gt(t.pmis, 10 * SEEDS, "only %u PMIs were tried", t.pmis);
    cr_assert_gt(t.faults, 10 * SEEDS, "only %u faults were tried", t.faults);
}
