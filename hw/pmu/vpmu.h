/*
 * vpmu: the x86 core PMU, emulated
 *
 * The device's interfaces to the x86 CPU and to accelerators.  Whatever takes
 * a VPMUCpu runs on that vCPU's thread, or while the vCPU is stopped.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_VPMU_H
#define HW_PMU_VPMU_H

#include "hw/pmu/core/intel.h"

#define TYPE_VPMU "vpmu"

#define VPMU_MIN_QUANTUM 100
#define VPMU_MAX_QUANTUM 1000000

typedef struct VPMUOptions {
    uint8_t counters;
    uint8_t width;
    bool lockstep;
    bool pace;
    uint32_t quantum;
    uint64_t seed;
} VPMUOptions;

/* Those of -device vpmu, or the defaults if there is none. */
const VPMUOptions *vpmu_options(void);
bool vpmu_device_present(void);

typedef struct VPMUCpu {
    CPUState *cs;
    PMU pmu;
} VPMUCpu;

typedef struct VPMUAccelOps {
    void (*attach)(VPMUCpu *vcpu);
    void (*detach)(VPMUCpu *vcpu);
    /*
     * Hand the core all that was retired, up to and including the current
     * instruction, which must not fault afterwards.
     */
    void (*settle)(VPMUCpu *vcpu);
    /* The registers changed: ask the core for its distances again. */
    void (*rearm)(VPMUCpu *vcpu);
} VPMUAccelOps;

/* For the accelerator in use, before any CPU is realized. */
void vpmu_set_accel(const VPMUAccelOps *ops);

/* For the accelerator, between two instructions, when pmi_due is set. */
void vpmu_raise_pmi(VPMUCpu *vcpu);

/*
 * For the CPU.  vpmu_cpu_check() settles its "pmu" property; realize then gives
 * it a PMU if it is to have one, and cannot fail.
 */
bool vpmu_cpu_check(CPUState *cs, Error **errp);
void vpmu_cpu_realize(CPUState *cs);
void vpmu_cpu_unrealize(CPUState *cs);

/* The instructions, each of which must be the last of its block. */
void vpmu_cpuid(VPMUCpu *vcpu, uint32_t leaf, uint32_t index, PMUCpuid *regs);
PMUAccess vpmu_rdmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t *value);
PMUAccess vpmu_wrmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t value);
PMUAccess vpmu_rdpmc(VPMUCpu *vcpu, uint32_t index, uint64_t *value);

#endif
