/*
 * A machine as the definition of a libvirt domain
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/host/protocol.h"
#include "tools/vpmu/libvirt/definition.h"
#include "tools/vpmu/qemu-args.h"

/* The value of a -device that is ours. */
#define PMU_ARGUMENT                                              \
    "qemu:arg[starts-with(concat(@value, ','), '" QEMU_PMU ",')]" \
    "[preceding-sibling::qemu:arg[1]/@value = '-device']"

void definition_set_emulator(xmlNode *domain)
{
    g_autofree char *qemu = qemu_path();

    xml_ensure(xml_ensure(domain, "features"), "pmu", "state", "on");
    xml_set_text(xml_ensure(xml_ensure(domain, "devices"), "emulator"), "%s",
                 qemu);
}

bool definition_set_type(xmlNode *domain, const Machine *machine)
{
    const char *type = machine->kvm ? "kvm" : "qemu";
    bool changed = !g_str_equal(xml_get(domain, "type"), type);

    xml_set(domain, "type", type);
    return changed;
}

void definition_set_cpu(xmlNode *domain, const Machine *machine)
{
    xmlNode *cpu = xml_ensure(domain, "cpu");

    xml_remove(cpu, "@* | model | vendor | feature | cache | maxphysaddr");
    if (machine->kvm) {
        xml_set(cpu, "mode", "host-passthrough");
        return;
    }
    /* TCG quietly leaves out what it lacks. */
    xml_ensure(domain, "cpu", "mode", "custom", "check", "none");
    xml_set_text(xml_add(cpu, "model", "fallback", "forbid"), "%s",
                 machine->cpu_model);
    xml_add(cpu, "feature", "policy", "require", "name", QEMU_CPU_FEATURE);
}

void definition_add_arguments(xmlNode *domain, GStrv arguments)
{
    xmlNode *line = xml_ensure(domain, "qemu:commandline");
    xmlNode *variable = xml_find(line, "qemu:env");

    for (; *arguments; arguments++) {
        xmlNode *argument = xml_add(line, "qemu:arg", "value", *arguments);
        xmlNode *blank = argument->prev;

        /* The schema wants arguments before variables. */
        if (variable) {
            xmlAddPrevSibling(variable, argument);
            xmlAddPrevSibling(variable, blank);
        }
    }
}

void definition_set_device(xmlNode *domain, const Machine *machine)
{
    g_autofree char *device = qemu_pmu_device(machine);
    xmlNode *earlier = xml_find(domain, "qemu:commandline/" PMU_ARGUMENT);

    if (earlier) {
        xml_set(earlier, "value", device);
    } else if (machine->kvm || !g_str_equal(device, QEMU_PMU)) {
        definition_add_arguments(domain, STRV("-device", device));
    }
}

static void add_clock(xmlNode *domain, bool dated)
{
    xmlNode *clock = xml_add(domain, "clock", "offset", "utc");

    if (dated) {
        xml_set(clock, "offset", "absolute");
        xml_set(clock, "start", G_STRINGIFY(VPMU_GUEST_EPOCH));
        xml_add(clock, "timer", "name", "rtc", "track", "guest");
    }
    xml_add(clock, "timer", "name", "hpet", "present", "no");
}

xmlDoc *definition_new(const Machine *machine, const char *name, bool dated)
{
    g_autofree char *cpus = g_strdup_printf("%u", machine->cpus);
    xmlDoc *doc = xml_new("domain");
    xmlNode *domain = xmlDocGetRootElement(doc);
    xmlNode *features, *devices;

    xml_set_text(xml_add(domain, "name"), "%s", name);
    xml_set_text(xml_add(domain, "memory", "unit", "MiB"), "%u",
                 (unsigned)(machine->memory / MiB));
    xml_set_text(xml_add(domain, "vcpu"), "%s", cpus);
    xml_set_text(xml_add(xml_add(domain, "os"), "type", "arch", "x86_64",
                         "machine", QEMU_BOARD),
                 "hvm");

    features = xml_add(domain, "features");
    xml_add(features, "acpi");
    /* It would cost memory and time for each vCPU. */
    xml_add(features, "smm", "state", "off");
    definition_set_type(domain, machine);
    definition_set_cpu(domain, machine);
    /* libvirt would give each vCPU a socket, where QEMU gives it a core. */
    xml_add(xml_find(domain, "cpu"), "topology", "sockets", "1", "cores", cpus,
            "threads", "1");
    add_clock(domain, dated);

    definition_set_emulator(domain);
    devices = xml_find(domain, "devices");
    xml_add(devices, "controller", "type", "usb", "model", "none");
    xml_add(devices, "memballoon", "model", "none");
    if (machine_needs_iommu(machine)) {
        xml_add(features, "ioapic", "driver", "qemu");
        xml_add(xml_add(devices, "iommu", "model", "intel"), "driver",
                "intremap", "on", "eim", "on");
    }
    return doc;
}
