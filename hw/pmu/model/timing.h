/*
 * What a miss costs under detailed timing, in cycles
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_MODEL_TIMING_H
#define HW_PMU_MODEL_TIMING_H

#include "hw/pmu/quantities.h"

#define TIMING_MISPREDICTION 15
#define TIMING_L2            10
#define TIMING_LLC           40
#define TIMING_PEER          70
#define TIMING_MEMORY        200
#define TIMING_STLB          8
#define TIMING_WALK          30

#define TIMING_MAX_STALL (TIMING_MEMORY + TIMING_WALK)

/* For the misses of one access.  Nobody waits for a prefetch. */
static inline unsigned timing_stall(PMUQuantities misses)
{
    PMUQuantities demand = misses & Q_DEMAND;
    unsigned tlb = misses & (Q_DATA_WALKS | Q(CODE_WALKS)) ? TIMING_WALK :
                   misses & (Q_DATA_STLB_HITS | Q(CODE_STLB_HITS)) ?
                                                             TIMING_STLB :
                                                             0;

    return tlb + (demand & Q_FROM_MEMORY ? TIMING_MEMORY :
                  demand & Q_FROM_PEER   ? TIMING_PEER :
                  demand & Q_L2_MISSES   ? TIMING_LLC :
                  demand                 ? TIMING_L2 :
                                           0);
}

#endif
