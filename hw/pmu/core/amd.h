/*
 * AMD's core performance counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_AMD_H
#define HW_PMU_CORE_AMD_H

#include "hw/pmu/core/pmu.h"

#define AMD_CPUID_PERFMON 0x80000022

extern const PMUVendor pmu_vendor_amd;    /* the four legacy counters */
extern const PMUVendor pmu_vendor_amd_v2; /* and PerfCtrCore and PerfMonV2 */

#endif
