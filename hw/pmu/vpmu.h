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

#include "hw/pmu/core/pmu.h"
#include "hw/pmu/model/memory.h"
#include "hw/pmu/model/predictor.h"

#define TYPE_VPMU "vpmu"

#define VPMU_MIN_QUANTUM 100
#define VPMU_MAX_QUANTUM 1000000

typedef struct VPMUOptions {
    uint8_t counters; /* 0 for the profile's own number */
    uint8_t width;
    bool filter; /* under KVM, admit only the profile's events */
    bool lockstep;
    bool pace;
    uint32_t quantum;
    uint64_t seed;
    bool detailed; /* misses cost cycles */
    MemoryShape memory;
    uint32_t predictor; /* counters, and the entries of its stack */
    uint32_t return_stack;
    PMUFaultRates faults;
    bool hotspots;
} VPMUOptions;

/* Those of -device vpmu, or the defaults if there is none. */
const VPMUOptions *vpmu_options(void);
bool vpmu_device_present(void);

/* Those that shape the models, as they are written on the command line. */
char *vpmu_model_properties(void);

bool vpmu_check_range(const char *name, uint32_t value, uint32_t min,
                      uint32_t max, Error **errp);

/* Refuse those that mean nothing under this accelerator. */
bool vpmu_check_properties(bool kvm, Error **errp);

/* Under KVM nothing is emulated, and each vCPU has one of these instead. */
typedef struct VPMUBorrowed {
    const PMUProfile *profile;
    uint8_t version;
    uint8_t counters;
    uint8_t width;
} VPMUBorrowed;

void vpmu_borrow(const VPMUBorrowed *pmu);
/* NULL unless that was called. */
const VPMUBorrowed *vpmu_borrowed(void);

#define VPMU_KIND_SIZE 320

/* Whether a state comes from such a PMU as this one; reports why not. */
bool vpmu_check_kind(const char saved[VPMU_KIND_SIZE], const char *own);

typedef struct Hotspots Hotspots;

typedef struct VPMUCpu {
    CPUState *cs;
    bool cpuid_faults;
    PMU pmu;
    MemoryCpu *memory; /* once that model has started */
    Predictor predictor;
    Hotspots *hotspots;              /* once the guest has asked for them */
    char saved_kind[VPMU_KIND_SIZE]; /* of the PMU that a state comes from */
} VPMUCpu;

typedef struct VPMUAccelOps {
    void (*attach)(VPMUCpu *vcpu);
    void (*detach)(VPMUCpu *vcpu);
    /*
     * Hand the core all that was retired, up to and including the current
     * instruction, which must not fault afterwards.
     */
    void (*settle)(VPMUCpu *vcpu);
    /*
     * The registers changed: ask the core for its distances and models again.
     */
    void (*rearm)(VPMUCpu *vcpu);
} VPMUAccelOps;

/* For the accelerator in use, before any CPU is realized. */
void vpmu_set_accel(const VPMUAccelOps *ops);
const VPMUAccelOps *vpmu_accel(void);

/* For the accelerator, between two instructions, when pmi_due is set. */
void vpmu_raise_pmi(VPMUCpu *vcpu);

/*
 * For the accelerator, if there are hotspots: between any two blocks, with all
 * settled.  Returns true if the next block must be a single instruction.
 */
bool vpmu_hotspots_mark(VPMUCpu *vcpu);

/*
 * For the CPU.  vpmu_cpu_check() settles its "pmu" property; realize then gives
 * it a PMU if it is to have one, and cannot fail.
 */
bool vpmu_cpu_check(CPUState *cs, Error **errp);
void vpmu_cpu_realize(CPUState *cs);
void vpmu_cpu_unrealize(CPUState *cs);

/*
 * The instructions, each of which must be the last of its block.  CPUID is
 * given the CPU's own answer to amend, and returns false to raise #GP.
 */
bool vpmu_cpuid(VPMUCpu *vcpu, PMUCpuid *regs);
PMUAccess vpmu_rdmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t *value);
PMUAccess vpmu_wrmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t value);
PMUAccess vpmu_rdpmc(VPMUCpu *vcpu, uint32_t index, uint64_t *value);

/*
 * Within the device: start the models that the core needs, here or everywhere.
 */
void vpmu_models_start(VPMUCpu *vcpu);
void vpmu_models_spread(VPMUCpu *vcpu);
void vpmu_models_stop(VPMUCpu *vcpu);
extern const VMStateDescription vmstate_vpmu_models;

PMUCpuid vpmu_hotspots_cpuid(VPMUCpu *vcpu, uint32_t request);
void vpmu_hotspots_reset(VPMUCpu *vcpu);
void vpmu_hotspots_free(VPMUCpu *vcpu);

#endif
