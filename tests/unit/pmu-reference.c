/*
 * A naive Skylake PMU, for the real one to be compared with
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/unit/pmu-reference.h"

Reference reference_new(unsigned counters, unsigned width)
{
    return (Reference){ .counters = counters,
                        .width = width,
                        .global_ctrl = BIT(counters) - 1 };
}

static uint64_t in_use(const Reference *r)
{
    uint64_t bits = 0;

    for (unsigned i = 0; i < r->counters; i++) {
        bits |= r->evtsel[i] & 0xff ? BIT(i) : 0;
        bits |= r->evtsel[i] & EVTSEL_INT ? BIT(63) : 0;
    }
    for (unsigned i = 0; i < 3; i++) {
        bits |= r->fixed_ctrl >> 4 * i & 3 ? BIT(32 + i) : 0;
        bits |= r->fixed_ctrl >> 4 * i & 8 ? BIT(63) : 0;
    }
    return bits;
}

bool reference_rdmsr(const Reference *r, uint32_t msr, uint64_t *value)
{
    if (msr - PMC0 < r->counters) {
        *value = r->pmc[msr - PMC0];
    } else if (msr - A_PMC0 < r->counters) {
        *value = r->pmc[msr - A_PMC0];
    } else if (msr - PERFEVTSEL0 < r->counters) {
        *value = r->evtsel[msr - PERFEVTSEL0];
    } else if (msr - FIXED_CTR0 < 3) {
        *value = r->fixed[msr - FIXED_CTR0];
    } else if (msr == PERF_CAPABILITIES) {
        *value = BIT(13) | 5;
    } else if (msr == FIXED_CTR_CTRL) {
        *value = r->fixed_ctrl;
    } else if (msr == GLOBAL_STATUS) {
        *value = r->status;
    } else if (msr == GLOBAL_CTRL) {
        *value = r->global_ctrl;
    } else if (msr == GLOBAL_INUSE) {
        *value = in_use(r);
    } else {
        *value = 0;
        return msr == GLOBAL_STATUS_RESET || msr == GLOBAL_STATUS_SET;
    }
    return true;
}

bool reference_wrmsr(Reference *r, uint32_t msr, uint64_t value)
{
    uint64_t counters = (BIT(r->counters) - 1) | BIT(32) | BIT(33) | BIT(34);
    uint64_t settable = counters | BIT(58) | BIT(61) | BIT(62);
    bool fits = value < BIT(r->width);

    if (msr - PMC0 < r->counters) {
        uint64_t high = value & BIT(31) ? BIT(r->width) - BIT(32) : 0;

        r->pmc[msr - PMC0] = value % BIT(32) + high;
    } else if (msr - A_PMC0 < r->counters && fits) {
        r->pmc[msr - A_PMC0] = value;
    } else if (msr - PERFEVTSEL0 < r->counters && value < BIT(32)) {
        r->evtsel[msr - PERFEVTSEL0] = value;
    } else if (msr - FIXED_CTR0 < 3 && fits) {
        r->fixed[msr - FIXED_CTR0] = value;
    } else if (msr == FIXED_CTR_CTRL && value < BIT(12)) {
        r->fixed_ctrl = value;
    } else if (msr == GLOBAL_CTRL && !(value & ~counters)) {
        r->global_ctrl = value;
    } else if (msr == GLOBAL_STATUS_SET && !(value & ~settable)) {
        r->status |= value;
    } else if (msr == GLOBAL_STATUS_RESET &&
               !(value & ~(settable | BIT(59) | BIT(63)))) {
        r->status &= ~value;
    } else {
        return false;
    }
    return true;
}

static bool selects(uint64_t evtsel, VPMUQuantity quantity)
{
    switch (evtsel & 0xffff) {
    case 0x003c:
    case 0x013c:
        return quantity == VPMU_CYCLES;
    case 0x00c0:
    case 0x01c0:
        return quantity == VPMU_INSTRUCTIONS;
    case 0x00c4:
    case 0x04c4:
        return quantity == VPMU_BRANCHES;
    case 0x01c4:
        return quantity == VPMU_CONDITIONAL;
    case 0x02c4:
        return quantity == VPMU_NEAR_CALLS;
    case 0x08c4:
        return quantity == VPMU_NEAR_RETURNS;
    case 0x10c4:
        return quantity == VPMU_NOT_TAKEN;
    case 0x20c4:
        return quantity == VPMU_NEAR_TAKEN;
    case 0x40c4:
        return quantity == VPMU_FAR_BRANCHES;
    case 0x81d0:
        return quantity == VPMU_LOADS;
    case 0x82d0:
        return quantity == VPMU_STORES;
    default:
        return false;
    }
}

/* Returns true if it overflowed. */
static bool increment(Reference *r, uint64_t *counter, unsigned global_bit)
{
    if (!(r->global_ctrl & BIT(global_bit)) || ++*counter < BIT(r->width)) {
        return false;
    }
    *counter = 0;
    r->status |= BIT(global_bit);
    return true;
}

bool reference_count(Reference *r, VPMUQuantity quantity, bool user)
{
    bool pmi = false;

    for (unsigned i = 0; i < r->counters; i++) {
        uint64_t evtsel = r->evtsel[i];

        if ((evtsel & EVTSEL_EN) &&
            (evtsel & (user ? EVTSEL_USR : EVTSEL_OS)) &&
            selects(evtsel, quantity) && increment(r, &r->pmc[i], i)) {
            pmi |= (evtsel & EVTSEL_INT) != 0;
        }
    }
    for (unsigned i = 0; i < 3; i++) {
        uint64_t control = r->fixed_ctrl >> 4 * i;

        if ((control & (user ? 2 : 1)) &&
            quantity == (i ? VPMU_CYCLES : VPMU_INSTRUCTIONS) &&
            increment(r, &r->fixed[i], 32 + i)) {
            pmi |= (control & 8) != 0;
        }
    }
    return pmi;
}
