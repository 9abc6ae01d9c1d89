/*
 * One vCPU's counters and ground truth, whatever the vendor
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/pmu.h"

#include <glib.h>

void pmu_init(PMU *pmu, const PMUProfile *profile, uint8_t counters,
              uint8_t width)
{
    *pmu = (PMU){
        .profile = profile,
        .counters = counters,
        .width = width,
        /* For drivers older than global control, which never write it. */
        .enabled = (1 << counters) - 1,
    };
}

static uint64_t distance_to_overflow(const PMU *pmu, unsigned slot)
{
    return pmu_value_mask(pmu) - pmu->value[slot] + 1;
}

void pmu_retire(PMU *pmu, PMURing ring, const PMUCounts *batch)
{
    for (int i = 0; i < VPMU_QUANTITY_COUNT; i++) {
        pmu->truth.tally[ring].of[i] += batch->of[i];
    }

    for (unsigned slots = pmu->counting[ring] & pmu->enabled; slots;
         slots &= slots - 1) {
        unsigned slot = __builtin_ctz(slots);
        uint64_t count = batch->of[pmu->quantity[slot]];

        if (count >= distance_to_overflow(pmu, slot)) {
            pmu->overflowed |= 1 << slot;
            pmu->pmi_due |= pmu->interrupting >> slot & 1;
        }
        pmu->value[slot] = (pmu->value[slot] + count) & pmu_value_mask(pmu);
        pmu->truth.counted.of[pmu->quantity[slot]] += count;
    }
}

void pmu_distances(const PMU *pmu, PMURing ring, PMUCounts *distances)
{
    unsigned slots = pmu->counting[ring] & pmu->enabled & pmu->interrupting;

    for (int i = 0; i < VPMU_QUANTITY_COUNT; i++) {
        distances->of[i] = UINT64_MAX;
    }
    for (; slots; slots &= slots - 1) {
        unsigned slot = __builtin_ctz(slots);
        uint64_t *distance = &distances->of[pmu->quantity[slot]];

        *distance = MIN(*distance, distance_to_overflow(pmu, slot));
    }
}

static void set_slot(uint16_t *mask, unsigned slot, bool on)
{
    *mask = (*mask & ~(1 << slot)) | on << slot;
}

void pmu_program(PMU *pmu, unsigned slot, VPMUQuantity quantity, bool user,
                 bool kernel, bool interrupt)
{
    pmu->quantity[slot] = quantity;
    set_slot(&pmu->counting[PMU_RING_USER], slot, user);
    set_slot(&pmu->counting[PMU_RING_KERNEL], slot, kernel);
    set_slot(&pmu->interrupting, slot, interrupt);
}

void pmu_note_absent(PMUTruth *truth, uint32_t code)
{
    for (uint32_t i = 0; i < truth->absent_count; i++) {
        if (truth->absent[i] == code) {
            return;
        }
    }
    if (truth->absent_count < PMU_MAX_ABSENT) {
        truth->absent[truth->absent_count++] = code;
    }
}

static bool read_quantity(const PMUCounts *counts, uint32_t index,
                          uint64_t *value)
{
    if (index >= VPMU_QUANTITY_COUNT) {
        return false;
    }
    *value = counts->of[index];
    return true;
}

bool pmu_read_truth(const PMUTruth *truth, uint32_t selector, uint64_t *value)
{
    uint32_t index = selector & ((1 << VPMU_TRUTH_GROUP_SHIFT) - 1);

    switch (selector >> VPMU_TRUTH_GROUP_SHIFT) {
    case VPMU_TRUTH_USER:
        return read_quantity(&truth->tally[PMU_RING_USER], index, value);
    case VPMU_TRUTH_KERNEL:
        return read_quantity(&truth->tally[PMU_RING_KERNEL], index, value);
    case VPMU_TRUTH_COUNTED:
        return read_quantity(&truth->counted, index, value);
    case VPMU_TRUTH_PMIS:
        *value = truth->pmis;
        return index == 0;
    case VPMU_TRUTH_MSR_WRITES:
        *value = truth->msr_writes;
        return index == 0;
    default:
        return false;
    }
}
