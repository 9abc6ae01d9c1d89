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

#include "hw/pmu/core/faults.h"
#include "hw/pmu/core/lbr.h"
#include "hw/pmu/core/profile.h"

#define PMU_MAX_COUNTERS   8
#define PMU_FIXED_COUNTERS 3
#define PMU_MAX_WIDTH      48

/* Counters are numbered by slot: the general ones, then the fixed ones. */
#define PMU_SLOT_FIXED PMU_MAX_COUNTERS
#define PMU_SLOTS      (PMU_MAX_COUNTERS + PMU_FIXED_COUNTERS)

/* A guest could program millions of different absent events. */
#define PMU_MAX_ABSENT 64

/* Where an instruction runs: a ring, plus PMU_NESTED in a guest of SVM. */
typedef enum PMUContext {
    PMU_RING_USER,
    PMU_RING_KERNEL,
    PMU_NESTED,
    PMU_CONTEXT_COUNT = 2 * PMU_NESTED,
} PMUContext;

/* Sets of those. */
#define PMU_IN_USER   0x5
#define PMU_IN_KERNEL 0xa
#define PMU_IN_HOST   0x3
#define PMU_IN_GUEST  0xc
#define PMU_IN_ALL    0xf

/* What costs time to keep track of, and so waits until a guest asks for it. */
typedef enum PMUModels {
    PMU_MODEL_MEMORY = 1 << 0,
    PMU_MODEL_PREDICTOR = 1 << 1,
    PMU_MODEL_RECORDS = 1 << 2,
    PMU_MODEL_ALL = (1 << 3) - 1,
} PMUModels;

typedef struct PMUCounts {
    uint64_t of[VPMU_QUANTITY_COUNT];
} PMUCounts;

typedef struct PMUTruth {
    PMUCounts tally[PMU_NESTED]; /* by ring */
    PMUCounts counted;
    uint64_t pmis;
    uint64_t msr_writes;
    uint64_t absent[PMU_MAX_ABSENT];
    uint32_t absent_count;
} PMUTruth;

typedef struct PMU {
    const PMUProfile *profile;
    uint8_t counters;
    uint8_t width;

    /* The registers.  Masks of counters have one bit per slot. */
    uint64_t value[PMU_SLOTS];
    uint64_t select[PMU_MAX_COUNTERS];
    uint16_t fixed_control;
    uint16_t enabled;
    uint16_t overflowed;
    uint64_t indicators; /* the status bits that belong to no counter */
    uint64_t offcore[2];
    uint16_t debug_control;
    LBR lbr;

    /* What the vendor's code decoded from them. */
    PMUSource source[PMU_SLOTS];
    uint16_t counting[PMU_CONTEXT_COUNT];
    uint16_t interrupting;
    bool frozen;

    uint8_t models; /* the PMUModels that it has needed so far */
    bool pmi_due;
    PMUFaults faults;
    PMUTruth truth;
} PMU;

typedef enum PMUAccess {
    PMU_ACCESS_OK,
    PMU_ACCESS_FAULT,   /* the instruction raises #GP */
    PMU_ACCESS_FOREIGN, /* the MSR is not the PMU's */
} PMUAccess;

typedef struct PMUCpuid {
    uint32_t eax, ebx, ecx, edx;
} PMUCpuid;

typedef struct PMUVendor {
    uint8_t min_counters, max_counters, fixed_counters, min_width;
    bool masks_lvt; /* when it delivers a PMI */

    /* Add the PMU to what the CPU itself answers for @leaf. */
    void (*cpuid)(const PMU *pmu, uint32_t leaf, PMUCpuid *regs);

    /*
     * Whether an access succeeds does not depend on the counts, so it can be
     * asked before they are up to date.  That matters: an instruction that
     * faults must not be handed over as retired.
     */
    PMUAccess (*check_read)(const PMU *pmu, uint32_t msr);
    PMUAccess (*check_write)(const PMU *pmu, uint32_t msr, uint64_t value);

    /* These take only accesses that the checks allowed. */
    uint64_t (*read)(const PMU *pmu, uint32_t msr);
    void (*write)(PMU *pmu, uint32_t msr, uint64_t value);

    /* The slot that RDPMC reads for ECX = @index, or -1 if it raises #GP. */
    int (*rdpmc_slot)(const PMU *pmu, uint32_t index);

    /* What @select would count; VPMU_CPUID_EVENT explains @extra. */
    VPMUEventKind (*look_up)(const PMU *pmu, uint64_t select, uint64_t extra,
                             PMUSource *source);

    /* Decode all registers; returns false if no guest could leave them so. */
    bool (*decode)(PMU *pmu);

    /* Optional: what else happens when a counter calls for a PMI. */
    void (*freeze)(PMU *pmu);
} PMUVendor;

static inline uint64_t pmu_value_mask(const PMU *pmu)
{
    return (UINT64_C(1) << pmu->width) - 1;
}

/* The slots that have a counter. */
static inline uint16_t pmu_present(const PMU *pmu)
{
    unsigned fixed = (1 << pmu->profile->vendor->fixed_counters) - 1;

    return ((1 << pmu->counters) - 1) | fixed << PMU_SLOT_FIXED;
}

/* The state at power-on. */
void pmu_init(PMU *pmu, const PMUProfile *profile, uint8_t counters,
              uint8_t width);

/* A write that the vendor's check has allowed. */
void pmu_write(PMU *pmu, uint32_t msr, uint64_t value);

/* After loading a saved state.  Returns false if that is damaged. */
bool pmu_restore(PMU *pmu);

/* Count a batch.  Sets pmi_due if that calls for a PMI. */
void pmu_retire(PMU *pmu, PMUContext context, const PMUCounts *batch);

/*
 * For each quantity, a size that a batch has to reach in at least one of them
 * before it can call for a PMI: at least 1, and UINT64_MAX if it does not
 * matter.  For an event of one quantity, that size does call for one.
 */
void pmu_distances(const PMU *pmu, PMUContext context, PMUCounts *distances);

/*
 * For the vendors: say what the counter in @slot counts in which @contexts,
 * once it is enabled globally too; or work that out from its select register.
 */
void pmu_program(PMU *pmu, unsigned slot, PMUSource source, unsigned contexts,
                 bool interrupt);
void pmu_decode_select(PMU *pmu, unsigned slot, uint64_t extra,
                       unsigned contexts);

void pmu_note_absent(PMUTruth *truth, uint64_t code);

/* Returns false if @selector, a VPMU_TRUTH(), names nothing. */
bool pmu_read_truth(const PMUTruth *truth, uint32_t selector, uint64_t *value);

#endif
