/*
 * -device vpmu: the options of every vCPU's PMU
 *
 * The PMUs themselves belong to the CPUs, so that pmu=on alone is enough.  The
 * device implies pmu=on and says what kind.  It also selects lockstep, because
 * libvirt lets a domain add a device but not an option of the accelerator.  It
 * is therefore created before both the accelerator and the CPUs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pmu/vpmu.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/module.h"

#define DEFAULT_QUANTUM 10000

OBJECT_DECLARE_SIMPLE_TYPE(VPMUState, VPMU)

struct VPMUState {
    DeviceState parent_obj;

    VPMUOptions options;
};

static VPMUState *the_device;

const VPMUOptions *vpmu_options(void)
{
    static const VPMUOptions defaults = {
        .counters = PMU_MAX_COUNTERS,
        .width = PMU_MAX_WIDTH,
    };

    return the_device ? &the_device->options : &defaults;
}

bool vpmu_device_present(void)
{
    return the_device;
}

static bool check_range(const char *name, uint32_t value, uint32_t min,
                        uint32_t max, Error **errp)
{
    if (value < min || value > max) {
        error_setg(errp, "'%s' must be between %u and %u, not %u", name, min,
                   max, value);
        return false;
    }
    return true;
}

static void vpmu_realize(DeviceState *dev, Error **errp)
{
    VPMUState *s = VPMU(dev);
    const VPMUOptions *options = &s->options;

    if (the_device) {
        error_setg(errp, "one vpmu device serves all vCPUs; there is one "
                         "already");
        return;
    }
    if (phase_check(PHASE_ACCEL_CREATED)) {
        error_setg(errp, "vpmu must be given on the command line");
        return;
    }
    if (!check_range("counters", options->counters, PMU_MIN_COUNTERS,
                     PMU_MAX_COUNTERS, errp) ||
        !check_range("width", options->width, PMU_MIN_WIDTH, PMU_MAX_WIDTH,
                     errp) ||
        !check_range("quantum", options->quantum, VPMU_MIN_QUANTUM,
                     VPMU_MAX_QUANTUM, errp)) {
        return;
    }
    if (!options->lockstep && (options->pace || options->seed ||
                               options->quantum != DEFAULT_QUANTUM)) {
        error_setg(errp, "'pace', 'quantum' and 'seed' need lockstep=on");
        return;
    }
    the_device = s;
}

static const Property vpmu_properties[] = {
    DEFINE_PROP_UINT8("counters", VPMUState, options.counters,
                      PMU_MAX_COUNTERS),
    DEFINE_PROP_UINT8("width", VPMUState, options.width, PMU_MAX_WIDTH),
    DEFINE_PROP_BOOL("lockstep", VPMUState, options.lockstep, false),
    DEFINE_PROP_BOOL("pace", VPMUState, options.pace, false),
    DEFINE_PROP_UINT32("quantum", VPMUState, options.quantum, DEFAULT_QUANTUM),
    DEFINE_PROP_UINT64("seed", VPMUState, options.seed, 0),
};

static void vpmu_class_init(ObjectClass *oc, void *data)
{
    static const char *const help[][2] = {
        { "counters", "general counters in each vCPU" },
        { "width", "bits in each counter" },
        { "lockstep", "run all vCPUs in one thread, the same way every time" },
        { "pace", "let a lockstep guest's idle time pass in real time" },
        { "quantum", "cycles that each vCPU runs in a lockstep round" },
        { "seed", "selects the lockstep schedule and what RDRAND returns" },
    };
    DeviceClass *dc = DEVICE_CLASS(oc);

    dc->desc = "x86 core performance monitoring unit";
    dc->realize = vpmu_realize;
    dc->hotpluggable = false;
    set_bit(DEVICE_CATEGORY_CPU, dc->categories);
    device_class_set_props(dc, vpmu_properties);
    for (size_t i = 0; i < ARRAY_SIZE(help); i++) {
        object_class_property_set_description(oc, help[i][0], help[i][1]);
    }
}

static const TypeInfo vpmu_types[] = {
    {
        .name = TYPE_VPMU,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(VPMUState),
        .class_init = vpmu_class_init,
    },
};

DEFINE_TYPES(vpmu_types)
