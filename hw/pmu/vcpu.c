/*
 * The PMU of one vCPU: its instructions, interrupt, reset and migration
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "hw/i386/apic.h"
#include "hw/pmu/vpmu.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "system/reset.h"
#include "trace/trace-hw_pmu.h"

#define CPUID_LEVEL_PERFMON 0xa

#define MISC_ENABLE_PERFMON (1u << 7)
#define MISC_ENABLE_NO_BTS  (1u << 11)
#define MISC_ENABLE_NO_PEBS (1u << 12)

static const VPMUAccelOps *accel;

void vpmu_set_accel(const VPMUAccelOps *ops)
{
    accel = ops;
}

void vpmu_cpuid(VPMUCpu *vcpu, uint32_t leaf, uint32_t index, PMUCpuid *regs)
{
    uint64_t value;

    switch (leaf) {
    case VPMU_CPUID_SIGNATURE:
        *regs = (PMUCpuid){ VPMU_CPUID_TRUTH, VPMU_SIGNATURE, VPMU_SIGNATURE,
                            VPMU_SIGNATURE };
        break;
    case VPMU_CPUID_TRUTH:
        accel->settle(vcpu);
        if (pmu_read_truth(&vcpu->pmu.truth, index, &value)) {
            *regs = (PMUCpuid){ .eax = value, .ebx = 1, .edx = value >> 32 };
        } else {
            *regs = (PMUCpuid){ 0 };
        }
        break;
    default:
        intel_pmu_cpuid(&vcpu->pmu, leaf, regs);
        break;
    }
}

PMUAccess vpmu_rdmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t *value)
{
    PMUAccess access = intel_pmu_check_read(&vcpu->pmu, msr);

    if (access == PMU_ACCESS_OK) {
        accel->settle(vcpu);
        *value = intel_pmu_read(&vcpu->pmu, msr);
        trace_vpmu_read(vcpu->cs->cpu_index, msr, *value);
    } else if (access == PMU_ACCESS_FAULT) {
        trace_vpmu_refuse(vcpu->cs->cpu_index, "rdmsr", msr);
    } else if (msr == MSR_IA32_MISC_ENABLE) {
        /* The CPU owns this register, but for three read-only bits. */
        *value = cpu_env(vcpu->cs)->msr_ia32_misc_enable | MISC_ENABLE_PERFMON |
                 MISC_ENABLE_NO_BTS | MISC_ENABLE_NO_PEBS;
        access = PMU_ACCESS_OK;
    }
    return access;
}

PMUAccess vpmu_wrmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t value)
{
    PMUAccess access = intel_pmu_check_write(&vcpu->pmu, msr, value);

    if (access == PMU_ACCESS_OK) {
        trace_vpmu_write(vcpu->cs->cpu_index, msr, value);
        accel->settle(vcpu);
        intel_pmu_write(&vcpu->pmu, msr, value);
        accel->rearm(vcpu);
    } else if (access == PMU_ACCESS_FAULT) {
        trace_vpmu_refuse(vcpu->cs->cpu_index, "wrmsr", msr);
    }
    return access;
}

PMUAccess vpmu_rdpmc(VPMUCpu *vcpu, uint32_t index, uint64_t *value)
{
    int slot = intel_pmu_rdpmc_slot(&vcpu->pmu, index);

    if (slot < 0) {
        trace_vpmu_refuse(vcpu->cs->cpu_index, "rdpmc", index);
        return PMU_ACCESS_FAULT;
    }
    accel->settle(vcpu);
    *value = vcpu->pmu.value[slot];
    trace_vpmu_rdpmc(vcpu->cs->cpu_index, index, *value);
    return PMU_ACCESS_OK;
}

void vpmu_raise_pmi(VPMUCpu *vcpu)
{
    DeviceState *apic = X86_CPU(vcpu->cs)->apic_state;
    bool delivered;

    BQL_LOCK_GUARD();
    delivered = apic && apic_deliver_pmi(apic);
    vcpu->pmu.pmi_due = false;
    vcpu->pmu.truth.pmis += delivered;
    trace_vpmu_overflow(vcpu->cs->cpu_index, vcpu->pmu.overflowed, delivered);
}

/* The machine's reset, not the CPU's: INIT leaves the counters alone. */
static void vpmu_cpu_reset(void *opaque)
{
    VPMUCpu *vcpu = opaque;
    const VPMUOptions *options = vpmu_options();

    pmu_init(&vcpu->pmu, &pmu_profile_skylake, options->counters,
             options->width);
}

static int vpmu_cpu_post_load(void *opaque, int version_id)
{
    VPMUCpu *vcpu = opaque;
    const VPMUOptions *options = vpmu_options();
    PMU *pmu = &vcpu->pmu;

    if (pmu->counters != options->counters || pmu->width != options->width) {
        error_report("vpmu: the state was saved with counters=%u,width=%u, "
                     "but this PMU has counters=%u,width=%u",
                     pmu->counters, pmu->width, options->counters,
                     options->width);
    } else if (!intel_pmu_restore(pmu)) {
        error_report("vpmu: the saved state of vCPU %d is damaged",
                     vcpu->cs->cpu_index);
    } else {
        return 0;
    }
    vpmu_cpu_reset(vcpu);
    return -EINVAL;
}

/* A vCPU that is not running has nothing left to settle, and no PMI due. */
static const VMStateDescription vmstate_vpmu_cpu = {
    .name = "vpmu",
    .version_id = 1,
    .minimum_version_id = 1,
    .post_load = vpmu_cpu_post_load,
    .fields =
        (const VMStateField[]){
            VMSTATE_UINT8(pmu.counters, VPMUCpu),
            VMSTATE_UINT8(pmu.width, VPMUCpu),
            VMSTATE_UINT64_ARRAY(pmu.value, VPMUCpu, PMU_SLOTS),
            VMSTATE_UINT32_ARRAY(pmu.select, VPMUCpu, PMU_MAX_COUNTERS),
            VMSTATE_UINT16(pmu.fixed_control, VPMUCpu),
            VMSTATE_UINT16(pmu.enabled, VPMUCpu),
            VMSTATE_UINT16(pmu.overflowed, VPMUCpu),
            VMSTATE_UINT64(pmu.indicators, VPMUCpu),
            VMSTATE_UINT64_ARRAY(pmu.truth.tally[PMU_RING_USER].of, VPMUCpu,
                                 VPMU_QUANTITY_COUNT),
            VMSTATE_UINT64_ARRAY(pmu.truth.tally[PMU_RING_KERNEL].of, VPMUCpu,
                                 VPMU_QUANTITY_COUNT),
            VMSTATE_UINT64_ARRAY(pmu.truth.counted.of, VPMUCpu,
                                 VPMU_QUANTITY_COUNT),
            VMSTATE_UINT64(pmu.truth.pmis, VPMUCpu),
            VMSTATE_UINT64(pmu.truth.msr_writes, VPMUCpu),
            VMSTATE_UINT32_ARRAY(pmu.truth.absent, VPMUCpu, PMU_MAX_ABSENT),
            VMSTATE_UINT32(pmu.truth.absent_count, VPMUCpu),
            VMSTATE_END_OF_LIST(),
        },
};

/* Version 1 holds 11 quantities; any more belong in a subsection. */
QEMU_BUILD_BUG_ON(VPMU_QUANTITY_COUNT != 11);

static bool wants_pmu(X86CPU *cpu)
{
    /* "max" has pmu=on without being asked, and AMD's name. */
    return cpu->enable_pmu && accel && IS_INTEL_CPU(&cpu->env);
}

bool vpmu_cpu_check(CPUState *cs, Error **errp)
{
    ERRP_GUARD();
    X86CPU *cpu = X86_CPU(cs);

    if (vpmu_device_present()) {
        if (!accel) {
            error_setg(errp, "vpmu needs the TCG accelerator");
            return false;
        }
        if (!IS_INTEL_CPU(&cpu->env)) {
            error_setg(errp, "vpmu needs an Intel CPU model");
            error_append_hint(errp, "Try -cpu Skylake-Client-v4.\n");
            return false;
        }
        cpu->enable_pmu = true;
    }
    if (wants_pmu(cpu) && cpu->env.cpuid_level < CPUID_LEVEL_PERFMON) {
        error_setg(errp, "a PMU needs CPUID level %d, and this CPU has %u",
                   CPUID_LEVEL_PERFMON, cpu->env.cpuid_level);
        error_append_hint(errp, "Try -cpu Skylake-Client-v4.\n");
        return false;
    }
    return true;
}

void vpmu_cpu_realize(CPUState *cs)
{
    X86CPU *cpu = X86_CPU(cs);

    if (wants_pmu(cpu)) {
        cpu->vpmu = g_new(VPMUCpu, 1);
        cpu->vpmu->cs = cs;
        vpmu_cpu_reset(cpu->vpmu);
        accel->attach(cpu->vpmu);
        qemu_register_reset(vpmu_cpu_reset, cpu->vpmu);
        vmstate_register(NULL, cs->cpu_index, &vmstate_vpmu_cpu, cpu->vpmu);
    }
}

void vpmu_cpu_unrealize(CPUState *cs)
{
    VPMUCpu *vcpu = g_steal_pointer(&X86_CPU(cs)->vpmu);

    if (vcpu) {
        vmstate_unregister(NULL, &vmstate_vpmu_cpu, vcpu);
        qemu_unregister_reset(vpmu_cpu_reset, vcpu);
        accel->detach(vcpu);
        g_free(vcpu);
    }
}
