/*
 * A naive Skylake PMU, for the real one to be compared with
 *
 * It follows the SDM's words, shares no code or table with the core, keeps each
 * register as it is read, and looks at all of them for every single event.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_UNIT_PMU_REFERENCE_H
#define TESTS_UNIT_PMU_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

#include "hw/pmu/guest-abi.h"

enum {
    PMC0 = 0xc1,
    PERFEVTSEL0 = 0x186,
    FIXED_CTR0 = 0x309,
    PERF_CAPABILITIES = 0x345,
    FIXED_CTR_CTRL = 0x38d,
    GLOBAL_STATUS = 0x38e,
    GLOBAL_CTRL = 0x38f,
    GLOBAL_STATUS_RESET = 0x390,
    GLOBAL_STATUS_SET = 0x391,
    GLOBAL_INUSE = 0x392,
    A_PMC0 = 0x4c1,
};

enum {
    EVTSEL_USR = 1 << 16,
    EVTSEL_OS = 1 << 17,
    EVTSEL_INT = 1 << 20,
    EVTSEL_EN = 1 << 22,
};

#define BIT(n) (UINT64_C(1) << (n))

typedef struct Reference {
    unsigned counters, width;
    uint64_t pmc[8], evtsel[8], fixed[3];
    uint64_t fixed_ctrl, global_ctrl, status;
} Reference;

Reference reference_new(unsigned counters, unsigned width);

/* These return false for #GP. */
bool reference_rdmsr(const Reference *r, uint32_t msr, uint64_t *value);
bool reference_wrmsr(Reference *r, uint32_t msr, uint64_t value);

/* One event.  Returns true if it calls for a PMI. */
bool reference_count(Reference *r, VPMUQuantity quantity, bool user);

#endif
