/*
 * Intel's architectural performance monitoring, version 4
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_INTEL_H
#define HW_PMU_CORE_INTEL_H

#include "hw/pmu/core/pmu.h"

extern const PMUVendor pmu_vendor_intel;

#endif
