/*
 * AMD's registers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/amd.h"
#include "tests/unit/pmu-reference.h"

#include <criterion/criterion.h>

#define LEGACY_CTR0 0xc0010004
#define CTL(n)      (0xc0010200 + 2 * (n))
#define CTR(n)      (CTL(n) + 1)
#define STATUS      0xc0000300
#define CONTROL     0xc0000301
#define CLEAR       0xc0000302

#define INSTRUCTIONS (EVTSEL_EN | EVTSEL_USR | 0xc0)

static const PMUVendor *const amd = &pmu_vendor_amd_v2;
static PMU pmu;

static void power_on(void)
{
    pmu_init(&pmu, &pmu_profile_zen, 6, 48);
}

TestSuite(amd, .init = power_on);

static void retire(PMUContext context, uint64_t instructions)
{
    pmu_retire(&pmu, context,
               &(PMUCounts){ { [VPMU_INSTRUCTIONS] = instructions } });
}

Test(amd, legacy_registers_are_the_first_four)
{
    pmu_write(&pmu, LEGACY_CTR0 + 3, UINT64_MAX);
    cr_assert_eq(amd->read(&pmu, CTR(3)), BIT(48) - 1);
    cr_assert_eq(amd->rdpmc_slot(&pmu, 5), 5);
    cr_assert_eq(amd->rdpmc_slot(&pmu, 6), -1);
    cr_assert_eq(amd->check_read(&pmu, CTL(6)), PMU_ACCESS_FAULT);
    cr_assert_eq(amd->check_write(&pmu, STATUS, 0), PMU_ACCESS_FAULT);
    cr_assert_eq(amd->check_read(&pmu, PMC0), PMU_ACCESS_FOREIGN);
}

Test(amd, k8_has_only_those)
{
    PMUCpuid regs = { 0 };

    pmu_init(&pmu, &pmu_profile_k8, 4, 48);
    pmu_vendor_amd.cpuid(&pmu, 0x80000001, &regs);
    cr_assert_eq(regs.ecx, 0);
    cr_assert_eq(pmu_vendor_amd.check_read(&pmu, LEGACY_CTR0), PMU_ACCESS_OK);
    cr_assert_eq(pmu_vendor_amd.check_read(&pmu, CTL(0)), PMU_ACCESS_FAULT);
    cr_assert_eq(pmu_vendor_amd.check_read(&pmu, CONTROL), PMU_ACCESS_FAULT);
}

Test(amd, overflow_and_global_control)
{
    pmu_write(&pmu, CTL(5), INSTRUCTIONS | EVTSEL_INT);
    pmu_write(&pmu, CTR(5), -10);
    retire(PMU_RING_USER, 12);
    cr_assert(pmu.pmi_due);
    cr_assert_eq(amd->read(&pmu, STATUS), BIT(5));

    /* Linux acknowledges with all ones. */
    cr_assert_eq(amd->check_write(&pmu, CLEAR, UINT64_MAX), PMU_ACCESS_OK);
    pmu_write(&pmu, CLEAR, UINT64_MAX);
    cr_assert_eq(amd->read(&pmu, STATUS), 0);

    pmu_write(&pmu, CONTROL, ~BIT(5));
    retire(PMU_RING_USER, 100);
    cr_assert_eq(amd->read(&pmu, CTR(5)), 2);
    cr_assert_eq(amd->read(&pmu, CONTROL), BIT(5) - 1);
}

Test(amd, guest_only_and_host_only)
{
    const uint64_t expected[] = { 11, 10, 1, 11 };

    for (uint64_t bits = 0; bits < 4; bits++) {
        pmu_write(&pmu, CTL(bits), INSTRUCTIONS | bits << 40);
    }
    retire(PMU_RING_USER, 1);
    retire(PMU_RING_USER + PMU_NESTED, 10);
    retire(PMU_RING_KERNEL + PMU_NESTED, 100);
    for (int i = 0; i < 4; i++) {
        cr_assert_eq(amd->read(&pmu, CTR(i)), expected[i]);
    }
}

Test(amd, the_event_number_has_twelve_bits)
{
    pmu_write(&pmu, CTL(0), INSTRUCTIONS | BIT(32));
    retire(PMU_RING_USER, 1);
    cr_assert_eq(amd->read(&pmu, CTR(0)), 0);
    cr_assert_eq(pmu.truth.absent[0], 0x1000000c0);
}

Test(amd, a_sum_never_passes_its_overflow_unasked)
{
    PMUCounts distances;

    pmu_write(&pmu, CTL(0), EVTSEL_EN | EVTSEL_USR | EVTSEL_INT | 0x40);
    pmu_write(&pmu, CTR(0), -11);
    pmu_distances(&pmu, PMU_RING_USER, &distances);
    cr_assert_lt(distances.of[VPMU_LOADS] - 1 + distances.of[VPMU_STORES] - 1,
                 11);
    cr_assert_eq(distances.of[VPMU_CYCLES], UINT64_MAX);
}
