/*
 * What CPUID says of the PMU, and its leaves for the ground truth
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "hw/pmu/vpmu.h"
#include "hw/registerfields.h"
#include "qemu/units.h"

/* Both vendors list their caches in this layout. */
#define CPUID_INTEL_CACHES 0x4
#define CPUID_AMD_CACHES   0x8000001d
FIELD(CACHE_EAX, TYPE, 0, 5)
FIELD(CACHE_EAX, LEVEL, 5, 3)
FIELD(CACHE_EBX, WAYS, 22, 10)

#define CACHE_TYPE_CODE 2

/* Intel's older leaf, with one descriptor that says to use that list. */
#define CPUID_INTEL_DESCRIPTORS 0x2
#define DESCRIPTORS_SEE_LIST    0xff01

/* AMD's older leaves. */
#define CPUID_AMD_L1    0x80000005
#define CPUID_AMD_L2_L3 0x80000006

static uint32_t kib_of(MemoryUnit unit)
{
    const MemoryShape *shape = &vpmu_options()->memory;

    return shape->sets[unit] * shape->ways[unit] * MEMORY_LINE / KiB;
}

static uint32_t amd_l1(MemoryUnit unit)
{
    return MIN(kib_of(unit), UINT8_MAX) << 24 |
           vpmu_options()->memory.ways[unit] << 16 | 1 << 8 | MEMORY_LINE;
}

/* The ways are a code, and we round them down to a power of 2. */
static uint32_t amd_outer(MemoryUnit unit, uint32_t size)
{
    static const uint8_t codes[] = { 1, 2, 4, 6, 8, 10 };

    return size | codes[31 - clz32(vpmu_options()->memory.ways[unit])] << 12 |
           1 << 8 | MEMORY_LINE;
}

/* So that a program which fits its work to the caches fits it to ours. */
static void describe_cache(PMUCpuid *regs)
{
    const MemoryShape *shape = &vpmu_options()->memory;
    unsigned type = FIELD_EX32(regs->eax, CACHE_EAX, TYPE);
    unsigned level = FIELD_EX32(regs->eax, CACHE_EAX, LEVEL);
    MemoryUnit unit = level > 2               ? MEMORY_LLC :
                      level == 2              ? MEMORY_L2 :
                      type == CACHE_TYPE_CODE ? MEMORY_L1I :
                                                MEMORY_L1D;

    if (type) {
        regs->ebx =
            FIELD_DP32(MEMORY_LINE - 1, CACHE_EBX, WAYS, shape->ways[unit] - 1);
        regs->ecx = shape->sets[unit] - 1;
    }
}

static PMUCpuid read_truth(VPMUCpu *vcpu, uint32_t selector)
{
    uint64_t value;

    vpmu_accel()->settle(vcpu);
    if (!pmu_read_truth(&vcpu->pmu.truth, selector, &value)) {
        return (PMUCpuid){ 0 };
    }
    return (PMUCpuid){ .eax = value, .ebx = 1, .edx = value >> 32 };
}

bool vpmu_cpuid(VPMUCpu *vcpu, PMUCpuid *regs)
{
    const PMUVendor *vendor = vcpu->pmu.profile->vendor;
    CPUX86State *env = cpu_env(vcpu->cs);
    uint32_t leaf = env->regs[R_EAX], index = env->regs[R_ECX];
    uint64_t extra = deposit64(env->regs[R_EBX], 32, 32, env->regs[R_EDX]);
    bool hotspots = vpmu_options()->hotspots;
    PMUSource source;

    if (vcpu->cpuid_faults && (env->hflags & HF_CPL_MASK)) {
        return false;
    }

    if (leaf == VPMU_CPUID_SIGNATURE) {
        *regs = (PMUCpuid){ hotspots ? VPMU_CPUID_HOTSPOTS : VPMU_CPUID_EVENT,
                            VPMU_SIGNATURE, VPMU_SIGNATURE, VPMU_SIGNATURE };
    } else if (leaf == VPMU_CPUID_HOTSPOTS && hotspots) {
        *regs = vpmu_hotspots_cpuid(vcpu, index);
    } else if (leaf == VPMU_CPUID_TRUTH) {
        *regs = read_truth(vcpu, index);
    } else if (leaf == VPMU_CPUID_EVENT) {
        *regs = (PMUCpuid){ .eax = vendor->look_up(&vcpu->pmu, index, extra,
                                                   &source) };
    } else if (leaf ==
               (IS_AMD_CPU(env) ? CPUID_AMD_CACHES : CPUID_INTEL_CACHES)) {
        describe_cache(regs);
    } else if (leaf == CPUID_INTEL_DESCRIPTORS && IS_INTEL_CPU(env)) {
        *regs = (PMUCpuid){ .eax = DESCRIPTORS_SEE_LIST };
    } else if (leaf == CPUID_AMD_L1 && IS_AMD_CPU(env)) {
        regs->ecx = amd_l1(MEMORY_L1D);
        regs->edx = amd_l1(MEMORY_L1I);
    } else if (leaf == CPUID_AMD_L2_L3) {
        regs->ecx = amd_outer(MEMORY_L2, kib_of(MEMORY_L2) << 16);
        regs->edx = IS_AMD_CPU(env) ?
                        amd_outer(MEMORY_LLC, kib_of(MEMORY_LLC) / 512 << 18) :
                        0;
    } else {
        vendor->cpuid(&vcpu->pmu, leaf, regs);
    }
    return true;
}
