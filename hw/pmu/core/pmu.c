/*
 * One vCPU's counters and ground truth, whatever the vendor
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/pmu.h"

#include <glib.h>
#include <string.h>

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

void pmu_write(PMU *pmu, uint32_t msr, uint64_t value)
{
    pmu->truth.msr_writes++;
    pmu->pmi_due |= pmu_faults_write(&pmu->faults);
    pmu->profile->vendor->write(pmu, msr, value);
}

bool pmu_restore(PMU *pmu)
{
    for (unsigned slot = 0; slot < PMU_SLOTS; slot++) {
        if (pmu->value[slot] & ~pmu_value_mask(pmu)) {
            return false;
        }
    }
    return !((pmu->enabled | pmu->overflowed) & ~pmu_present(pmu)) &&
           !(pmu->models & ~PMU_MODEL_ALL) && pmu->lbr.top < LBR_ENTRIES &&
           pmu->truth.absent_count <= PMU_MAX_ABSENT &&
           pmu_faults_are_sound(&pmu->faults) &&
           pmu->profile->vendor->decode(pmu);
}

static uint64_t distance_to_overflow(const PMU *pmu, unsigned slot)
{
    return pmu_value_mask(pmu) - pmu->value[slot] + 1;
}

static unsigned running_slots(const PMU *pmu, PMUContext context)
{
    return pmu->frozen ? 0 : pmu->counting[context] & pmu->enabled;
}

static uint64_t take_share(PMU *pmu, PMUSource source, const PMUCounts *batch)
{
    uint64_t count = 0;

    if (source.subtract) {
        return batch->of[pmu_quantities_pop(&source.add)] -
               batch->of[pmu_quantities_pop(&source.subtract)];
    }
    while (source.add) {
        VPMUQuantity quantity = pmu_quantities_pop(&source.add);

        pmu->truth.counted.of[quantity] += batch->of[quantity];
        count += batch->of[quantity];
    }
    return count;
}

void pmu_retire(PMU *pmu, PMUContext context, const PMUCounts *restrict batch)
{
    uint16_t wrapped = 0;

    for (int i = 0; i < VPMU_QUANTITY_COUNT; i++) {
        pmu->truth.tally[context % PMU_NESTED].of[i] += batch->of[i];
    }

    for (unsigned slots = running_slots(pmu, context); slots;
         slots &= slots - 1) {
        unsigned slot = __builtin_ctz(slots);
        uint64_t count = take_share(pmu, pmu->source[slot], batch);

        wrapped |= (count >= distance_to_overflow(pmu, slot)) << slot;
        pmu->value[slot] = (pmu->value[slot] + count) & pmu_value_mask(pmu);
    }
    pmu->overflowed |= wrapped;
    pmu->pmi_due |= !!(wrapped & pmu->interrupting);
    pmu->pmi_due |= pmu_faults_elapse(&pmu->faults, batch->of[VPMU_CYCLES]);
}

void pmu_distances(const PMU *pmu, PMUContext context, PMUCounts *distances)
{
    memset(distances, 0xff, sizeof(*distances));
    if (pmu->faults.countdown) {
        distances->of[VPMU_CYCLES] = pmu->faults.countdown;
    }
    for (unsigned slots = running_slots(pmu, context) & pmu->interrupting;
         slots; slots &= slots - 1) {
        unsigned slot = __builtin_ctz(slots);
        PMUQuantities sum = pmu->source[slot].add;
        uint64_t share = distance_to_overflow(pmu, slot);

        /* A sum cannot get there while each part is short of its share. */
        if (sum & (sum - 1)) {
            share = MAX(share / __builtin_popcountll(sum), 1);
        }
        while (sum) {
            uint64_t *distance = &distances->of[pmu_quantities_pop(&sum)];

            *distance = MIN(*distance, share);
        }
    }
}

static void set_slot(uint16_t *mask, unsigned slot, bool on)
{
    *mask = (*mask & ~(1 << slot)) | on << slot;
}

void pmu_program(PMU *pmu, unsigned slot, PMUSource source, unsigned contexts,
                 bool interrupt)
{
    pmu->source[slot] = source;
    for (int i = 0; i < PMU_CONTEXT_COUNT; i++) {
        set_slot(&pmu->counting[i], slot, source.add && contexts >> i & 1);
    }
    set_slot(&pmu->interrupting, slot, interrupt);
    pmu->models |= (source.add & Q_MEMORY ? PMU_MODEL_MEMORY : 0) |
                   (source.add & Q_MISSED ? PMU_MODEL_PREDICTOR : 0);
}

void pmu_decode_select(PMU *pmu, unsigned slot, uint64_t extra,
                       unsigned contexts)
{
    uint64_t select = pmu->select[slot];
    PMUSource source = { 0 };

    contexts &= (select & SELECT_USER ? PMU_IN_USER : 0) |
                (select & SELECT_KERNEL ? PMU_IN_KERNEL : 0);
    if ((select & SELECT_ENABLE) && contexts &&
        pmu->profile->vendor->look_up(pmu, select, extra, &source) ==
            VPMU_EVENT_ABSENT) {
        pmu_note_absent(&pmu->truth,
                        select & (SELECT_EVENT | SELECT_UMASK | SELECT_EDGE |
                                  SELECT_INVERT | SELECT_CMASK));
    }
    pmu_program(pmu, slot, source, contexts, select & SELECT_INTERRUPT);
}

void pmu_note_absent(PMUTruth *truth, uint64_t code)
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
