/*
 * Sets of the quantities that the device tallies
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_QUANTITIES_H
#define HW_PMU_QUANTITIES_H

#include <stdint.h>

#include "hw/pmu/guest-abi.h"

/* One bit for each VPMUQuantity. */
typedef uint64_t PMUQuantities;

#define Q(name)              (UINT64_C(1) << VPMU_##name)
#define Q_RANGE(first, last) ((Q(last) << 1) - Q(first))
#define Q_BOTH(a, b)         ((a) & (b))

#define Q_EXACT  Q_RANGE(INSTRUCTIONS, FAR_BRANCHES)
#define Q_MISSED Q_RANGE(MISSED_TAKEN, MISSED_RETURNS)
#define Q_MEMORY Q_RANGE(CODE_FROM_L2, STORE_WALKS)

/* Requests that left the first cache on their way, by who made them... */
#define Q_CODE       Q_RANGE(CODE_FROM_L2, CODE_FROM_MEMORY)
#define Q_LOADS      Q_RANGE(LOADS_FROM_L2, LOADS_FROM_MEMORY)
#define Q_STORES     Q_RANGE(STORES_FROM_L2, STORES_FROM_MEMORY)
#define Q_PREFETCHES Q_RANGE(PREFETCHES_FROM_LLC, PREFETCHES_FROM_MEMORY)
#define Q_DATA       (Q_LOADS | Q_STORES)
#define Q_DEMAND     (Q_CODE | Q_DATA)

/* ...and by how far they went. */
#define Q_L2_HITS   (Q(CODE_FROM_L2) | Q(LOADS_FROM_L2) | Q(STORES_FROM_L2))
#define Q_L2_MISSES ((Q_DEMAND | Q_PREFETCHES) & ~Q_L2_HITS)
#define Q_FROM_PEER (Q(LOADS_FROM_PEER) | Q(STORES_FROM_PEER))
#define Q_FROM_MEMORY                                                     \
    (Q(CODE_FROM_MEMORY) | Q(LOADS_FROM_MEMORY) | Q(STORES_FROM_MEMORY) | \
     Q(PREFETCHES_FROM_MEMORY))

#define Q_DATA_STLB_HITS (Q(LOAD_STLB_HITS) | Q(STORE_STLB_HITS))
#define Q_DATA_WALKS     (Q(LOAD_WALKS) | Q(STORE_WALKS))

/* Take the lowest out of a set that is not empty. */
static inline VPMUQuantity pmu_quantities_pop(PMUQuantities *set)
{
    VPMUQuantity lowest = (VPMUQuantity)__builtin_ctzll(*set);

    *set &= *set - 1;
    return lowest;
}

#endif
