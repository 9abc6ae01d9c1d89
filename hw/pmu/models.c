/*
 * Starting, stopping and migrating a vCPU's models
 *
 * A model starts cold when a guest first needs it, and runs until the machine
 * is reset, since Linux stops its counters at every PMI and task switch.  In
 * lockstep it starts on all vCPUs at once, and they share one last-level cache.
 * Otherwise each vCPU is on its own, and needs no lock.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "hw/boards.h"
#include "hw/pmu/vpmu.h"
#include "migration/qemu-file-types.h"
#include "migration/vmstate.h"

static MemoryBus *shared_bus;
static unsigned shared_bus_users;

static MemoryCpu *start_memory(CPUState *cs)
{
    const VPMUOptions *options = vpmu_options();

    if (!options->lockstep) {
        return memory_cpu_new(memory_bus_new(&options->memory, 1), 0);
    }
    if (!shared_bus_users++) {
        shared_bus = memory_bus_new(&options->memory,
                                    MACHINE(qdev_get_machine())->smp.max_cpus);
    }
    if (cs->cpu_index == 0) {
        /* At a reset, the others have yet to let go of it. */
        memset(shared_bus->state.words, 0,
               shared_bus->state.count * sizeof(uint64_t));
    }
    return memory_cpu_new(shared_bus, cs->cpu_index);
}

static void stop_memory(MemoryCpu *memory)
{
    MemoryBus *bus = memory->bus;

    memory_cpu_free(memory);
    if (!vpmu_options()->lockstep || !--shared_bus_users) {
        memory_bus_free(bus);
    }
}

void vpmu_models_start(VPMUCpu *vcpu)
{
    if ((vcpu->pmu.models & PMU_MODEL_MEMORY) && !vcpu->memory) {
        vcpu->memory = start_memory(vcpu->cs);
    }
    vpmu_accel()->rearm(vcpu);
}

void vpmu_models_spread(VPMUCpu *vcpu)
{
    CPUState *cs;

    vpmu_models_start(vcpu);
    if (vpmu_options()->lockstep) {
        CPU_FOREACH(cs) {
            X86_CPU(cs)->vpmu->pmu.models |= vcpu->pmu.models;
            vpmu_models_start(X86_CPU(cs)->vpmu);
        }
    }
}

void vpmu_models_stop(VPMUCpu *vcpu)
{
    g_clear_pointer(&vcpu->memory, stop_memory);
    memset(&vcpu->predictor, 0, sizeof(vcpu->predictor));
}

/* The first vCPU, which cannot be unplugged, saves what is shared. */
static void for_each_word(QEMUFile *f, MemoryCpu *memory,
                          void (*transfer)(QEMUFile *f, uint64_t *word))
{
    MemoryState states[] = { memory->state, memory->bus->state };

    for (int i = 0; i < (memory->index ? 1 : 2); i++) {
        for (size_t word = 0; word < states[i].count; word++) {
            transfer(f, &states[i].words[word]);
        }
    }
}

static void put_word(QEMUFile *f, uint64_t *word)
{
    qemu_put_be64(f, *word);
}

static int put_memory(QEMUFile *f, void *opaque, size_t size,
                      const VMStateField *field, JSONWriter *vmdesc)
{
    VPMUCpu *vcpu = opaque;

    if (vcpu->memory) {
        for_each_word(f, vcpu->memory, put_word);
    }
    return 0;
}

/* Loading the PMU, which comes first, has checked the shape and started it. */
static int get_memory(QEMUFile *f, void *opaque, size_t size,
                      const VMStateField *field)
{
    VPMUCpu *vcpu = opaque;

    if (vcpu->memory) {
        for_each_word(f, vcpu->memory, qemu_get_be64s);
    }
    return 0;
}

static const VMStateInfo vmstate_info_memory = {
    .name = "memory",
    .get = get_memory,
    .put = put_memory,
};

static bool models_needed(void *opaque)
{
    VPMUCpu *vcpu = opaque;

    return vcpu->pmu.models;
}

const VMStateDescription vmstate_vpmu_models = {
    .name = "vpmu-models",
    .version_id = 1,
    .minimum_version_id = 1,
    .needed = models_needed,
    .fields =
        (const VMStateField[]){
            { .name = "memory",
              .info = &vmstate_info_memory,
              .flags = VMS_SINGLE },
            VMSTATE_UINT32(predictor.history, VPMUCpu),
            VMSTATE_UINT32(predictor.depth, VPMUCpu),
            VMSTATE_UINT64_ARRAY(predictor.returns, VPMUCpu,
                                 PREDICTOR_MAX_RETURNS),
            VMSTATE_UINT64_ARRAY(predictor.targets, VPMUCpu, PREDICTOR_TARGETS),
            VMSTATE_BUFFER(predictor.counters, VPMUCpu),
            VMSTATE_END_OF_LIST(),
        },
};
