/*
 * A machine as the definition of a libvirt domain
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/host/protocol.h"
#include "tools/vpmu/json.h"
#include "tools/vpmu/libvirt/definition.h"
#include "tools/vpmu/qemu-args.h"

#define DEVICE_ARGUMENTS                                                    \
    "qemu:commandline/qemu:arg[@value = '-device' or @value = '--device']/" \
    "following-sibling::qemu:arg[1]"

#define PMU_DRIVER "driver=" QEMU_PMU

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

void definition_emulate_cpu(xmlNode *domain)
{
    /* TCG quietly leaves out what it lacks, and has its own address width. */
    xml_remove(xml_ensure(domain, "cpu", "mode", "custom", "check", "none"),
               "maxphysaddr");
}

void definition_set_cpu(xmlNode *domain, const Machine *machine)
{
    xmlNode *cpu = xml_ensure(domain, "cpu");

    xml_remove(cpu, "@* | model | vendor | feature | cache | maxphysaddr");
    if (machine->kvm) {
        xml_set(cpu, "mode", "host-passthrough");
        return;
    }
    definition_emulate_cpu(domain);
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

static void add_member(JsonObject *object, const char *name, JsonNode *value,
                       void *properties)
{
    g_autofree char *text = json_node_get_value_type(value) == G_TYPE_STRING ?
                                json_node_dup_string(value) :
                                json_to_string(value, false);
    g_autofree char *property = g_strconcat(name, "=", text, NULL);

    g_strv_builder_add(properties, property);
}

/* Each NAME=VALUE of a -device in either syntax, the driver among them. */
static GStrv split_device(const char *device)
{
    g_autoptr(GStrvBuilder) properties = g_strv_builder_new();
    g_autoptr(JsonNode) node = NULL;

    if (*device != '{') {
        bool implied = device[strcspn(device, ",=")] != '=';
        g_autofree char *full =
            g_strconcat(implied ? "driver=" : "", device, NULL);

        return g_strsplit(full, ",", 0);
    }
    node = json_from_string(device, NULL);
    if (node) {
        json_object_foreach_member(json_node_get_object(node), add_member,
                                   properties);
    }
    return g_strv_builder_end(properties);
}

static void name_dropped(GStrv earlier, const char *device)
{
    g_autoptr(GString) dropped = g_string_new(NULL);

    for (; *earlier; earlier++) {
        g_autofree char *key =
            g_strdup_printf(",%.*s=", (int)strcspn(*earlier, "="), *earlier);

        if (**earlier && !g_str_equal(*earlier, PMU_DRIVER) &&
            !strstr(device, key)) {
            g_string_append_printf(dropped, " %s", *earlier);
        }
    }
    if (dropped->len) {
        notice("the new -device " QEMU_PMU " drops:%s", dropped->str);
    }
}

void definition_set_device(xmlNode *domain, const Machine *machine)
{
    g_autofree char *device = qemu_pmu_device(machine);
    g_autoptr(GPtrArray) arguments = xml_select(domain, DEVICE_ARGUMENTS);

    for (unsigned i = 0; i < arguments->len; i++) {
        xmlNode *argument = arguments->pdata[i];
        g_auto(GStrv) earlier = split_device(xml_get(argument, "value"));

        if (g_strv_contains((const char *const *)earlier, PMU_DRIVER)) {
            name_dropped(earlier, device);
            xml_set(argument, "value", device);
            return;
        }
    }
    if (machine->kvm || !g_str_equal(device, QEMU_PMU)) {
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
