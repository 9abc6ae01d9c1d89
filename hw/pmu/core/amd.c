/*
 * AMD's core performance counters
 *
 * As Linux's driver and KVM's model use them.  Unlike Intel's, these registers
 * drop the bits that they lack instead of faulting, and a PMI leaves the APIC's
 * entry unmasked.  Left out: IBS, branch records and merged counter pairs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/amd.h"

#include <glib.h>

#define CPUID_FEATURES          0x80000001
#define CPUID_FEATURES_ECX_CORE (1u << 23)
#define CPUID_PERFMON_EAX_V2    1

#define SELECT_GUEST_ONLY (UINT64_C(1) << 40)
#define SELECT_HOST_ONLY  (UINT64_C(1) << 41)

#define SELECT_WRITABLE \
    (UINT32_MAX | SELECT_EVENT | SELECT_GUEST_ONLY | SELECT_HOST_ONLY)

typedef enum Register {
    /* In the order of their numbers from AMD_MSR_GLOBAL: */
    REG_STATUS,
    REG_CONTROL,
    REG_STATUS_CLEAR,
    REG_STATUS_SET,
    REG_SELECT,
    REG_COUNTER,
    REG_MISSING, /* from this PMU, though others have it */
    REG_NONE,
} Register;

static bool is_v2(const PMU *pmu)
{
    return pmu->profile->vendor == &pmu_vendor_amd_v2;
}

static void amd_cpuid(const PMU *pmu, uint32_t leaf, PMUCpuid *regs)
{
    if (is_v2(pmu) && leaf == CPUID_FEATURES) {
        regs->ecx |= CPUID_FEATURES_ECX_CORE;
    } else if (is_v2(pmu) && leaf == AMD_CPUID_PERFMON) {
        *regs = (PMUCpuid){ .eax = CPUID_PERFMON_EAX_V2, .ebx = pmu->counters };
    }
}

static Register find_register(const PMU *pmu, uint32_t msr, unsigned *slot)
{
    bool legacy = msr - AMD_MSR_LEGACY_SELECT < 2 * AMD_LEGACY_COUNTERS;
    Register reg;

    *slot = 0;
    if (legacy) {
        *slot = msr % AMD_LEGACY_COUNTERS;
        reg = msr < AMD_MSR_LEGACY_COUNTER ? REG_SELECT : REG_COUNTER;
    } else if (msr - AMD_MSR_CORE < 2 * PMU_MAX_COUNTERS) {
        *slot = (msr - AMD_MSR_CORE) / 2;
        reg = msr % 2 ? REG_COUNTER : REG_SELECT;
    } else if (msr - AMD_MSR_GLOBAL <= REG_STATUS_SET) {
        reg = msr - AMD_MSR_GLOBAL;
    } else {
        return REG_NONE;
    }
    return (legacy || is_v2(pmu)) && *slot < pmu->counters ? reg : REG_MISSING;
}

static PMUAccess amd_check_read(const PMU *pmu, uint32_t msr)
{
    unsigned slot;

    switch (find_register(pmu, msr, &slot)) {
    case REG_NONE:
        return PMU_ACCESS_FOREIGN;
    case REG_MISSING:
        return PMU_ACCESS_FAULT;
    default:
        return PMU_ACCESS_OK;
    }
}

static PMUAccess amd_check_write(const PMU *pmu, uint32_t msr, uint64_t value)
{
    return msr == AMD_MSR_GLOBAL + REG_STATUS ? PMU_ACCESS_FAULT :
                                                amd_check_read(pmu, msr);
}

static uint64_t amd_read(const PMU *pmu, uint32_t msr)
{
    unsigned slot;

    switch (find_register(pmu, msr, &slot)) {
    case REG_STATUS:
        return pmu->overflowed;
    case REG_CONTROL:
        return pmu->enabled;
    case REG_SELECT:
        return pmu->select[slot];
    case REG_COUNTER:
        return pmu->value[slot];
    default:
        return 0;
    }
}

static VPMUEventKind amd_look_up(const PMU *pmu, uint64_t select,
                                 uint64_t extra, PMUSource *source)
{
    select |= extra << 32;
    return pmu_qualify(
        pmu_profile_find(pmu->profile, select & (SELECT_EVENT | SELECT_UMASK)),
        select, source);
}

static void decode_select(PMU *pmu, unsigned slot)
{
    bool in_guest = pmu->select[slot] & SELECT_GUEST_ONLY;
    bool in_host = pmu->select[slot] & SELECT_HOST_ONLY;

    pmu_decode_select(pmu, slot, 0,
                      (in_host || !in_guest ? PMU_IN_HOST : 0) |
                          (in_guest || !in_host ? PMU_IN_GUEST : 0));
}

static void amd_write(PMU *pmu, uint32_t msr, uint64_t value)
{
    unsigned slot;

    switch (find_register(pmu, msr, &slot)) {
    case REG_CONTROL:
        pmu->enabled = value & pmu_present(pmu);
        break;
    case REG_STATUS_CLEAR:
        pmu->overflowed &= ~value;
        break;
    case REG_STATUS_SET:
        pmu->overflowed |= value & pmu_present(pmu);
        break;
    case REG_SELECT:
        pmu->select[slot] = value & SELECT_WRITABLE;
        decode_select(pmu, slot);
        break;
    case REG_COUNTER:
        pmu->value[slot] = value & pmu_value_mask(pmu);
        break;
    default:
        g_assert_not_reached();
    }
}

static int amd_rdpmc_slot(const PMU *pmu, uint32_t index)
{
    return index < pmu->counters ? (int)index : -1;
}

static bool amd_decode(PMU *pmu)
{
    for (unsigned slot = 0; slot < pmu->counters; slot++) {
        decode_select(pmu, slot);
    }
    return true;
}

/* A guest has no way to learn of another width, or of fewer legacy counters. */
#define AMD_VENDOR(min, max)                                                \
    {                                                                       \
        .min_counters = (min), .max_counters = (max),                       \
        .min_width = PMU_MAX_WIDTH, .cpuid = amd_cpuid,                     \
        .check_read = amd_check_read, .check_write = amd_check_write,       \
        .read = amd_read, .write = amd_write, .rdpmc_slot = amd_rdpmc_slot, \
        .look_up = amd_look_up, .decode = amd_decode,                       \
    }

const PMUVendor pmu_vendor_amd =
    AMD_VENDOR(AMD_LEGACY_COUNTERS, AMD_LEGACY_COUNTERS);
const PMUVendor pmu_vendor_amd_v2 =
    AMD_VENDOR(AMD_LEGACY_COUNTERS, PMU_MAX_COUNTERS);
