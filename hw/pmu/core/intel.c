/*
 * Intel's architectural performance monitoring, version 4
 *
 * This is Skylake's core PMU with Hyper-Threading off, as Linux's driver and
 * KVM's model use it.  Left out: PEBS, branch records, the offcore response
 * registers and freezing on PMI or SMI.  AnyThread and pin control are
 * accepted and change nothing, since a core has one thread and no pins.  An
 * event with edge detection, inversion or a counter mask is another event, and
 * absent.  Every general counter can count every event.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/intel.h"

#include <glib.h>

#define PERFMON_VERSION 4

#define CPUID_FEATURES          0x1
#define CPUID_FEATURES_ECX_PDCM (1u << 15)
#define CPUID_PERFMON           0xa

#define CAPABILITY_FULL_WIDTH (1u << 13)

#define SELECT_EVENT     0x000000ffu
#define SELECT_UMASK     0x0000ff00u
#define SELECT_USER      (1u << 16)
#define SELECT_KERNEL    (1u << 17)
#define SELECT_EDGE      (1u << 18)
#define SELECT_INTERRUPT (1u << 20)
#define SELECT_ENABLE    (1u << 22)
#define SELECT_INVERT    (1u << 23)
#define SELECT_CMASK     0xff000000u
#define SELECT_CODE \
    (SELECT_EVENT | SELECT_UMASK | SELECT_EDGE | SELECT_INVERT | SELECT_CMASK)

/* IA32_FIXED_CTR_CTRL has one such field for each fixed counter. */
#define FIXED_BITS         4
#define FIXED_KERNEL       (1u << 0)
#define FIXED_USER         (1u << 1)
#define FIXED_INTERRUPT    (1u << 3)
#define FIXED_CONTROL_MASK ((1u << FIXED_BITS * PMU_FIXED_COUNTERS) - 1)

/* The layout of the global registers. */
#define GLOBAL_FIXED_SHIFT     32
#define GLOBAL_LBR_FROZEN      (UINT64_C(1) << 58)
#define GLOBAL_COUNTERS_FROZEN (UINT64_C(1) << 59)
#define GLOBAL_UNCORE          (UINT64_C(1) << 61)
#define GLOBAL_BUFFER          (UINT64_C(1) << 62)
#define GLOBAL_CHANGED         (UINT64_C(1) << 63)
#define GLOBAL_PMI_IN_USE      (UINT64_C(1) << 63)

#define GLOBAL_SETTABLE (GLOBAL_LBR_FROZEN | GLOBAL_UNCORE | GLOBAL_BUFFER)
#define GLOBAL_CLEARABLE \
    (GLOBAL_SETTABLE | GLOBAL_COUNTERS_FROZEN | GLOBAL_CHANGED)

#define RDPMC_FIXED (1u << 30)

typedef enum Register {
    REG_COUNTER,
    REG_SELECT,
    REG_FIXED_COUNTER,
    REG_CAPABILITIES,
    REG_FIXED_CONTROL,
    REG_STATUS,
    REG_CONTROL,
    REG_STATUS_CLEAR,
    REG_STATUS_SET,
    REG_IN_USE,
    REG_FULL_COUNTER,
    REG_NONE,
} Register;

static const struct {
    uint32_t msr;
    uint32_t count;
} registers[REG_NONE] = {
    [REG_COUNTER] = { 0x0c1, PMU_MAX_COUNTERS },
    [REG_SELECT] = { 0x186, PMU_MAX_COUNTERS },
    [REG_FIXED_COUNTER] = { 0x309, PMU_FIXED_COUNTERS },
    [REG_CAPABILITIES] = { 0x345, 1 },
    [REG_FIXED_CONTROL] = { 0x38d, 1 },
    [REG_STATUS] = { 0x38e, 1 },
    [REG_CONTROL] = { 0x38f, 1 },
    [REG_STATUS_CLEAR] = { 0x390, 1 },
    [REG_STATUS_SET] = { 0x391, 1 },
    [REG_IN_USE] = { 0x392, 1 },
    [REG_FULL_COUNTER] = { 0x4c1, PMU_MAX_COUNTERS },
};

/* In the order of their bits in CPUID.0AH:EBX. */
static const uint32_t architectural_events[] = {
    0x003c, /* core cycles */
    0x00c0, /* instructions */
    0x013c, /* reference cycles */
    0x4f2e, /* last-level cache references */
    0x412e, /* last-level cache misses */
    0x00c4, /* branches */
    0x00c5, /* branch misses */
};

/* Reference cycles are core cycles: the clock never changes speed. */
static const VPMUQuantity fixed_quantities[PMU_FIXED_COUNTERS] = {
    VPMU_INSTRUCTIONS,
    VPMU_CYCLES,
    VPMU_CYCLES,
};

static uint64_t slots_to_global(uint16_t slots)
{
    return (slots & ((1 << PMU_SLOT_FIXED) - 1)) |
           (uint64_t)(slots >> PMU_SLOT_FIXED) << GLOBAL_FIXED_SHIFT;
}

static uint16_t global_to_slots(const PMU *pmu, uint64_t global)
{
    return (global | global >> GLOBAL_FIXED_SHIFT << PMU_SLOT_FIXED) &
           pmu_present(pmu);
}

void intel_pmu_cpuid(const PMU *pmu, uint32_t leaf, PMUCpuid *regs)
{
    if (leaf == CPUID_FEATURES) {
        regs->ecx |= CPUID_FEATURES_ECX_PDCM;
    } else if (leaf == CPUID_PERFMON) {
        *regs = (PMUCpuid){
            .eax = PERFMON_VERSION | pmu->counters << 8 | pmu->width << 16 |
                   G_N_ELEMENTS(architectural_events) << 24,
            .edx = PMU_FIXED_COUNTERS | pmu->width << 5,
        };
        for (unsigned i = 0; i < G_N_ELEMENTS(architectural_events); i++) {
            if (!pmu_profile_find(pmu->profile, architectural_events[i])) {
                regs->ebx |= 1 << i;
            }
        }
    }
}

/* Sets @slot to the counter that the register belongs to, or else to 0. */
static Register find_register(uint32_t msr, unsigned *slot)
{
    for (Register reg = 0; reg < REG_NONE; reg++) {
        if (msr - registers[reg].msr < registers[reg].count) {
            *slot = msr - registers[reg].msr +
                    (reg == REG_FIXED_COUNTER ? PMU_SLOT_FIXED : 0);
            return reg;
        }
    }
    *slot = 0;
    return REG_NONE;
}

PMUAccess intel_pmu_check_read(const PMU *pmu, uint32_t msr)
{
    unsigned slot;

    if (find_register(msr, &slot) == REG_NONE) {
        return PMU_ACCESS_FOREIGN;
    }
    return pmu_present(pmu) >> slot & 1 ? PMU_ACCESS_OK : PMU_ACCESS_FAULT;
}

PMUAccess intel_pmu_check_write(const PMU *pmu, uint32_t msr, uint64_t value)
{
    uint64_t counters = slots_to_global(pmu_present(pmu));
    uint64_t writable;
    unsigned slot;

    switch (find_register(msr, &slot)) {
    case REG_COUNTER:
        writable = UINT64_MAX;
        break;
    case REG_SELECT:
        writable = UINT32_MAX;
        break;
    case REG_FIXED_COUNTER:
    case REG_FULL_COUNTER:
        writable = pmu_value_mask(pmu);
        break;
    case REG_FIXED_CONTROL:
        writable = FIXED_CONTROL_MASK;
        break;
    case REG_CONTROL:
        writable = counters;
        break;
    case REG_STATUS_CLEAR:
        writable = counters | GLOBAL_CLEARABLE;
        break;
    case REG_STATUS_SET:
        writable = counters | GLOBAL_SETTABLE;
        break;
    case REG_NONE:
        return PMU_ACCESS_FOREIGN;
    default:
        return PMU_ACCESS_FAULT;
    }
    return value & ~writable ? PMU_ACCESS_FAULT :
                               intel_pmu_check_read(pmu, msr);
}

static unsigned fixed_field(const PMU *pmu, unsigned index)
{
    return pmu->fixed_control >> FIXED_BITS * index;
}

static uint64_t in_use(const PMU *pmu)
{
    uint16_t slots = 0;

    for (unsigned i = 0; i < pmu->counters; i++) {
        if (pmu->select[i] & SELECT_EVENT) {
            slots |= 1 << i;
        }
    }
    for (unsigned i = 0; i < PMU_FIXED_COUNTERS; i++) {
        if (fixed_field(pmu, i) & (FIXED_KERNEL | FIXED_USER)) {
            slots |= 1 << (PMU_SLOT_FIXED + i);
        }
    }
    return slots_to_global(slots) | (pmu->interrupting ? GLOBAL_PMI_IN_USE : 0);
}

uint64_t intel_pmu_read(const PMU *pmu, uint32_t msr)
{
    unsigned slot;

    switch (find_register(msr, &slot)) {
    case REG_COUNTER:
    case REG_FIXED_COUNTER:
    case REG_FULL_COUNTER:
        return pmu->value[slot];
    case REG_SELECT:
        return pmu->select[slot];
    case REG_CAPABILITIES:
        return CAPABILITY_FULL_WIDTH;
    case REG_FIXED_CONTROL:
        return pmu->fixed_control;
    case REG_STATUS:
        return slots_to_global(pmu->overflowed) | pmu->indicators;
    case REG_CONTROL:
        return slots_to_global(pmu->enabled);
    case REG_IN_USE:
        return in_use(pmu);
    default:
        return 0;
    }
}

static void decode_select(PMU *pmu, unsigned slot)
{
    uint32_t select = pmu->select[slot];
    bool user = (select & SELECT_ENABLE) && (select & SELECT_USER);
    bool kernel = (select & SELECT_ENABLE) && (select & SELECT_KERNEL);
    const PMUEvent *event =
        pmu_profile_find(pmu->profile, select & SELECT_CODE);

    if (!event && (user || kernel)) {
        pmu_note_absent(&pmu->truth, select & SELECT_CODE);
    }
    pmu_program(pmu, slot, event ? event->quantity : 0, event && user,
                event && kernel, select & SELECT_INTERRUPT);
}

static void decode_fixed_control(PMU *pmu)
{
    for (unsigned i = 0; i < PMU_FIXED_COUNTERS; i++) {
        unsigned field = fixed_field(pmu, i);

        pmu_program(pmu, PMU_SLOT_FIXED + i, fixed_quantities[i],
                    field & FIXED_USER, field & FIXED_KERNEL,
                    field & FIXED_INTERRUPT);
    }
}

void intel_pmu_write(PMU *pmu, uint32_t msr, uint64_t value)
{
    unsigned slot;

    pmu->truth.msr_writes++;

    switch (find_register(msr, &slot)) {
    case REG_COUNTER:
        pmu->value[slot] = (uint64_t)(int32_t)value & pmu_value_mask(pmu);
        break;
    case REG_FIXED_COUNTER:
    case REG_FULL_COUNTER:
        pmu->value[slot] = value;
        break;
    case REG_SELECT:
        pmu->select[slot] = value;
        decode_select(pmu, slot);
        break;
    case REG_FIXED_CONTROL:
        pmu->fixed_control = value;
        decode_fixed_control(pmu);
        break;
    case REG_CONTROL:
        pmu->enabled = global_to_slots(pmu, value);
        break;
    case REG_STATUS_CLEAR:
        pmu->overflowed &= ~global_to_slots(pmu, value);
        pmu->indicators &= ~value;
        break;
    case REG_STATUS_SET:
        pmu->overflowed |= global_to_slots(pmu, value);
        pmu->indicators |= value & GLOBAL_SETTABLE;
        break;
    default:
        g_assert_not_reached();
    }
}

int intel_pmu_rdpmc_slot(const PMU *pmu, uint32_t index)
{
    if (index < pmu->counters) {
        return (int)index;
    }
    if (index - RDPMC_FIXED < PMU_FIXED_COUNTERS) {
        return (int)(PMU_SLOT_FIXED + index - RDPMC_FIXED);
    }
    return -1;
}

bool intel_pmu_restore(PMU *pmu)
{
    if (((pmu->enabled | pmu->overflowed) & ~pmu_present(pmu)) ||
        (pmu->fixed_control & ~FIXED_CONTROL_MASK) ||
        (pmu->indicators & ~GLOBAL_SETTABLE) ||
        pmu->truth.absent_count > PMU_MAX_ABSENT) {
        return false;
    }
    for (unsigned slot = 0; slot < PMU_SLOTS; slot++) {
        if (pmu->value[slot] & ~pmu_value_mask(pmu)) {
            return false;
        }
    }

    for (unsigned slot = 0; slot < pmu->counters; slot++) {
        decode_select(pmu, slot);
    }
    decode_fixed_control(pmu);
    return true;
}
