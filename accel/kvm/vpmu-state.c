/*
 * -device vpmu under KVM: reset and migration
 *
 * QEMU keeps Intel's registers with the rest of the CPU, and knows nothing of
 * AMD's.  Those are kept here, with the kind of PMU for both vendors.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <linux/kvm.h>

#include "accel/kvm/vpmu.h"
#include "cpu.h"
#include "hw/boards.h"
#include "hw/pmu/core/amd.h"
#include "hw/pmu/vpmu.h"
#include "migration/vmstate.h"
#include "qemu/error-report.h"
#include "system/kvm.h"
#include "system/reset.h"

#define MAX_MSRS (2 * PMU_MAX_COUNTERS + 2)

typedef struct Registers {
    uint64_t value[PMU_MAX_COUNTERS];
    uint64_t select[PMU_MAX_COUNTERS];
    uint64_t status;
    uint64_t control;
} Registers;

typedef struct State {
    char saved_kind[VPMU_KIND_SIZE];
    uint32_t max_cpus;
    Registers *of; /* by cpu_index, as KVM last gave them or is to take them */
} State;

static State state;

static uint64_t all_counters(void)
{
    return BIT(vpmu_borrowed()->counters) - 1;
}

static void reset_registers(Registers *registers)
{
    *registers = (Registers){ .control = all_counters() };
}

static void reset_all(void *unused)
{
    for (uint32_t i = 0; i < state.max_cpus; i++) {
        reset_registers(&state.of[i]);
    }
}

/* A struct kvm_msrs with room for its entries, and where those belong. */
typedef struct Transfer {
    uint32_t count, pad;
    struct kvm_msr_entry entries[MAX_MSRS];
    uint64_t *place[MAX_MSRS];
} Transfer;

QEMU_BUILD_BUG_ON(offsetof(Transfer, entries) != sizeof(struct kvm_msrs));

static void include(Transfer *t, uint32_t msr, uint64_t *place)
{
    t->place[t->count] = place;
    t->entries[t->count++] =
        (struct kvm_msr_entry){ .index = msr, .data = *place };
}

/* The order does not matter: nothing counts until the vCPU runs again. */
static int transfer(CPUState *cs, unsigned long request)
{
    bool core = cpu_env(cs)->features[FEAT_8000_0001_ECX] & CPUID_EXT3_PERFCORE;
    const VPMUBorrowed *pmu = vpmu_borrowed();
    Transfer t = { 0 };
    Registers *registers;
    int done;

    if (!pmu || !IS_AMD_CPU(cpu_env(cs))) {
        return 0;
    }
    registers = &state.of[cs->cpu_index];
    for (unsigned i = 0; i < pmu->counters; i++) {
        include(&t,
                core ? AMD_MSR_CORE + 2 * i + 1 : AMD_MSR_LEGACY_COUNTER + i,
                &registers->value[i]);
        include(&t, core ? AMD_MSR_CORE + 2 * i : AMD_MSR_LEGACY_SELECT + i,
                &registers->select[i]);
    }
    if (pmu->version > 1) {
        include(&t, AMD_MSR_GLOBAL, &registers->status);
        include(&t, AMD_MSR_GLOBAL + 1, &registers->control);
    }

    done = kvm_vcpu_ioctl(cs, request, &t);
    if (done != (int)t.count) {
        return done < 0 ? done : -EINVAL;
    }
    for (uint32_t i = 0; i < t.count; i++) {
        *t.place[i] = t.entries[i].data;
    }
    return 0;
}

int vpmu_kvm_get_registers(CPUState *cs)
{
    return transfer(cs, KVM_GET_MSRS);
}

int vpmu_kvm_put_registers(CPUState *cs)
{
    return transfer(cs, KVM_SET_MSRS);
}

static void describe(char kind[VPMU_KIND_SIZE])
{
    const VPMUBorrowed *pmu = vpmu_borrowed();

    memset(kind, 0, VPMU_KIND_SIZE);
    snprintf(kind, VPMU_KIND_SIZE,
             "%s,version=%u,counters=%u,width=%u,filter=%s", pmu->profile->name,
             pmu->version, pmu->counters, pmu->width,
             vpmu_options()->filter ? "on" : "off");
}

static int state_pre_save(void *unused)
{
    describe(state.saved_kind);
    return 0;
}

static int state_post_load(void *unused, int version_id)
{
    char kind[VPMU_KIND_SIZE];

    describe(kind);
    if (!vpmu_check_kind(state.saved_kind, kind)) {
        return -EINVAL;
    }
    for (uint32_t i = 0; i < state.max_cpus; i++) {
        if ((state.of[i].status | state.of[i].control) & ~all_counters()) {
            error_report("vpmu: the saved state of vCPU %u is damaged", i);
            return -EINVAL;
        }
    }
    return 0;
}

static const VMStateDescription vmstate_registers = {
    .name = "vpmu-kvm/registers",
    .version_id = 1,
    .minimum_version_id = 1,
    .fields =
        (const VMStateField[]){
            VMSTATE_UINT64_ARRAY(value, Registers, PMU_MAX_COUNTERS),
            VMSTATE_UINT64_ARRAY(select, Registers, PMU_MAX_COUNTERS),
            VMSTATE_UINT64(status, Registers),
            VMSTATE_UINT64(control, Registers),
            VMSTATE_END_OF_LIST(),
        },
};

static const VMStateDescription vmstate_vpmu_kvm = {
    .name = "vpmu-kvm",
    .version_id = 1,
    .minimum_version_id = 1,
    .pre_save = state_pre_save,
    .post_load = state_post_load,
    .fields =
        (const VMStateField[]){
            VMSTATE_BUFFER_UNSAFE(saved_kind, State, 0, VPMU_KIND_SIZE),
            VMSTATE_UINT32_EQUAL(max_cpus, State, "maxcpus must be the same"),
            VMSTATE_STRUCT_VARRAY_POINTER_UINT32(of, State, max_cpus,
                                                 vmstate_registers, Registers),
            VMSTATE_END_OF_LIST(),
        },
};

void vpmu_kvm_keep_state(CPUState *cs)
{
    if (!state.of) {
        state.max_cpus = current_machine->smp.max_cpus;
        state.of = g_new0(Registers, state.max_cpus);
        qemu_register_reset(reset_all, NULL);
        vmstate_register(NULL, 0, &vmstate_vpmu_kvm, &state);
    }
    reset_registers(&state.of[cs->cpu_index]);
}
