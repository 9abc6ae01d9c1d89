/*
 * -device vpmu under KVM: the host's counters, in the profile's shape
 *
 * RDPMC never leaves the kernel, so nothing can be emulated here.  The guest
 * gets KVM's own PMU, with as many counters as the device asks for, and a
 * filter that admits the profile's events.  The host's hardware gives those
 * codes their meaning, so the profile has to be the host's as well.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <linux/kvm.h>

#include "accel/kvm/vpmu.h"
#include "cpu.h"
#include "hw/pmu/core/amd.h"
#include "hw/pmu/vpmu.h"
#include "hw/registerfields.h"
#include "kvm/kvm_i386.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "system/kvm.h"

#define INTEL_CPUID_PERFMON 0xa
FIELD(INTEL_EAX, VERSION, 0, 8)
FIELD(INTEL_EAX, COUNTERS, 8, 8)
FIELD(INTEL_EAX, WIDTH, 16, 8)

FIELD(AMD_EBX, COUNTERS, 0, 4)
#define AMD_CORE_COUNTERS 6

/* The parts of an event's code by which VPMU_CPUID_ADMITTED goes. */
FIELD(CODE, LOW, 0, 16)
FIELD(CODE, HIGH, 32, 4)

static uint32_t ask_kvm(uint32_t leaf, int reg)
{
    return kvm_arch_get_supported_cpuid(kvm_state, leaf, 0, reg);
}

/* Both pmu=on and the filter succeed on a KVM that has no PMU. */
static bool check_host(const PMUProfile *profile, Error **errp)
{
    const PMUProfile *host = pmu_profile_of_host();

    if (!kvm_vm_check_extension(kvm_state, KVM_CAP_PMU_CAPABILITY)) {
        error_setg(errp, "KVM has no PMU to give: the host has no counters, "
                         "has cores of two kinds, has set kvm.enable_pmu=0, or "
                         "runs a Linux before 5.18");
    } else if (!kvm_irqchip_in_kernel()) {
        error_setg(errp, "KVM sends no overflow interrupts with "
                         "kernel-irqchip=off");
    } else if (profile != host) {
        error_setg(errp,
                   "the CPU model has the event codes of %s, and the host "
                   "those of %s; use the model 'host'",
                   profile->name, host ? host->name : "another vendor");
    } else {
        return true;
    }
    return false;
}

/* By default, the profile's number or as near to that as there are. */
static bool choose_counters(VPMUBorrowed *pmu, unsigned offered, Error **errp)
{
    const PMUVendor *vendor = pmu->profile->vendor;

    pmu->counters =
        vpmu_options()->counters ?: MIN(offered, pmu->profile->counters);
    if (offered < vendor->min_counters) {
        error_setg(errp, "KVM has only %u general counters to give", offered);
        return false;
    }
    return vpmu_check_range("counters", pmu->counters, vendor->min_counters,
                            MIN(offered, vendor->max_counters), errp);
}

static bool shape_intel(CPUX86State *env, VPMUBorrowed *pmu, Error **errp)
{
    uint32_t eax = ask_kvm(INTEL_CPUID_PERFMON, R_EAX);

    env->cpuid_level = MAX(env->cpuid_level, INTEL_CPUID_PERFMON);
    pmu->version = FIELD_EX32(eax, INTEL_EAX, VERSION);
    pmu->width = FIELD_EX32(eax, INTEL_EAX, WIDTH);
    return choose_counters(pmu, FIELD_EX32(eax, INTEL_EAX, COUNTERS), errp);
}

/* Only PerfMonV2 states a number.  Before it, one feature bit means six. */
static bool shape_amd(CPUX86State *env, VPMUBorrowed *pmu, Error **errp)
{
    uint64_t *core = &env->features[FEAT_8000_0001_ECX];
    uint64_t *perfmon = &env->features[FEAT_8000_0022_EAX];

    pmu->width = PMU_MAX_WIDTH;
    if (*core & CPUID_EXT3_PERFCORE &&
        *perfmon & CPUID_8000_0022_EAX_PERFMON_V2) {
        uint32_t ebx = ask_kvm(AMD_CPUID_PERFMON, R_EBX);

        env->cpuid_xlevel = MAX(env->cpuid_xlevel, AMD_CPUID_PERFMON);
        pmu->version = 2;
        return choose_counters(pmu, FIELD_EX32(ebx, AMD_EBX, COUNTERS), errp);
    }

    pmu->version = 1;
    if (!choose_counters(pmu,
                         *core & CPUID_EXT3_PERFCORE ? AMD_CORE_COUNTERS :
                                                       AMD_LEGACY_COUNTERS,
                         errp)) {
        return false;
    }
    *perfmon &= ~CPUID_8000_0022_EAX_PERFMON_V2;
    if (pmu->counters == AMD_LEGACY_COUNTERS) {
        *core &= ~CPUID_EXT3_PERFCORE;
    } else if (pmu->counters != AMD_CORE_COUNTERS) {
        error_setg(errp, "without PerfMonV2, 'counters' must be %d or %d",
                   AMD_LEGACY_COUNTERS, AMD_CORE_COUNTERS);
        return false;
    }
    return true;
}

static bool install_filter(const PMUProfile *profile, Error **errp)
{
    struct kvm_pmu_event_filter *filter = g_malloc0(
        sizeof(*filter) + profile->event_count * sizeof(filter->events[0]));
    int ret;

    filter->action = KVM_PMU_EVENT_ALLOW;
    filter->fixed_counter_bitmap = BIT(profile->vendor->fixed_counters) - 1;
    filter->nevents = profile->event_count;
    for (size_t i = 0; i < profile->event_count; i++) {
        filter->events[i] = profile->events[i].code;
    }
    ret = kvm_vm_ioctl(kvm_state, KVM_SET_PMU_EVENT_FILTER, filter);
    g_free(filter);
    if (ret < 0) {
        error_setg_errno(errp, -ret, "KVM refused the event filter");
    }
    return ret >= 0;
}

static bool borrow(const VPMUBorrowed *pmu, Error **errp)
{
    const VPMUBorrowed *first = vpmu_borrowed();

    if (first) {
        if (first->profile != pmu->profile || first->version != pmu->version ||
            first->counters != pmu->counters) {
            error_setg(errp, "this vCPU's features give it another PMU than "
                             "the first one's");
            return false;
        }
        return true;
    }
    if (vpmu_options()->filter && !install_filter(pmu->profile, errp)) {
        return false;
    }
    vpmu_borrow(pmu);
    info_report("vpmu: " VPMU_BORROWED_NOTE);
    return true;
}

bool vpmu_kvm_realize(CPUState *cs, Error **errp)
{
    CPUX86State *env = cpu_env(cs);
    VPMUBorrowed pmu = {
        .profile = pmu_profile_of(env->cpuid_vendor3, env->cpuid_version),
    };

    if (!vpmu_device_present()) {
        return true;
    }
    if (!check_host(pmu.profile, errp) ||
        !(IS_AMD_CPU(env) ? shape_amd : shape_intel)(env, &pmu, errp) ||
        !borrow(&pmu, errp)) {
        return false;
    }
    vpmu_kvm_keep_state(cs);
    return true;
}

uint32_t vpmu_kvm_counters(uint32_t offered)
{
    return vpmu_borrowed() ? vpmu_borrowed()->counters : offered;
}

static struct kvm_cpuid_entry2 *find_leaf(struct kvm_cpuid2 *table,
                                          uint32_t leaf, uint32_t subleaf)
{
    for (uint32_t i = 0; i < table->nent; i++) {
        if (table->entries[i].function == leaf &&
            table->entries[i].index == subleaf) {
            return &table->entries[i];
        }
    }
    return NULL;
}

static void admit(struct kvm_cpuid2 *table, uint64_t code, bool amd)
{
    uint32_t low = FIELD_EX64(code, CODE, LOW);
    struct kvm_cpuid_entry2 *entry = find_leaf(table, VPMU_CPUID_ADMITTED, low);

    if (!entry) {
        entry = &table->entries[table->nent++];
        *entry = (struct kvm_cpuid_entry2){
            .function = VPMU_CPUID_ADMITTED,
            .index = low,
            .flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
        };
    }
    /* On Intel those bits are no part of the code, and are not filtered. */
    entry->eax |= amd ? BIT(FIELD_EX64(code, CODE, HIGH)) : UINT16_MAX;
}

/* A filtered event reads 0, which would look like an answer.  So publish it. */
void vpmu_kvm_add_leaves(struct kvm_cpuid2 *table, uint32_t limit)
{
    static const struct kvm_cpuid_entry2 fixed[] = {
        { .function = VPMU_CPUID_SIGNATURE,
          .eax = VPMU_CPUID_ADMITTED,
          .ebx = VPMU_SIGNATURE,
          .ecx = VPMU_SIGNATURE,
          .edx = VPMU_SIGNATURE },
        { .function = VPMU_CPUID_EVENT, .eax = VPMU_EVENT_BORROWED },
    };
    const VPMUBorrowed *pmu = vpmu_borrowed();

    /* Hyper-V's leaves push KVM's own to our place. */
    if (!pmu || !vpmu_options()->filter ||
        find_leaf(table, VPMU_CPUID_SIGNATURE, 0)) {
        return;
    }
    assert(table->nent + ARRAY_SIZE(fixed) + pmu->profile->event_count <=
           limit);
    memcpy(&table->entries[table->nent], fixed, sizeof(fixed));
    table->nent += ARRAY_SIZE(fixed);
    for (size_t i = 0; i < pmu->profile->event_count; i++) {
        admit(table, pmu->profile->events[i].code,
              pmu->profile != &pmu_profile_skylake);
    }
}
