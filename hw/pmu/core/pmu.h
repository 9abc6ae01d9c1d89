/*
 * One vCPU's counters and ground truth, whatever the vendor
 *
 * Nothing here is told of single instructions.  The accelerator hands over
 * what was retired in batches, and asks how large the next batch may grow
 * before a counter has to interrupt.  It must hand over everything before a
 * register is read or written.
 *
 * A PMU belongs to its vCPU's thread; there is no locking.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_PMU_H
#define HW_PMU_CORE_PMU_H

#include <stdbool.h>
#include <stdint.h>

#include "hw/pmu/core/profile.h"

#define PMU_MIN_COUNTERS   2
#define PMU_MAX_COUNTERS   8
#define PMU_FIXED_COUNTERS 3
#define PMU_MIN_WIDTH      32
#define PMU_MAX_WIDTH      48

/* Counters are numbered by slot: the general ones, then the fixed ones. */
#define PMU_SLOT_FIXED PMU_MAX_COUNTERS
#define PMU_SLOTS      (PMU_MAX_COUNTERS + PMU_FIXED_COUNTERS)

/* A guest could program millions of different absent events. */
#define PMU_MAX_ABSENT 64

typedef enum PMURing {
    PMU_RING_USER,
    PMU_RING_KERNEL,
    PMU_RING_COUNT,
} PMURing;

typedef struct PMUCounts {
    uint64_t of[VPMU_QUANTITY_COUNT];
} PMUCounts;

typedef struct PMUTruth {
    PMUCounts tally[PMU_RING_COUNT];
    PMUCounts counted;
    uint64_t pmis;
    uint64_t msr_writes;
    uint32_t absent[PMU_MAX_ABSENT];
    uint32_t absent_count;
} PMUTruth;

typedef struct PMU {
    const PMUProfile *profile;
    uint8_t counters;
    uint8_t width;

    /* The registers.  Masks of counters have one bit per slot. */
    uint64_t value[PMU_SLOTS];
    uint32_t select[PMU_MAX_COUNTERS];
    uint16_t fixed_control;
    uint16_t enabled;
    uint16_t overflowed;
    uint64_t indicators; /* the status bits that belong to no counter */

    /* What the vendor's code decoded from them. */
    uint8_t quantity[PMU_SLOTS];
    uint16_t counting[PMU_RING_COUNT];
    uint16_t interrupting;

    bool pmi_due;
    PMUTruth truth;
} PMU;

static inline uint64_t pmu_value_mask(const PMU *pmu)
{
    return (UINT64_C(1) << pmu->width) - 1;
}

/* The slots that have a counter. */
static inline uint16_t pmu_present(const PMU *pmu)
{
    return ((1 << pmu->counters) - 1) | ((1 << PMU_FIXED_COUNTERS) - 1)
                                            << PMU_SLOT_FIXED;
}

/* The state at power-on. */
void pmu_init(PMU *pmu, const PMUProfile *profile, uint8_t counters,
              uint8_t width);

/* Count a batch retired in @ring.  Sets pmi_due if that calls for a PMI. */
void pmu_retire(PMU *pmu, PMURing ring, const PMUCounts *batch);

/*
 * For each quantity, the size of the smallest batch in @ring that calls for a
 * PMI: at least 1, and UINT64_MAX if none does.
 */
void pmu_distances(const PMU *pmu, PMURing ring, PMUCounts *distances);

/* Say what the counter in @slot counts, once it is enabled globally too. */
void pmu_program(PMU *pmu, unsigned slot, VPMUQuantity quantity, bool user,
                 bool kernel, bool interrupt);

void pmu_note_absent(PMUTruth *truth, uint32_t code);

/* Returns false if @selector, a VPMU_TRUTH(), names nothing. */
bool pmu_read_truth(const PMUTruth *truth, uint32_t selector, uint64_t *value);

#endif
