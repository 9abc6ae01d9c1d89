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
#include "qemu/units.h"
#include "qobject/qstring.h"
#include "qom/qom-qobject.h"

#define DEFAULT_QUANTUM 10000
#define MAX_WAYS        32

OBJECT_DECLARE_SIMPLE_TYPE(VPMUState, VPMU)

struct VPMUState {
    DeviceState parent_obj;

    VPMUOptions options;
    char *timing;
    uint32_t size[MEMORY_UNIT_COUNT];
};

static VPMUState *the_device;
static VPMUBorrowed borrowed;

static const struct {
    const char *name;
    const char *help;
    uint32_t entry_size;
    uint32_t min_sets;
    uint32_t max_size;
} units[MEMORY_UNIT_COUNT] = {
    [MEMORY_L1I] = { "l1i", "bytes in the L1 instruction cache", MEMORY_LINE,
                     MEMORY_RECENT, MiB },
    [MEMORY_L1D] = { "l1d", "bytes in the L1 data cache", MEMORY_LINE,
                     MEMORY_RECENT, MiB },
    [MEMORY_L2] = { "l2", "bytes in the L2 cache", MEMORY_LINE, 1, 16 * MiB },
    [MEMORY_LLC] = { "llc", "bytes in the last-level cache", MEMORY_LINE, 1,
                     512 * MiB },
    [MEMORY_ITLB] = { "itlb", "entries in the instruction TLB", 1, 1, 8192 },
    [MEMORY_DTLB] = { "dtlb", "entries in the data TLB", 1, 1, 8192 },
    [MEMORY_STLB] = { "stlb", "entries in the second-level TLB", 1, 1, 8192 },
};

bool vpmu_device_present(void)
{
    return the_device;
}

void vpmu_borrow(const VPMUBorrowed *pmu)
{
    borrowed = *pmu;
}

const VPMUBorrowed *vpmu_borrowed(void)
{
    return borrowed.profile ? &borrowed : NULL;
}

bool vpmu_check_range(const char *name, uint32_t value, uint32_t min,
                      uint32_t max, Error **errp)
{
    if (value < min || value > max) {
        error_setg(errp, "'%s' must be between %u and %u, not %u", name, min,
                   max, value);
        return false;
    }
    return true;
}

static bool check_power_of_2(const char *name, uint32_t value, uint32_t max,
                             Error **errp)
{
    if (!is_power_of_2(value) || value > max) {
        error_setg(errp, "'%s' must be a power of 2 up to %u, not %u", name,
                   max, value);
        return false;
    }
    return true;
}

static bool check_faults(const PMUFaultRates *rates, Error **errp)
{
    return vpmu_check_range("pmi-skid", rates->skid, 0, PMU_FAULT_MAX, errp) &&
           vpmu_check_range("pmi-late", rates->late, 0, PMU_FAULT_MAX, errp) &&
           vpmu_check_range("pmi-lost", rates->lost, 0, PMU_FAULT_MAX, errp) &&
           vpmu_check_range("pmi-spurious", rates->spurious, 0, PMU_FAULT_MAX,
                            errp);
}

static bool shape_unit(VPMUState *s, MemoryUnit unit, Error **errp)
{
    g_autofree char *ways_name = g_strconcat(units[unit].name, "-ways", NULL);
    uint32_t ways = s->options.memory.ways[unit];
    uint32_t set_size = ways * units[unit].entry_size;

    if (!vpmu_check_range(ways_name, ways, 1, MAX_WAYS, errp) ||
        !vpmu_check_range(units[unit].name, s->size[unit],
                          set_size * units[unit].min_sets, units[unit].max_size,
                          errp)) {
        return false;
    }
    if (s->size[unit] % set_size || !is_power_of_2(s->size[unit] / set_size)) {
        error_setg(errp, "with %s=%u, '%s' must be %u times a power of 2",
                   ways_name, ways, units[unit].name, set_size);
        return false;
    }
    s->options.memory.sets[unit] = s->size[unit] / set_size;
    return true;
}

/* What 'counters' and 'width' may be depends on the CPU, and is left to it. */
static bool complete_options(VPMUState *s, Error **errp)
{
    VPMUOptions *options = &s->options;

    for (MemoryUnit unit = 0; unit < MEMORY_UNIT_COUNT; unit++) {
        if (!shape_unit(s, unit, errp)) {
            return false;
        }
    }
    options->detailed = !g_strcmp0(s->timing, "detailed");
    if (s->timing && !options->detailed && !g_str_equal(s->timing, "flat")) {
        error_setg(errp, "'timing' must be flat or detailed, not '%s'",
                   s->timing);
        return false;
    }
    if (!options->lockstep && (options->pace || options->seed ||
                               options->quantum != DEFAULT_QUANTUM)) {
        error_setg(errp, "'pace', 'quantum' and 'seed' need lockstep=on");
        return false;
    }
    return check_faults(&options->faults, errp) &&
           vpmu_check_range("quantum", options->quantum, VPMU_MIN_QUANTUM,
                            VPMU_MAX_QUANTUM, errp) &&
           check_power_of_2("predictor", options->predictor,
                            PREDICTOR_MAX_COUNTERS, errp) &&
           check_power_of_2("return-stack", options->return_stack,
                            PREDICTOR_MAX_RETURNS, errp);
}

const VPMUOptions *vpmu_options(void)
{
    static VPMUState *defaults;

    if (!the_device && !defaults) {
        defaults = VPMU(object_new(TYPE_VPMU));
        complete_options(defaults, &error_fatal);
    }
    return &(the_device ?: defaults)->options;
}

char *vpmu_model_properties(void)
{
    const VPMUOptions *options = vpmu_options();
    const MemoryShape *shape = &options->memory;
    GString *text = g_string_new(NULL);

    for (MemoryUnit unit = 0; unit < MEMORY_UNIT_COUNT; unit++) {
        g_string_append_printf(text, "%s=%u,%s-ways=%u,", units[unit].name,
                               shape->sets[unit] * shape->ways[unit] *
                                   units[unit].entry_size,
                               units[unit].name, shape->ways[unit]);
    }
    g_string_append_printf(
        text, "prefetch=%s,predictor=%u,return-stack=%u,timing=%s",
        shape->prefetch ? "on" : "off", options->predictor,
        options->return_stack, options->detailed ? "detailed" : "flat");
    return g_string_free(text, false);
}

static void vpmu_realize(DeviceState *dev, Error **errp)
{
    if (the_device) {
        error_setg(errp, "one vpmu device serves all vCPUs; there is one "
                         "already");
    } else if (phase_check(PHASE_ACCEL_CREATED)) {
        error_setg(errp, "vpmu must be given on the command line");
    } else if (complete_options(VPMU(dev), errp)) {
        the_device = VPMU(dev);
    }
}

static const Property vpmu_properties[] = {
    DEFINE_PROP_UINT8("counters", VPMUState, options.counters, 0),
    DEFINE_PROP_UINT8("width", VPMUState, options.width, PMU_MAX_WIDTH),
    DEFINE_PROP_BOOL("filter", VPMUState, options.filter, true),
    DEFINE_PROP_BOOL("lockstep", VPMUState, options.lockstep, false),
    DEFINE_PROP_BOOL("pace", VPMUState, options.pace, false),
    DEFINE_PROP_UINT32("quantum", VPMUState, options.quantum, DEFAULT_QUANTUM),
    DEFINE_PROP_UINT64("seed", VPMUState, options.seed, 0),
    DEFINE_PROP_STRING("timing", VPMUState, timing),
    DEFINE_PROP_SIZE32("l1i", VPMUState, size[MEMORY_L1I], 32 * KiB),
    DEFINE_PROP_UINT32("l1i-ways", VPMUState, options.memory.ways[MEMORY_L1I],
                       8),
    DEFINE_PROP_SIZE32("l1d", VPMUState, size[MEMORY_L1D], 32 * KiB),
    DEFINE_PROP_UINT32("l1d-ways", VPMUState, options.memory.ways[MEMORY_L1D],
                       8),
    DEFINE_PROP_SIZE32("l2", VPMUState, size[MEMORY_L2], 256 * KiB),
    DEFINE_PROP_UINT32("l2-ways", VPMUState, options.memory.ways[MEMORY_L2], 4),
    DEFINE_PROP_SIZE32("llc", VPMUState, size[MEMORY_LLC], 8 * MiB),
    DEFINE_PROP_UINT32("llc-ways", VPMUState, options.memory.ways[MEMORY_LLC],
                       16),
    DEFINE_PROP_UINT32("itlb", VPMUState, size[MEMORY_ITLB], 128),
    DEFINE_PROP_UINT32("itlb-ways", VPMUState, options.memory.ways[MEMORY_ITLB],
                       8),
    DEFINE_PROP_UINT32("dtlb", VPMUState, size[MEMORY_DTLB], 64),
    DEFINE_PROP_UINT32("dtlb-ways", VPMUState, options.memory.ways[MEMORY_DTLB],
                       4),
    DEFINE_PROP_UINT32("stlb", VPMUState, size[MEMORY_STLB], 1536),
    DEFINE_PROP_UINT32("stlb-ways", VPMUState, options.memory.ways[MEMORY_STLB],
                       12),
    DEFINE_PROP_BOOL("prefetch", VPMUState, options.memory.prefetch, true),
    DEFINE_PROP_UINT32("predictor", VPMUState, options.predictor,
                       PREDICTOR_MAX_COUNTERS),
    DEFINE_PROP_UINT32("return-stack", VPMUState, options.return_stack, 16),
    DEFINE_PROP_UINT32("pmi-skid", VPMUState, options.faults.skid, 0),
    DEFINE_PROP_UINT32("pmi-late", VPMUState, options.faults.late, 0),
    DEFINE_PROP_UINT32("pmi-lost", VPMUState, options.faults.lost, 0),
    DEFINE_PROP_UINT32("pmi-spurious", VPMUState, options.faults.spurious, 0),
    DEFINE_PROP_BOOL("hotspots", VPMUState, options.hotspots, false),
};

static bool is_default(const char *name)
{
    Object *obj = OBJECT(the_device);
    const QObject *usual = object_property_find(obj, name)->defval;
    QObject *given = object_property_get_qobject(obj, name, &error_abort);
    bool same = usual ? qobject_is_equal(given, usual) :
                        !*qstring_get_str(qobject_to(QString, given));

    qobject_unref(given);
    return same;
}

bool vpmu_check_properties(bool kvm, Error **errp)
{
    for (size_t i = 0; i < ARRAY_SIZE(vpmu_properties); i++) {
        const char *name = vpmu_properties[i].name;
        bool allowed =
            g_str_equal(name, "counters") || g_str_equal(name, "filter") == kvm;

        if (!allowed && !is_default(name)) {
            error_setg(errp, "'%s' needs %s", name,
                       kvm ? "TCG: under KVM the counters are the host's" :
                             "KVM");
            return false;
        }
    }
    return true;
}

static void vpmu_class_init(ObjectClass *oc, void *data)
{
    static const char *const help[][2] = {
        { "counters", "general counters in each vCPU" },
        { "width", "bits in each counter" },
        { "filter", "under KVM, admit only the profile's events" },
        { "lockstep", "run all vCPUs in one thread, the same way every time" },
        { "pace", "let a lockstep guest's idle time pass in real time" },
        { "quantum", "cycles that each vCPU runs in a lockstep round" },
        { "seed", "selects the lockstep schedule and what RDRAND returns" },
        { "timing", "flat, or detailed to have misses cost cycles" },
        { "prefetch", "fetch the next line into the L2 cache" },
        { "predictor", "counters in the branch predictor" },
        { "return-stack", "entries in the predictor's return stack" },
        { "pmi-skid", "a PMI comes up to this many cycles after its overflow" },
        { "pmi-late", "one PMI in this many waits for a register's write" },
        { "pmi-lost", "one PMI in this many never comes" },
        { "pmi-spurious", "one PMI in this many is followed by another" },
        { "hotspots", "let the guest ask where its kernel's instructions go" },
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
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        object_class_property_set_description(oc, units[i].name, units[i].help);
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
