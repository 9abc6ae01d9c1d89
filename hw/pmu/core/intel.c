/*
 * Intel's architectural performance monitoring, version 4
 *
 * This is Skylake's core PMU with Hyper-Threading off, as Linux's driver and
 * KVM's model use it.  Left out: PEBS, the branch trace store, single-stepping
 * on branches and freezing in SMM.  AnyThread and pin control are accepted and
 * change nothing, since a core has one thread and no pins.  Every general
 * counter can count every event.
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

#define DEBUG_RECORD         (1u << 0)
#define DEBUG_FREEZE_RECORDS (1u << 11)
#define DEBUG_FREEZE_COUNTS  (1u << 12)
#define DEBUG_WRITABLE       0xffc3

#define EVENT_OFFCORE_0 0x01b7
#define EVENT_OFFCORE_1 0x01bb

/* An offcore response register names requests, and answers to them. */
#define OFFCORE_LOADS      (1u << 0)
#define OFFCORE_STORES     (1u << 1)
#define OFFCORE_CODE       (1u << 2)
#define OFFCORE_PREFETCHES (1u << 4)
#define OFFCORE_ANY_ANSWER (1u << 16)
#define OFFCORE_LLC        (7u << 18) /* by the line's state there */
#define OFFCORE_MEMORY     (1u << 26)
#define OFFCORE_NO_SNOOP   (UINT64_C(3) << 31)
#define OFFCORE_MODIFIED   (UINT64_C(1) << 36)
#define OFFCORE_WRITABLE   UINT64_C(0x3fffff8fff)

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
    REG_OFFCORE,
    REG_DEBUG_CONTROL,
    REG_LBR_SELECT,
    REG_LBR_TOP,
    REG_LBR_FROM,
    REG_LBR_TO,
    REG_LBR_INFO,
    REG_OLD_LBR, /* software looks for Core 2's first, and expects a fault */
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
    [REG_OFFCORE] = { 0x1a6, 2 },
    [REG_DEBUG_CONTROL] = { 0x1d9, 1 },
    [REG_LBR_SELECT] = { 0x1c8, 1 },
    [REG_LBR_TOP] = { 0x1c9, 1 },
    [REG_LBR_FROM] = { 0x680, LBR_ENTRIES },
    [REG_LBR_TO] = { 0x6c0, LBR_ENTRIES },
    [REG_LBR_INFO] = { 0xdc0, LBR_ENTRIES },
    [REG_OLD_LBR] = { 0x040, 8 },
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
static const PMUQuantities fixed_quantities[PMU_FIXED_COUNTERS] = {
    Q(INSTRUCTIONS),
    Q(CYCLES),
    Q(CYCLES),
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

static void intel_cpuid(const PMU *pmu, uint32_t leaf, PMUCpuid *regs)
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

/* Sets @slot to the counter that the register belongs to, or to its index. */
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

static PMUAccess intel_check_read(const PMU *pmu, uint32_t msr)
{
    unsigned slot;

    switch (find_register(msr, &slot)) {
    case REG_NONE:
        return PMU_ACCESS_FOREIGN;
    case REG_OLD_LBR:
        return PMU_ACCESS_FAULT;
    case REG_COUNTER:
    case REG_SELECT:
    case REG_FULL_COUNTER:
        return slot < pmu->counters ? PMU_ACCESS_OK : PMU_ACCESS_FAULT;
    default:
        return PMU_ACCESS_OK;
    }
}

static PMUAccess intel_check_write(const PMU *pmu, uint32_t msr, uint64_t value)
{
    uint64_t counters = slots_to_global(pmu_present(pmu));
    uint64_t writable;
    unsigned slot;

    switch (find_register(msr, &slot)) {
    case REG_COUNTER:
    case REG_LBR_FROM:
    case REG_LBR_TO:
    case REG_LBR_INFO:
        writable = UINT64_MAX;
        break;
    case REG_OFFCORE:
        writable = OFFCORE_WRITABLE;
        break;
    case REG_DEBUG_CONTROL:
        writable = DEBUG_WRITABLE;
        break;
    case REG_LBR_SELECT:
        writable = LBR_SELECT_MASK;
        break;
    case REG_LBR_TOP:
        writable = LBR_ENTRIES - 1;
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
    return value & ~writable ? PMU_ACCESS_FAULT : intel_check_read(pmu, msr);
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

static uint64_t intel_read(const PMU *pmu, uint32_t msr)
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
        return CAPABILITY_FULL_WIDTH | LBR_FORMAT;
    case REG_FIXED_CONTROL:
        return pmu->fixed_control;
    case REG_STATUS:
        return slots_to_global(pmu->overflowed) | pmu->indicators;
    case REG_CONTROL:
        return slots_to_global(pmu->enabled);
    case REG_IN_USE:
        return in_use(pmu);
    case REG_OFFCORE:
        return pmu->offcore[slot];
    case REG_DEBUG_CONTROL:
        return pmu->debug_control;
    case REG_LBR_SELECT:
        return pmu->lbr.select;
    case REG_LBR_TOP:
        return pmu->lbr.top;
    case REG_LBR_FROM:
        return pmu->lbr.from[slot];
    case REG_LBR_TO:
        return pmu->lbr.to[slot];
    case REG_LBR_INFO:
        return pmu->lbr.info[slot];
    default:
        return 0;
    }
}

static PMUQuantities offcore_quantities(uint64_t offcore)
{
    PMUQuantities requests = (offcore & OFFCORE_LOADS ? Q_LOADS : 0) |
                             (offcore & OFFCORE_STORES ? Q_STORES : 0) |
                             (offcore & OFFCORE_CODE ? Q_CODE : 0) |
                             (offcore & OFFCORE_PREFETCHES ? Q_PREFETCHES : 0);
    PMUQuantities suppliers = (offcore & OFFCORE_LLC ? ~Q_FROM_MEMORY : 0) |
                              (offcore & OFFCORE_MEMORY ? Q_FROM_MEMORY : 0);
    PMUQuantities snoops = (offcore & OFFCORE_NO_SNOOP ? ~Q_FROM_PEER : 0) |
                           (offcore & OFFCORE_MODIFIED ? Q_FROM_PEER : 0);

    return offcore & OFFCORE_ANY_ANSWER ? requests :
                                          requests & suppliers & snoops;
}

static VPMUEventKind intel_look_up(const PMU *pmu, uint64_t select,
                                   uint64_t offcore, PMUSource *source)
{
    uint16_t code = select;
    const PMUEvent *event = pmu_profile_find(pmu->profile, code);
    PMUEvent picked;

    if (code == EVENT_OFFCORE_0 || code == EVENT_OFFCORE_1) {
        uint64_t states = offcore & OFFCORE_LLC;

        picked = *event;
        picked.sum &= offcore_quantities(offcore);
        /* The model does not tell those apart. */
        event = states && states != OFFCORE_LLC ? NULL : &picked;
    }
    return pmu_qualify(event, select, source);
}

static void decode_select(PMU *pmu, unsigned slot)
{
    bool second = (uint16_t)pmu->select[slot] == EVENT_OFFCORE_1;

    pmu_decode_select(pmu, slot, pmu->offcore[second], PMU_IN_ALL);
}

static void decode_selects(PMU *pmu)
{
    for (unsigned slot = 0; slot < pmu->counters; slot++) {
        decode_select(pmu, slot);
    }
}

static void decode_fixed_control(PMU *pmu)
{
    for (unsigned i = 0; i < PMU_FIXED_COUNTERS; i++) {
        unsigned field = fixed_field(pmu, i);

        pmu_program(pmu, PMU_SLOT_FIXED + i,
                    (PMUSource){ .add = fixed_quantities[i] },
                    (field & FIXED_USER ? PMU_IN_USER : 0) |
                        (field & FIXED_KERNEL ? PMU_IN_KERNEL : 0),
                    field & FIXED_INTERRUPT);
    }
}

static void decode_debug(PMU *pmu)
{
    bool on = pmu->debug_control & DEBUG_RECORD;

    /* A record says whether its branch was mispredicted. */
    pmu->models |= on ? PMU_MODEL_RECORDS | PMU_MODEL_PREDICTOR : 0;
    if (pmu->models & PMU_MODEL_RECORDS) {
        lbr_decode(&pmu->lbr, on && !(pmu->indicators & GLOBAL_LBR_FROZEN));
    }
    pmu->frozen = pmu->indicators & GLOBAL_COUNTERS_FROZEN;
}

static void intel_freeze(PMU *pmu)
{
    if (pmu->debug_control & DEBUG_FREEZE_RECORDS) {
        pmu->indicators |= GLOBAL_LBR_FROZEN;
    }
    if (pmu->debug_control & DEBUG_FREEZE_COUNTS) {
        pmu->indicators |= GLOBAL_COUNTERS_FROZEN;
    }
    decode_debug(pmu);
}

static void intel_write(PMU *pmu, uint32_t msr, uint64_t value)
{
    unsigned slot;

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
        decode_debug(pmu);
        break;
    case REG_STATUS_SET:
        pmu->overflowed |= global_to_slots(pmu, value);
        pmu->indicators |= value & GLOBAL_SETTABLE;
        decode_debug(pmu);
        break;
    case REG_OFFCORE:
        pmu->offcore[slot] = value;
        decode_selects(pmu);
        break;
    case REG_DEBUG_CONTROL:
        pmu->debug_control = value;
        decode_debug(pmu);
        break;
    case REG_LBR_SELECT:
        pmu->lbr.select = value;
        decode_debug(pmu);
        break;
    case REG_LBR_TOP:
        pmu->lbr.top = value;
        break;
    case REG_LBR_FROM:
        pmu->lbr.from[slot] = value;
        break;
    case REG_LBR_TO:
        pmu->lbr.to[slot] = value;
        break;
    case REG_LBR_INFO:
        pmu->lbr.info[slot] = value;
        break;
    default:
        g_assert_not_reached();
    }
}

static int intel_rdpmc_slot(const PMU *pmu, uint32_t index)
{
    if (index < pmu->counters) {
        return (int)index;
    }
    if (index - RDPMC_FIXED < PMU_FIXED_COUNTERS) {
        return (int)(PMU_SLOT_FIXED + index - RDPMC_FIXED);
    }
    return -1;
}

static bool intel_decode(PMU *pmu)
{
    decode_selects(pmu);
    decode_fixed_control(pmu);
    decode_debug(pmu);
    return !(pmu->fixed_control & ~FIXED_CONTROL_MASK) &&
           !(pmu->indicators & ~(GLOBAL_SETTABLE | GLOBAL_COUNTERS_FROZEN));
}

const PMUVendor pmu_vendor_intel = {
    .min_counters = 2,
    .max_counters = PMU_MAX_COUNTERS,
    .fixed_counters = PMU_FIXED_COUNTERS,
    .min_width = 32,
    .masks_lvt = true,
    .cpuid = intel_cpuid,
    .check_read = intel_check_read,
    .check_write = intel_check_write,
    .read = intel_read,
    .write = intel_write,
    .rdpmc_slot = intel_rdpmc_slot,
    .look_up = intel_look_up,
    .decode = intel_decode,
    .freeze = intel_freeze,
};
