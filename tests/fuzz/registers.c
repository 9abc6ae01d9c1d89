/*
 * Sequences of register accesses, on a PMU whose saved state may be damaged
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/pmu.h"
#include "tests/fuzz/fuzz.h"

static uint32_t take_msr(Bytes *in)
{
    static const uint32_t pages[] = { 0,          0x100,      0x300,
                                      0x400,      0x600,      0xd00,
                                      0xc0000300, 0xc0010000, 0xc0010200 };
    uint32_t page = PICK(in, pages);

    return page + take(in, 1);
}

static uint64_t take_value(Bytes *in, const PMU *pmu)
{
    const PMUProfile *profile = pmu->profile;
    uint64_t code;

    switch (take(in, 1) % 4) {
    case 0:
        code = profile->events[take(in, 1) % profile->event_count].code;
        return code | take(in, 2) << 16;
    case 1:
        return pmu_value_mask(pmu) - take(in, 1);
    case 2:
        return take(in, 2);
    default:
        return take(in, 8);
    }
}

static void access_register(Bytes *in, PMU *pmu)
{
    const PMUVendor *vendor = pmu->profile->vendor;
    uint32_t msr = take_msr(in);
    uint64_t value = take_value(in, pmu);

    if (vendor->check_write(pmu, msr, value) == PMU_ACCESS_OK) {
        pmu_write(pmu, msr, value);
    }
    if (vendor->check_read(pmu, msr) == PMU_ACCESS_OK) {
        vendor->read(pmu, msr);
    }
}

static void query(Bytes *in, const PMU *pmu)
{
    const PMUVendor *vendor = pmu->profile->vendor;
    uint32_t index = take(in, 4);
    int slot = vendor->rdpmc_slot(pmu, index);
    PMUCpuid regs = { 0 };
    PMUSource source;
    uint64_t value;

    g_assert(slot < 0 || (slot < PMU_SLOTS && pmu_present(pmu) >> slot & 1));
    pmu_read_truth(&pmu->truth, index, &value);
    vendor->cpuid(pmu, index, &regs);
    vendor->look_up(pmu, index, take(in, 8), &source);
}

/* A batch that stays short of every distance must not call for a PMI. */
static void retire(Bytes *in, PMU *pmu)
{
    PMUContext context = take(in, 1) % PMU_CONTEXT_COUNT;
    uint64_t size = take(in, 2), from = take(in, 2);
    PMUCounts distances, batch;

    pmu_distances(pmu, context, &distances);
    size = MIN(size, distances.of[VPMU_CYCLES] - 1);
    for (int i = 0; i < VPMU_QUANTITY_COUNT; i++) {
        g_assert(distances.of[i] >= 1);
        batch.of[i] = MIN(size, distances.of[i] - 1);
    }
    pmu_retire(pmu, context, &batch);
    g_assert(!pmu->pmi_due);

    for (int i = 0; i < VPMU_QUANTITY_COUNT; i++) {
        batch.of[i] = 1;
    }
    pmu_retire(pmu, context, &batch);
    lbr_branch(&pmu->lbr, from % LBR_KIND_COUNT, context % PMU_NESTED, from,
               size, size);
    if (pmu->pmi_due && pmu->profile->vendor->freeze) {
        pmu->profile->vendor->freeze(pmu);
    }
    pmu->pmi_due = false;
}

/* Overwrite part of what is migrated, and go on if that is accepted. */
static void damage(Bytes *in, PMU *pmu)
{
#define SPAN(first, last)                                             \
    {                                                                 \
        offsetof(PMU, first), offsetof(PMU, last) + sizeof(pmu->last) \
    }
    static const size_t spans[][2] = {
        SPAN(value, value),
        SPAN(select, select),
        SPAN(fixed_control, debug_control),
        SPAN(lbr.last_cycle, lbr.select),
        SPAN(models, models),
        SPAN(truth.absent, truth.absent_count),
    };
    const size_t *span = PICK(in, spans);
    size_t at = span[1] - 1 - take(in, 2) % (span[1] - span[0]);
    size_t size = 1 + take(in, 1) % 8;
    PMU loaded = *pmu;

    take_bytes(in, (char *)&loaded + at, MIN(size, span[1] - at));
    if (pmu_restore(&loaded)) {
        *pmu = loaded;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const PMUProfile *const profiles[] = { &pmu_profile_skylake,
                                                  &pmu_profile_zen,
                                                  &pmu_profile_k8 };
    Bytes input = { data, size }, *in = &input;
    const PMUProfile *profile = PICK(in, profiles);
    const PMUVendor *vendor = profile->vendor;
    unsigned counters = take(in, 1), width = take(in, 1);
    PMU pmu;

    pmu_init(&pmu, profile,
             CLAMP(counters, vendor->min_counters, vendor->max_counters),
             CLAMP(width, vendor->min_width, PMU_MAX_WIDTH));
    while (in->size) {
        switch (take(in, 1) % 8) {
        case 0:
            query(in, &pmu);
            break;
        case 1:
        case 2:
            retire(in, &pmu);
            break;
        case 3:
            damage(in, &pmu);
            break;
        default:
            access_register(in, &pmu);
        }
    }
    /* Whatever a guest has done, its machine can be saved and loaded. */
    g_assert(pmu_restore(&pmu));
    return 0;
}
