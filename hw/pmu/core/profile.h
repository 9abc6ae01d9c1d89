/*
 * Event profiles: which event codes count, and what
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_PROFILE_H
#define HW_PMU_CORE_PROFILE_H

#include <stddef.h>
#include <stdint.h>

#include "hw/pmu/guest-abi.h"

typedef struct PMUEvent {
    uint32_t code; /* perf's raw encoding: umask << 8 | event */
    VPMUQuantity quantity;
} PMUEvent;

typedef struct PMUProfile {
    const char *name;
    const PMUEvent *events;
    size_t event_count;
} PMUProfile;

extern const PMUProfile pmu_profile_skylake;

/* Returns NULL if the event is absent. */
const PMUEvent *pmu_profile_find(const PMUProfile *profile, uint32_t code);

#endif
