/*
 * Intel's architectural performance monitoring, version 4
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_INTEL_H
#define HW_PMU_CORE_INTEL_H

#include "hw/pmu/core/pmu.h"

typedef enum PMUAccess {
    PMU_ACCESS_OK,
    PMU_ACCESS_FAULT,   /* the instruction raises #GP */
    PMU_ACCESS_FOREIGN, /* the MSR is not the PMU's */
} PMUAccess;

typedef struct PMUCpuid {
    uint32_t eax, ebx, ecx, edx;
} PMUCpuid;

/* Add the PMU to what the CPU itself answers for @leaf. */
void intel_pmu_cpuid(const PMU *pmu, uint32_t leaf, PMUCpuid *regs);

/*
 * Whether an access succeeds does not depend on the counts, so it can be asked
 * before they are up to date.  That matters: an instruction that faults must
 * not be handed over as retired.
 */
PMUAccess intel_pmu_check_read(const PMU *pmu, uint32_t msr);
PMUAccess intel_pmu_check_write(const PMU *pmu, uint32_t msr, uint64_t value);

/* These take only accesses that the checks allowed. */
uint64_t intel_pmu_read(const PMU *pmu, uint32_t msr);
void intel_pmu_write(PMU *pmu, uint32_t msr, uint64_t value);

/* The slot that RDPMC reads for ECX = @index, or -1 if it raises #GP. */
int intel_pmu_rdpmc_slot(const PMU *pmu, uint32_t index);

/*
 * Decode registers that were loaded from a saved state.  Returns false if no
 * guest could have left them so.
 */
bool intel_pmu_restore(PMU *pmu);

#endif
