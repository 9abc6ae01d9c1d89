/*
 * A machine as QEMU's command line
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/host/protocol.h"
#include "tools/vpmu/json.h"
#include "tools/vpmu/qemu-args.h"

static G_GNUC_PRINTF(3, 4) void add(GStrvBuilder *args, const char *option,
                                    const char *format, ...)
{
    g_autofree char *value = NULL;
    va_list values;

    va_start(values, format);
    value = g_strdup_vprintf(format, values);
    va_end(values);
    g_strv_builder_add_many(args, option, value, NULL);
}

/* qboot is quicker, but does not turn on the x2APIC that wide IDs need. */
const char *qemu_firmware(const Machine *machine)
{
    g_autofree char *path =
        installed_path(machine_needs_iommu(machine) ? "firmware/bios-256k.bin" :
                                                      "firmware/qboot.rom");

    return g_intern_string(path);
}

/* What a libvirt domain has elements for. */
static void add_board(GStrvBuilder *args, const Machine *machine)
{
    g_autoptr(GDateTime) epoch =
        g_date_time_new_from_unix_utc(VPMU_GUEST_EPOCH);
    g_autofree char *date = g_date_time_format(epoch, "%FT%T");

    add(args, "-machine", QEMU_BOARD);
    if (machine->kvm) {
        /* The IOMMU can remap only what passes through QEMU's IOAPIC. */
        add(args, "-accel", "kvm%s",
            machine_needs_iommu(machine) ? ",kernel-irqchip=split" : "");
    } else {
        add(args, "-accel", "tcg%s", machine->lockstep ? "" : ",thread=multi");
    }
    /* TCG quietly leaves out what it lacks. */
    add(args, "-cpu", "%s,check=off," QEMU_CPU_FEATURE "=on",
        machine->cpu_model);
    add(args, "-smp", "%u", machine->cpus);
    add(args, "-m", "%uM", (unsigned)(machine->memory / MiB));
    add(args, "-rtc", "base=%s,clock=vm", date);
    if (machine_needs_iommu(machine)) {
        add(args, "-device", "intel-iommu,intremap=on,eim=on");
    }
}

char *qemu_pmu_device(const Machine *machine)
{
    GString *device = g_string_new(QEMU_PMU);

    g_string_append(device, machine->properties);
    if (machine->detailed) {
        g_string_append(device, ",timing=detailed");
    }
    if (machine->lockstep) {
        g_string_append_printf(
            device, ",lockstep=on,quantum=%u,seed=%" G_GUINT64_FORMAT "%s",
            machine->quantum, machine->seed, machine->pace ? ",pace=on" : "");
    }
    return g_string_free(device, false);
}

static void add_kernel(GStrvBuilder *args, const Machine *machine,
                       const char *directory)
{
    g_autofree char *arguments = machine_kernel_arguments(machine);
    g_autofree char *kernel = absolute_path(machine->kernel);
    g_autofree char *initramfs =
        directory ? g_build_filename(directory, QEMU_INITRAMFS, NULL) :
                    fd_path(QEMU_FD_INITRAMFS);

    g_strv_builder_add_many(args, "-kernel", kernel, "-initrd", initramfs,
                            "-append", arguments, NULL);
}

static void add_root(GStrvBuilder *args, const Share *share)
{
    g_autoptr(JsonObject) device = json_object_new();
    g_autofree char *text = NULL;

    json_object_set_string_member(device, "driver", "vpmu-root-pci");
    json_object_set_string_member(device, "id", QEMU_ROOT_ID);
    if (share) {
        JsonArray *writable = json_add_array(device, "writable");

        for (char **path = share->writable; *path; path++) {
            g_autofree char *encoded = g_uri_escape_string(*path, "/", true);

            json_array_add_string_element(writable, encoded);
        }
        json_object_set_boolean_member(device, "commit", share->commit);
        json_object_set_boolean_member(device, "digest", share->digest);
        json_object_set_boolean_member(device, "live", share->live);
    }
    text = json_object_to_string(device, false);
    add(args, "-device", "%s", text);
}

static void add_socket(GStrvBuilder *args, const char *id, int fd,
                       const char *directory)
{
    g_autoptr(GString) escaped = g_string_new(directory);

    g_string_replace(escaped, ",", ",,", 0);
    if (directory) {
        add(args, "-chardev", "socket,id=%s,path=%s/%s", id, escaped->str, id);
    } else {
        add(args, "-chardev", "socket,id=%s,fd=%d", id, fd);
    }
}

static void add_channels(GStrvBuilder *args, const char *directory)
{
    /* A ring is bounded, and never makes the guest wait for the host. */
    add(args, "-chardev", "ringbuf,id=" QEMU_CONSOLE_ID ",size=%d",
        QEMU_CONSOLE_SIZE);
    add(args, "-serial", "chardev:" QEMU_CONSOLE_ID);
    add_socket(args, QEMU_MONITOR, QEMU_FD_MONITOR, directory);
    add(args, "-mon", QEMU_MONITOR ",mode=control");
    add_socket(args, QEMU_STREAMS, QEMU_FD_STREAMS, directory);
    add(args, "-device", "vpmu-streams-pci,chardev=" QEMU_STREAMS);
}

char *qemu_path(void)
{
    return installed_path("qemu-system-x86_64");
}

void qemu_add_runner(GStrvBuilder *args, const Machine *machine,
                     const Share *share, const char *directory)
{
    g_autofree char *pmu = qemu_pmu_device(machine);

    /* Stay alive to be asked for the console and the tallies. */
    add(args, "-action", "reboot=shutdown,shutdown=pause");
    add(args, "-machine",
        "smm=off,sata=off,smbus=off,i8042=off,hpet=off,vmport=off");
    add(args, "-bios", "%s", qemu_firmware(machine));
    /* An option ROM that patches Windows XP. */
    add(args, "-global", "apic.vapic=off");
    add(args, "-device", "%s", pmu);
    add_kernel(args, machine, directory);
    add_channels(args, directory);
    if (!machine->packed) {
        add_root(args, share);
    }
}

void qemu_add_incoming(GStrvBuilder *args)
{
    add(args, "-incoming", "defer");
    /* Guest memory is mapped from the snapshot, and read only if used. */
    add(args, "-global", "migration.x-map-file=on");
}

GStrv qemu_arguments(const Machine *machine, const Share *share)
{
    g_autoptr(GStrvBuilder) args = g_strv_builder_new();
    g_autofree char *qemu = qemu_path();

    g_strv_builder_add_many(args, qemu, "-no-user-config", "-nodefaults", "-S",
                            "-display", "none", NULL);
    add(args, "-sandbox",
        "on,obsolete=deny,elevateprivileges=deny,spawn=deny,"
        "resourcecontrol=deny");
    add_board(args, machine);
    qemu_add_runner(args, machine, share, NULL);
    return g_strv_builder_end(args);
}

char *shell_join(GStrv arguments)
{
    static const char plain[] =
        G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+,-./:=_";
    GString *line = g_string_new(NULL);

    for (char **word = arguments; *word; word++) {
        bool bare = **word && !(*word)[strspn(*word, plain)];
        g_autofree char *text = bare ? g_strdup(*word) : g_shell_quote(*word);

        g_string_append_printf(line, "%s%s", line->len ? " " : "", text);
    }
    return g_string_free(line, false);
}
