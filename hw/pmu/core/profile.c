/*
 * Event profiles: which event codes count, and what
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/profile.h"

#include <cpuid.h>
#include <stdbool.h>

#define FAMILY_ZEN 0x17

const PMUProfile *pmu_profile_of(uint32_t vendor, uint32_t signature)
{
    uint32_t family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);

    if (vendor == signature_AMD_ecx) {
        return family >= FAMILY_ZEN ? &pmu_profile_zen : &pmu_profile_k8;
    }
    return vendor == signature_INTEL_ecx ? &pmu_profile_skylake : NULL;
}

const PMUProfile *pmu_profile_of_host(void)
{
    uint32_t vendor, signature, eax, ebx, ecx, edx;

    __cpuid(0, eax, ebx, vendor, edx);
    __cpuid(1, signature, ebx, ecx, edx);
    return pmu_profile_of(vendor, signature);
}

const PMUEvent *pmu_profile_find(const PMUProfile *profile, uint64_t code)
{
    for (size_t i = 0; i < profile->event_count; i++) {
        if (profile->events[i].code == code) {
            return &profile->events[i];
        }
    }
    return NULL;
}

/*
 * These bits ask in how many cycles an event happened at least so often.  Here
 * it happens at most once in a cycle, and each time is an edge of its own.
 */
VPMUEventKind pmu_qualify(const PMUEvent *event, uint64_t select,
                          PMUSource *source)
{
    uint64_t cmask = select & SELECT_CMASK;
    bool invert = cmask && (select & SELECT_INVERT);
    bool edge = select & SELECT_EDGE;
    bool never, always;

    *source = (PMUSource){ 0 };
    if (!event) {
        return VPMU_EVENT_ABSENT;
    }
    never = !event->sum || cmask > SELECT_CMASK_ONE;
    always = !never && event->sum == Q(CYCLES);

    if (edge && (always || (invert && !never))) {
        /*
         * That would count halts, or runs of cycles, and nothing tallies them.
         */
        return VPMU_EVENT_ABSENT;
    }
    if (invert ? always || edge : never) {
        return VPMU_EVENT_ZERO;
    }
    if (!invert) {
        source->add = event->sum;
        return event->kind;
    }
    if (!never &&
        ((event->sum & ~Q_EXACT) || (event->sum & (event->sum - 1)))) {
        /* Several of those can fall in one cycle. */
        return VPMU_EVENT_ABSENT;
    }
    *source = (PMUSource){ Q(CYCLES), never ? 0 : event->sum };
    return VPMU_EVENT_MODELLED;
}
