/*
 * The PMU of one vCPU: its instructions, interrupt, reset and migration
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "hw/i386/apic.h"
#include "hw/pmu/core/amd.h"
#include "hw/pmu/vpmu.h"
#include "hw/qdev-properties.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "system/kvm.h"
#include "system/reset.h"
#include "trace/trace-hw_pmu.h"

#define CPUID_LEVEL_PERFMON 0xa

#define MISC_ENABLE_PERFMON (1u << 7)
#define MISC_ENABLE_NO_BTS  (1u << 11)
#define MISC_ENABLE_NO_PEBS (1u << 12)

/* rr needs to trap CPUID, to hide RDRAND from what it records. */
#define MSR_PLATFORM_INFO     0xce
#define PLATFORM_CPUID_FAULTS (1u << 31)
#define PLATFORM_1_GHZ        (10 << 8)
#define MSR_MISC_FEATURES     0x140

static const VPMUAccelOps *accel;

void vpmu_set_accel(const VPMUAccelOps *ops)
{
    accel = ops;
}

const VPMUAccelOps *vpmu_accel(void)
{
    return accel;
}

static const PMUVendor *vendor_of(const VPMUCpu *vcpu)
{
    return vcpu->pmu.profile->vendor;
}

/* Registers of an Intel CPU that are not the PMU's, but go with one. */
static PMUAccess read_related(VPMUCpu *vcpu, uint32_t msr, uint64_t *value)
{
    switch (msr) {
    case MSR_IA32_MISC_ENABLE:
        *value = cpu_env(vcpu->cs)->msr_ia32_misc_enable | MISC_ENABLE_PERFMON |
                 MISC_ENABLE_NO_BTS | MISC_ENABLE_NO_PEBS;
        return PMU_ACCESS_OK;
    case MSR_PLATFORM_INFO:
        *value = PLATFORM_CPUID_FAULTS | PLATFORM_1_GHZ;
        return PMU_ACCESS_OK;
    case MSR_MISC_FEATURES:
        *value = vcpu->cpuid_faults;
        return PMU_ACCESS_OK;
    default:
        return PMU_ACCESS_FOREIGN;
    }
}

PMUAccess vpmu_rdmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t *value)
{
    PMUAccess access = vendor_of(vcpu)->check_read(&vcpu->pmu, msr);

    if (access == PMU_ACCESS_OK) {
        accel->settle(vcpu);
        *value = vendor_of(vcpu)->read(&vcpu->pmu, msr);
        trace_vpmu_read(vcpu->cs->cpu_index, msr, *value);
    } else if (access == PMU_ACCESS_FAULT) {
        trace_vpmu_refuse(vcpu->cs->cpu_index, "rdmsr", msr);
    } else if (IS_INTEL_CPU(cpu_env(vcpu->cs))) {
        return read_related(vcpu, msr, value);
    }
    return access;
}

PMUAccess vpmu_wrmsr(VPMUCpu *vcpu, uint32_t msr, uint64_t value)
{
    PMUAccess access = vendor_of(vcpu)->check_write(&vcpu->pmu, msr, value);
    uint8_t models = vcpu->pmu.models;

    if (access == PMU_ACCESS_OK) {
        trace_vpmu_write(vcpu->cs->cpu_index, msr, value);
        accel->settle(vcpu);
        pmu_write(&vcpu->pmu, msr, value);
        if (vcpu->pmu.models != models) {
            vpmu_models_spread(vcpu);
        }
        accel->rearm(vcpu);
    } else if (access == PMU_ACCESS_FAULT) {
        trace_vpmu_refuse(vcpu->cs->cpu_index, "wrmsr", msr);
    } else if (msr == MSR_MISC_FEATURES && IS_INTEL_CPU(cpu_env(vcpu->cs))) {
        if (value > 1) {
            return PMU_ACCESS_FAULT;
        }
        vcpu->cpuid_faults = value;
        return PMU_ACCESS_OK;
    }
    return access;
}

PMUAccess vpmu_rdpmc(VPMUCpu *vcpu, uint32_t index, uint64_t *value)
{
    int slot = vendor_of(vcpu)->rdpmc_slot(&vcpu->pmu, index);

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

    vcpu->pmu.pmi_due = false;
    if (!pmu_faults_pass(&vcpu->pmu.faults)) {
        return;
    }

    BQL_LOCK_GUARD();
    if (vendor_of(vcpu)->freeze) {
        vendor_of(vcpu)->freeze(&vcpu->pmu);
    }
    delivered = apic && apic_deliver_pmi(apic, vendor_of(vcpu)->masks_lvt);
    vcpu->pmu.truth.pmis += delivered;
    trace_vpmu_overflow(vcpu->cs->cpu_index, vcpu->pmu.overflowed, delivered);
}

static const PMUProfile *profile_of(CPUX86State *env)
{
    return pmu_profile_of(env->cpuid_vendor3, env->cpuid_version);
}

/* The machine's reset, not the CPU's: INIT leaves the counters alone. */
static void vpmu_cpu_reset(void *opaque)
{
    VPMUCpu *vcpu = opaque;
    const VPMUOptions *options = vpmu_options();
    const PMUProfile *profile = profile_of(cpu_env(vcpu->cs));

    vpmu_models_stop(vcpu);
    pmu_init(&vcpu->pmu, profile, options->counters ?: profile->counters,
             options->width);
    vcpu->pmu.faults.rates = options->faults;
    vcpu->pmu.faults.random = options->seed ^ (uint64_t)vcpu->cs->cpu_index
                                                  << 32;
    vpmu_hotspots_reset(vcpu);
    vcpu->cpuid_faults = false;
    if (options->detailed) {
        vcpu->pmu.models = PMU_MODEL_MEMORY | PMU_MODEL_PREDICTOR;
    }
    vpmu_models_start(vcpu);
}

/* All that a guest could tell apart. */
static void describe(const VPMUCpu *vcpu, char kind[VPMU_KIND_SIZE])
{
    const PMUFaultRates *rates = &vcpu->pmu.faults.rates;
    g_autofree char *models = vpmu_model_properties();
    g_autofree char *faults =
        g_strdup_printf(",pmi-faults=%u/%u/%u/%u", rates->skid, rates->late,
                        rates->lost, rates->spurious);

    memset(kind, 0, VPMU_KIND_SIZE);
    snprintf(kind, VPMU_KIND_SIZE, "%s,counters=%u,width=%u,%s%s%s",
             vcpu->pmu.profile->name, vcpu->pmu.counters, vcpu->pmu.width,
             models, pmu_faults_wanted(rates) ? faults : "",
             vpmu_options()->hotspots ? ",hotspots=on" : "");
}

bool vpmu_check_kind(const char saved[VPMU_KIND_SIZE], const char *own)
{
    if (strncmp(own, saved, VPMU_KIND_SIZE) != 0) {
        error_report("vpmu: the state was saved with %.*s, but this PMU is %s",
                     VPMU_KIND_SIZE, saved, own);
        return false;
    }
    return true;
}

static int vpmu_cpu_pre_save(void *opaque)
{
    VPMUCpu *vcpu = opaque;

    describe(vcpu, vcpu->saved_kind);
    return 0;
}

static int vpmu_cpu_pre_load(void *opaque)
{
    vpmu_cpu_reset(opaque);
    return 0;
}

static int vpmu_cpu_post_load(void *opaque, int version_id)
{
    VPMUCpu *vcpu = opaque;
    char kind[VPMU_KIND_SIZE];

    describe(vcpu, kind);
    if (vpmu_check_kind(vcpu->saved_kind, kind)) {
        if (pmu_restore(&vcpu->pmu)) {
            vpmu_models_start(vcpu);
            return 0;
        }
        error_report("vpmu: the saved state of vCPU %d is damaged",
                     vcpu->cs->cpu_index);
    }
    vpmu_cpu_reset(vcpu);
    return -EINVAL;
}

static bool faults_needed(void *opaque)
{
    return pmu_faults_wanted(&vpmu_options()->faults);
}

static const VMStateDescription vmstate_vpmu_faults = {
    .name = "vpmu/faults",
    .version_id = 1,
    .minimum_version_id = 1,
    .needed = faults_needed,
    .fields =
        (const VMStateField[]){
            VMSTATE_UINT64(pmu.faults.random, VPMUCpu),
            VMSTATE_UINT8(pmu.faults.held, VPMUCpu),
            VMSTATE_UINT32(pmu.faults.countdown, VPMUCpu),
            VMSTATE_END_OF_LIST(),
        },
};

static const VMStateDescription *const vpmu_subsections[] = {
    &vmstate_vpmu_faults,
    NULL,
};

/* A vCPU that is not running has nothing left to settle, and no PMI due. */
static const VMStateDescription vmstate_vpmu_cpu = {
    .name = "vpmu",
    .version_id = 1,
    .minimum_version_id = 1,
    .pre_save = vpmu_cpu_pre_save,
    .pre_load = vpmu_cpu_pre_load,
    .post_load = vpmu_cpu_post_load,
    .fields =
        (const VMStateField[]){
            VMSTATE_BUFFER_UNSAFE(saved_kind, VPMUCpu, 0, VPMU_KIND_SIZE),
            VMSTATE_BOOL(cpuid_faults, VPMUCpu),
            VMSTATE_UINT64_ARRAY(pmu.value, VPMUCpu, PMU_SLOTS),
            VMSTATE_UINT64_ARRAY(pmu.select, VPMUCpu, PMU_MAX_COUNTERS),
            VMSTATE_UINT16(pmu.fixed_control, VPMUCpu),
            VMSTATE_UINT16(pmu.enabled, VPMUCpu),
            VMSTATE_UINT16(pmu.overflowed, VPMUCpu),
            VMSTATE_UINT64(pmu.indicators, VPMUCpu),
            VMSTATE_UINT64_ARRAY(pmu.offcore, VPMUCpu, 2),
            VMSTATE_UINT16(pmu.debug_control, VPMUCpu),
            VMSTATE_UINT64_ARRAY(pmu.lbr.from, VPMUCpu, LBR_ENTRIES),
            VMSTATE_UINT64_ARRAY(pmu.lbr.to, VPMUCpu, LBR_ENTRIES),
            VMSTATE_UINT64_ARRAY(pmu.lbr.info, VPMUCpu, LBR_ENTRIES),
            VMSTATE_UINT64(pmu.lbr.last_cycle, VPMUCpu),
            VMSTATE_UINT32(pmu.lbr.top, VPMUCpu),
            VMSTATE_UINT16(pmu.lbr.select, VPMUCpu),
            VMSTATE_UINT8(pmu.models, VPMUCpu),
            VMSTATE_UINT64_ARRAY(pmu.truth.tally[PMU_RING_USER].of, VPMUCpu,
                                 VPMU_QUANTITY_COUNT),
            VMSTATE_UINT64_ARRAY(pmu.truth.tally[PMU_RING_KERNEL].of, VPMUCpu,
                                 VPMU_QUANTITY_COUNT),
            VMSTATE_UINT64_ARRAY(pmu.truth.counted.of, VPMUCpu,
                                 VPMU_QUANTITY_COUNT),
            VMSTATE_UINT64(pmu.truth.pmis, VPMUCpu),
            VMSTATE_UINT64(pmu.truth.msr_writes, VPMUCpu),
            VMSTATE_UINT64_ARRAY(pmu.truth.absent, VPMUCpu, PMU_MAX_ABSENT),
            VMSTATE_UINT32(pmu.truth.absent_count, VPMUCpu),
            VMSTATE_END_OF_LIST(),
        },
    .subsections = vpmu_subsections,
};

/* Version 1 holds 37 quantities; any more belong in a subsection. */
QEMU_BUILD_BUG_ON(VPMU_QUANTITY_COUNT != 37);

static bool wants_pmu(X86CPU *cpu)
{
    return cpu->enable_pmu && accel && profile_of(&cpu->env);
}

static bool check_profile(const PMUProfile *profile, Error **errp)
{
    const VPMUOptions *options = vpmu_options();
    const PMUVendor *vendor = profile->vendor;

    return vpmu_check_range("counters", options->counters ?: profile->counters,
                            vendor->min_counters, vendor->max_counters, errp) &&
           vpmu_check_range("width", options->width, vendor->min_width,
                            PMU_MAX_WIDTH, errp);
}

bool vpmu_cpu_check(CPUState *cs, Error **errp)
{
    X86CPU *cpu = X86_CPU(cs);
    CPUX86State *env = &cpu->env;
    const PMUProfile *profile = profile_of(env);

    if (vpmu_device_present()) {
        if (!accel && !kvm_enabled()) {
            error_setg(errp, "vpmu needs the TCG or KVM accelerator");
            return false;
        }
        if (!profile) {
            error_setg(errp, "vpmu needs an Intel or AMD CPU model");
            return false;
        }
        if (!first_cpu && !vpmu_check_properties(kvm_enabled(), errp)) {
            return false;
        }
        if (!cpu->enable_pmu && qdev_find_global_prop(OBJECT(cpu), "pmu")) {
            error_setg(errp, "the CPU's pmu=off contradicts -device vpmu; "
                             "remove one");
            return false;
        }
        cpu->enable_pmu = true;
    }
    if (!wants_pmu(cpu)) {
        return true;
    }

    /* Make room for the leaf that describes it. */
    if (profile == &pmu_profile_skylake) {
        env->cpuid_level = MAX(env->cpuid_level, CPUID_LEVEL_PERFMON);
    } else if (profile == &pmu_profile_zen) {
        env->cpuid_xlevel = MAX(env->cpuid_xlevel, AMD_CPUID_PERFMON);
    }
    return check_profile(profile, errp);
}

void vpmu_cpu_realize(CPUState *cs)
{
    VPMUCpu *vcpu;

    if (!wants_pmu(X86_CPU(cs))) {
        return;
    }
    vcpu = X86_CPU(cs)->vpmu = g_new0(VPMUCpu, 1);
    vcpu->cs = cs;
    accel->attach(vcpu);
    vpmu_cpu_reset(vcpu);
    if (vpmu_options()->lockstep) {
        /* One that is plugged in later joins the models that run already. */
        vcpu->pmu.models = X86_CPU(first_cpu)->vpmu->pmu.models;
        vpmu_models_start(vcpu);
    }
    qemu_register_reset(vpmu_cpu_reset, vcpu);
    vmstate_register(NULL, cs->cpu_index, &vmstate_vpmu_cpu, vcpu);
    vmstate_register(NULL, cs->cpu_index, &vmstate_vpmu_models, vcpu);
}

void vpmu_cpu_unrealize(CPUState *cs)
{
    VPMUCpu *vcpu = X86_CPU(cs)->vpmu;

    if (vcpu) {
        vmstate_unregister(NULL, &vmstate_vpmu_models, vcpu);
        vmstate_unregister(NULL, &vmstate_vpmu_cpu, vcpu);
        qemu_unregister_reset(vpmu_cpu_reset, vcpu);
        vpmu_models_stop(vcpu);
        vpmu_hotspots_free(vcpu);
        accel->detach(vcpu);
        g_clear_pointer(&X86_CPU(cs)->vpmu, g_free);
    }
}
