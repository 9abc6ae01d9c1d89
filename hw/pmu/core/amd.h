/*
 * AMD's core performance counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_AMD_H
#define HW_PMU_CORE_AMD_H

#include "hw/pmu/core/pmu.h"

#define AMD_CPUID_PERFMON 0x80000022

#define AMD_LEGACY_COUNTERS 4

#define AMD_MSR_LEGACY_SELECT  0xc0010000
#define AMD_MSR_LEGACY_COUNTER 0xc0010004
#define AMD_MSR_CORE           0xc0010200 /* a select and a counter, in turn */
#define AMD_MSR_GLOBAL         0xc0000300 /* the status, and then the control */

extern const PMUVendor pmu_vendor_amd;    /* the four legacy counters */
extern const PMUVendor pmu_vendor_amd_v2; /* and PerfCtrCore and PerfMonV2 */

#endif
