/*
 * What the property test leaves out: CPUID, RDPMC, the ground truth, bad state
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/intel.h"
#include "tests/unit/pmu-reference.h"

#include <criterion/criterion.h>

#define COUNT_IN_USER (EVTSEL_EN | EVTSEL_USR)

static PMU pmu;

static void power_on(void)
{
    pmu_init(&pmu, &pmu_profile_skylake, 8, 48);
}

TestSuite(pmu, .init = power_on);

static uint64_t truth(VPMUTruthGroup group, unsigned index)
{
    uint64_t value;

    cr_assert(pmu_read_truth(&pmu.truth, VPMU_TRUTH(group, index), &value));
    return value;
}

Test(pmu, cpuid_offers_every_architectural_event)
{
    PMUCpuid regs;

    pmu_vendor_intel.cpuid(&pmu, 0xa, &regs);
    cr_assert_eq(regs.eax, 0x07300804);
    cr_assert_eq(regs.ebx, 0);
    cr_assert_eq(regs.edx, 0x603);
}

Test(pmu, cpuid_adds_pdcm_and_no_more)
{
    PMUCpuid regs = { 1, 2, 3, 4 };

    pmu_vendor_intel.cpuid(&pmu, 7, &regs);
    pmu_vendor_intel.cpuid(&pmu, 1, &regs);
    cr_assert_arr_eq(&regs, (&(PMUCpuid){ 1, 2, 0x8003, 4 }), sizeof(regs));
}

Test(pmu, other_msrs_are_the_cpus)
{
    cr_assert_eq(pmu_vendor_intel.check_read(&pmu, PMC0 - 1),
                 PMU_ACCESS_FOREIGN);
    cr_assert_eq(pmu_vendor_intel.check_write(&pmu, GLOBAL_INUSE + 1, 0),
                 PMU_ACCESS_FOREIGN);
}

Test(pmu, rdpmc_finds_only_counters)
{
    pmu_init(&pmu, &pmu_profile_skylake, 4, 48);
    pmu_write(&pmu, PMC0 + 3, 11);
    pmu_write(&pmu, FIXED_CTR0 + 2, 22);
    cr_assert_eq(pmu.value[pmu_vendor_intel.rdpmc_slot(&pmu, 3)], 11);
    cr_assert_eq(pmu.value[pmu_vendor_intel.rdpmc_slot(&pmu, BIT(30) | 2)], 22);
    cr_assert_eq(pmu_vendor_intel.rdpmc_slot(&pmu, 4), -1);
    cr_assert_eq(pmu_vendor_intel.rdpmc_slot(&pmu, BIT(30) | 3), -1);
    cr_assert_eq(pmu_vendor_intel.rdpmc_slot(&pmu, BIT(31)), -1);
}

Test(pmu, the_tally_runs_whatever_is_programmed)
{
    const PMUCounts batch = { { [VPMU_LOADS] = 5 } };
    uint64_t value;

    pmu_retire(&pmu, PMU_RING_USER, &batch);
    pmu_write(&pmu, PERFEVTSEL0, COUNT_IN_USER | 0x81d0);
    pmu_write(&pmu, PERFEVTSEL0 + 1, COUNT_IN_USER | 0x81d0);
    pmu_retire(&pmu, PMU_RING_USER, &batch);
    pmu_retire(&pmu, PMU_RING_KERNEL, &batch);

    cr_assert_eq(truth(VPMU_TRUTH_USER, VPMU_LOADS), 10);
    cr_assert_eq(truth(VPMU_TRUTH_KERNEL, VPMU_LOADS), 5);
    cr_assert_eq(truth(VPMU_TRUTH_COUNTED, VPMU_LOADS), 2 * 5);
    cr_assert_eq(truth(VPMU_TRUTH_MSR_WRITES, 0), 2);
    cr_assert(!pmu_read_truth(
        &pmu.truth, VPMU_TRUTH(VPMU_TRUTH_USER, VPMU_QUANTITY_COUNT), &value));
    cr_assert(
        !pmu_read_truth(&pmu.truth, VPMU_TRUTH(VPMU_TRUTH_PMIS, 1), &value));
}

Test(pmu, absent_events_are_noted_once_enabled)
{
    pmu_write(&pmu, PERFEVTSEL0, 0x12ab);
    pmu_write(&pmu, PERFEVTSEL0, COUNT_IN_USER | 0x00c0);
    cr_assert_eq(pmu.truth.absent_count, 0);

    pmu_write(&pmu, PERFEVTSEL0, COUNT_IN_USER | 0x12ab);
    pmu_write(&pmu, PERFEVTSEL0 + 1, COUNT_IN_USER | 0x12ab);
    cr_assert_eq(pmu.truth.absent_count, 1);
    cr_assert_eq(pmu.truth.absent[0], 0x12ab);

    for (unsigned code = 0; code <= 0xffff; code++) {
        pmu_write(&pmu, PERFEVTSEL0, COUNT_IN_USER | code);
    }
    cr_assert_eq(pmu.truth.absent_count, PMU_MAX_ABSENT);
}

Test(pmu, a_model_waits_for_its_first_event)
{
    pmu_write(&pmu, PERFEVTSEL0, 0x00c5);
    pmu_write(&pmu, PERFEVTSEL0 + 1, COUNT_IN_USER | 0x00c4);
    cr_assert_eq(pmu.models, 0);
    pmu_write(&pmu, PERFEVTSEL0, COUNT_IN_USER | 0x00c5);
    pmu_write(&pmu, PERFEVTSEL0, 0);
    cr_assert_eq(pmu.models, PMU_MODEL_PREDICTOR);
}

Test(pmu, offcore_registers_pick_requests_and_answers)
{
    const uint64_t any_snoop = BIT(38) - BIT(30), llc = 7 << 18;
    const struct {
        uint64_t offcore;
        VPMUEventKind kind;
        PMUQuantities sum;
    } cases[] = {
        { BIT(2) | BIT(16), VPMU_EVENT_MODELLED,
          Q(CODE_FROM_LLC) | Q(CODE_FROM_MEMORY) },
        { BIT(1) | BIT(26) | any_snoop, VPMU_EVENT_MODELLED,
          Q(STORES_FROM_MEMORY) },
        { BIT(0) | llc | BIT(36), VPMU_EVENT_MODELLED, Q(LOADS_FROM_PEER) },
        { BIT(0) | BIT(27) | any_snoop, VPMU_EVENT_ZERO, 0 },
        { BIT(0) | BIT(18) | any_snoop, VPMU_EVENT_ABSENT, 0 },
    };

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        PMUSource source;

        cr_assert_eq(
            pmu_vendor_intel.look_up(&pmu, 0x01bb, cases[i].offcore, &source),
            cases[i].kind, "case %zu", i);
        cr_assert_eq(source.add, cases[i].sum, "case %zu", i);
    }
}

Test(pmu, a_pmi_freezes_until_it_is_acknowledged)
{
    const PMUCounts batch = { { [VPMU_INSTRUCTIONS] = 5 } };

    pmu_write(&pmu, PERFEVTSEL0, COUNT_IN_USER | 0x00c0);
    pmu_write(&pmu, 0x1d9, BIT(0) | BIT(11) | BIT(12));
    pmu_vendor_intel.freeze(&pmu);
    cr_assert_eq(pmu_vendor_intel.read(&pmu, GLOBAL_STATUS), BIT(58) | BIT(59));
    for (int round = 0; round < 2; round++) {
        pmu_retire(&pmu, PMU_RING_USER, &batch);
        lbr_branch(&pmu.lbr, LBR_JUMP, false, 10 + round, 20, 0);
        pmu_write(&pmu, GLOBAL_STATUS_RESET, BIT(58) | BIT(59));
    }
    cr_assert_eq(pmu_vendor_intel.read(&pmu, PMC0), 5);
    cr_assert_eq(pmu_vendor_intel.read(&pmu, 0x1c9), 1);
    cr_assert_eq(pmu_vendor_intel.read(&pmu, 0x681), 11);
    cr_assert_eq(pmu_vendor_intel.check_write(&pmu, 0x40, 0), PMU_ACCESS_FAULT);
}

Test(pmu, a_state_that_no_guest_could_leave_is_refused)
{
    PMU damaged[5];

    pmu_init(&pmu, &pmu_profile_skylake, 4, 40);
    for (int i = 0; i < 5; i++) {
        damaged[i] = pmu;
    }
    damaged[0].enabled = 1 << 4;
    damaged[1].value[0] = BIT(40);
    damaged[2].fixed_control = 1 << 12;
    damaged[3].indicators = 1;
    damaged[4].truth.absent_count = PMU_MAX_ABSENT + 1;
    for (int i = 0; i < 5; i++) {
        cr_assert(!pmu_restore(&damaged[i]), "number %d passed", i);
    }
}
