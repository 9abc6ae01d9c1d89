/*
 * Event profiles: which event codes count, and what
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_PROFILE_H
#define HW_PMU_CORE_PROFILE_H

#include <stddef.h>
#include <stdint.h>

#include "hw/pmu/quantities.h"

/* The event select register, as far as Intel and AMD agree on it. */
#define SELECT_EVENT     UINT64_C(0xf000000ff)
#define SELECT_UMASK     0x0000ff00u
#define SELECT_USER      (1u << 16)
#define SELECT_KERNEL    (1u << 17)
#define SELECT_EDGE      (1u << 18)
#define SELECT_INTERRUPT (1u << 20)
#define SELECT_ENABLE    (1u << 22)
#define SELECT_INVERT    (1u << 23)
#define SELECT_CMASK_ONE (1u << 24)
#define SELECT_CMASK     0xff000000u

/* What whoever runs a guest on KVM's PMU is told. */
#define VPMU_BORROWED_NOTE \
    "under KVM the counts are the host's: neither exact nor repeatable"

typedef struct PMUEvent {
    uint64_t code; /* perf's raw encoding: the event and its unit mask */
    VPMUEventKind kind;
    const char *name; /* the vendor's, as perf writes it */
    PMUQuantities sum;
} PMUEvent;

/* What a counter counts: the sum of some quantities, less that of others. */
typedef struct PMUSource {
    PMUQuantities add;
    PMUQuantities subtract;
} PMUSource;

typedef struct PMUProfile {
    const char *name;
    const struct PMUVendor *vendor;
    const PMUEvent *events;
    size_t event_count;
    uint8_t counters; /* by default */
} PMUProfile;

extern const PMUProfile pmu_profile_skylake;
extern const PMUProfile pmu_profile_zen; /* AMD from family 17h on */
extern const PMUProfile pmu_profile_k8;  /* AMD before that */

/*
 * As Linux chooses its event codes, from CPUID: ECX of leaf 0, and EAX of leaf
 * 1.  Returns NULL for any other vendor.
 */
const PMUProfile *pmu_profile_of(uint32_t vendor, uint32_t signature);
const PMUProfile *pmu_profile_of_host(void);

/* Returns NULL if the event is absent. */
const PMUEvent *pmu_profile_find(const PMUProfile *profile, uint64_t code);

/* Apply the edge, invert and counter mask bits of @select to an event. */
VPMUEventKind pmu_qualify(const PMUEvent *event, uint64_t select,
                          PMUSource *source);

#endif
