/*
 * Event profiles: which event codes count, and what
 *
 * Every event here is exact.  Any other code is absent: it counts nothing, is
 * hidden from CPUID if it is architectural, and is reported when programmed.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/profile.h"

#include <glib.h>

static const PMUEvent skylake_events[] = {
    { 0x003c, VPMU_CYCLES },       /* CPU_CLK_UNHALTED.THREAD_P */
    { 0x013c, VPMU_CYCLES },       /* CPU_CLK_UNHALTED.REF_XCLK */
    { 0x00c0, VPMU_INSTRUCTIONS }, /* INST_RETIRED.ANY_P */
    { 0x01c0, VPMU_INSTRUCTIONS }, /* INST_RETIRED.PREC_DIST */
    { 0x00c4, VPMU_BRANCHES },     /* BR_INST_RETIRED.ALL_BRANCHES */
    { 0x01c4, VPMU_CONDITIONAL },  /* BR_INST_RETIRED.CONDITIONAL */
    { 0x02c4, VPMU_NEAR_CALLS },   /* BR_INST_RETIRED.NEAR_CALL */
    { 0x04c4, VPMU_BRANCHES },     /* BR_INST_RETIRED.ALL_BRANCHES_PEBS */
    { 0x08c4, VPMU_NEAR_RETURNS }, /* BR_INST_RETIRED.NEAR_RETURN */
    { 0x10c4, VPMU_NOT_TAKEN },    /* BR_INST_RETIRED.NOT_TAKEN */
    { 0x20c4, VPMU_NEAR_TAKEN },   /* BR_INST_RETIRED.NEAR_TAKEN */
    { 0x40c4, VPMU_FAR_BRANCHES }, /* BR_INST_RETIRED.FAR_BRANCH */
    { 0x81d0, VPMU_LOADS },        /* MEM_INST_RETIRED.ALL_LOADS */
    { 0x82d0, VPMU_STORES },       /* MEM_INST_RETIRED.ALL_STORES */
};

const PMUProfile pmu_profile_skylake = {
    .name = "skylake",
    .events = skylake_events,
    .event_count = G_N_ELEMENTS(skylake_events),
};

const PMUEvent *pmu_profile_find(const PMUProfile *profile, uint32_t code)
{
    for (size_t i = 0; i < profile->event_count; i++) {
        if (profile->events[i].code == code) {
            return &profile->events[i];
        }
    }
    return NULL;
}
