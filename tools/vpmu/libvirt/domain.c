/*
 * "vpmu domain": print a new domain, or a user's own with the PMU added
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/vpmu/libvirt/definition.h"
#include "tools/vpmu/libvirt/module.h"

#define DEFAULT_NAME "vpmu"
#define NO_KERNEL    "none"
#define SHELL_ROOT   "guest/shell.cpio"
#define QCOW2_MAGIC  "QFI\xfb"
#define MAGIC_SIZE   4

/* A CPU with a model, other than those that stand in where none was chosen. */
#define NAMED_CPU                                           \
    "cpu[not(@mode != 'custom')][model[. != '' and "        \
    ". != 'qemu64' and . != 'qemu32' and . != 'kvm64' and " \
    ". != 'kvm32']]"

typedef struct DomainOptions {
    MachineOptions machine;
    char *name, *disk, *initrd, *from;
} DomainOptions;

static void domain_options_clear(DomainOptions *o)
{
    machine_options_clear(&o->machine);
    g_free(o->name);
    g_free(o->disk);
    g_free(o->initrd);
    g_free(o->from);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DomainOptions, domain_options_clear)

static bool parse_options(DomainOptions *o, char **argv, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        { "name", 0, 0, text, &o->name, "The domain's name (" DEFAULT_NAME ")",
          "NAME" },
        { "disk", 0, 0, text, &o->disk,
          "Its root; with --kernel " NO_KERNEL ", a disk that boots by itself",
          "IMAGE" },
        { "initrd", 0, 0, text, &o->initrd, "An initramfs for the kernel",
          "FILE" },
        { "from", 0, 0, text, &o->from,
          "Add the PMU to this domain's XML instead, or to stdin's for -",
          "FILE" },
        { NULL },
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_auto(GStrv) rest = g_strdupv(argv);

    g_option_context_set_summary(
        context,
        "Print the XML of a libvirt domain that has an exact PMU.  "
        "Without a disk,\nit boots to a shell with perf on its console.");
    machine_options_add(&o->machine, context);
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse_strv(context, &rest, error) &&
           (!rest[1] || fail(error, "unexpected argument '%s'", rest[1]));
}

/* Guests see it, so it is not left to chance. */
static void add_uuid(xmlNode *domain, const char *name)
{
    g_autofree char *seed = g_strconcat("vpmu domain ", name, NULL);
    g_autofree char *hex =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);

    /* RFC 9562's version 8, whose other bits are the application's. */
    xml_set_text(xml_add(domain, "uuid"), "%.8s-%.4s-8%.3s-8%.3s-%.12s", hex,
                 hex + 8, hex + 12, hex + 15, hex + 18);
}

/* The absolute path of a file that can be read, and its first bytes. */
static char *locate(const char *path, char start[MAGIC_SIZE], GError **error)
{
    auto_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 || pread(fd, start, MAGIC_SIZE, 0) < 0) {
        fail_errno(error, "cannot read '%s'", path);
        return NULL;
    }
    /* A link, as in /dev/disk/by-id, may be the only name that lasts. */
    return absolute_path(path);
}

/*
 * The format goes by the name.  A guest could write a header to a raw disk that
 * makes any file of the host its backing file.
 */
static bool add_disk(xmlNode *devices, const char *image, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(image, -1);
    bool qcow2 = g_str_has_suffix(lower, ".qcow2");
    char start[MAGIC_SIZE] = { 0 };
    g_autofree char *path = locate(image, start, error);
    bool device;
    xmlNode *disk;

    if (!path) {
        return false;
    }
    if (qcow2 != !memcmp(start, QCOW2_MAGIC, sizeof(start))) {
        return fail(error, "'%s' %s", image,
                    qcow2 ? "is not a qcow2 image" :
                            "begins like a qcow2 image; if it is one, give it "
                            "a name that ends in .qcow2");
    }
    device = !g_file_test(path, G_FILE_TEST_IS_REGULAR);
    disk = xml_add(devices, "disk", "type", device ? "block" : "file");
    xml_add(disk, "driver", "name", "qemu", "type", qcow2 ? "qcow2" : "raw");
    xml_add(disk, "source", device ? "dev" : "file", path);
    xml_add(disk, "target", "dev", "vda", "bus", "virtio");
    return true;
}

/* @element is kernel or initrd, which are the names of QEMU's options too. */
static bool add_image(xmlNode *domain, char *element, char *image, bool own,
                      GError **error)
{
    g_autofree char *option = g_strconcat("-", element, NULL);
    char start[MAGIC_SIZE];
    g_autofree char *path = locate(image, start, error);

    if (!path) {
        return false;
    }
    /*
     * A system's libvirt takes ownership of a file that an element names, and
     * under AppArmor refuses one that is installed.
     */
    if (own) {
        definition_add_arguments(domain, STRV(option, image));
    } else {
        xml_set_text(xml_add(xml_find(domain, "os"), element), "%s", path);
    }
    return true;
}

static bool add_kernel(xmlNode *domain, const DomainOptions *o,
                       const Machine *machine, GError **error)
{
    g_autofree char *arguments = machine_kernel_arguments(machine);
    g_autofree char *shell = o->disk ? NULL : installed_path(SHELL_ROOT);
    char *initrd = o->initrd ?: shell;

    if (!g_strcmp0(o->machine.kernel, NO_KERNEL)) {
        return (o->disk && !o->initrd && !o->machine.append) ||
               fail(error, "--kernel " NO_KERNEL " needs --disk, and takes "
                           "neither --initrd nor --append");
    }
    xml_set_text(xml_add(xml_find(domain, "os"), "cmdline"), "%s%s",
                 o->disk ? "root=/dev/vda rw " : "", arguments);
    return add_image(domain, "kernel", machine->kernel, machine->own_kernel,
                     error) &&
           (!initrd || add_image(domain, "initrd", initrd, !o->initrd, error));
}

static xmlDoc *create(const DomainOptions *o, const Machine *machine,
                      GError **error)
{
    const char *name = o->name ?: DEFAULT_NAME;
    g_autoptr(xmlDoc) doc = definition_new(machine, name, machine->lockstep);
    xmlNode *domain = xmlDocGetRootElement(doc);
    xmlNode *devices = xml_find(domain, "devices");

    if (!*name || strpbrk(name, "/\n")) {
        fail(error, "--name must be one line without a slash, not '%s'", name);
        return NULL;
    }
    add_uuid(domain, name);
    xml_add(devices, "serial", "type", "pty");
    definition_set_device(domain, machine);
    if ((o->disk && !add_disk(devices, o->disk, error)) ||
        !add_kernel(domain, o, machine, error)) {
        return NULL;
    }
    return g_steal_pointer(&doc);
}

static void warn_of_host_timing(xmlNode *domain)
{
    static const struct {
        const char *path, *what;
    } causes[] = {
        { "self::*[not(clock[@offset = 'absolute']/timer[@track = 'guest'])]",
          "its clock follows the host's" },
        { "self::*[not(uuid)]", "its UUID is random" },
        { "iothreads[. > 0]", "it has I/O threads" },
        { "devices/disk/target[not(@bus = 'virtio' or "
          "(not(@bus) and starts-with(@dev, 'vd')))]",
          "a disk is not on virtio" },
        { "devices/interface", "it has a network interface" },
        { "devices/channel", "it has a channel to the host" },
        { "devices/vsock", "it has a vsock" },
        { "devices/rng", "it has a source of entropy" },
        { "devices/filesystem", "it shares a file system" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if (xml_find(domain, causes[i].path)) {
            notice("this domain will not repeat exactly: %s", causes[i].what);
        }
    }
}

static bool check_own(xmlNode *domain, const DomainOptions *o, GError **error)
{
    const char *type = xml_get(domain, "type");

    if (!xml_find(domain, "self::domain")) {
        return fail(error, "'%s' holds <%s>, not libvirt's <domain>", o->from,
                    domain->name);
    }
    if (xml_find(domain, "os/type/@arch[. != 'x86_64' and . != 'i686']")) {
        return fail(error, "'%s' is not an x86 domain", o->from);
    }
    if (g_str_equal(type, "kvm")) {
        return o->machine.mode ||
               fail(error,
                    "'%s' is a KVM domain: give --mode kvm for the "
                    "host's counters, or --mode lockstep or parallel "
                    "for exact ones",
                    o->from);
    }
    return g_str_equal(type, "qemu") ||
           fail(error, "'%s' is a domain of type '%s', not qemu or kvm",
                o->from, type);
}

static void amend_cpu(xmlNode *domain, const Machine *machine, bool asked)
{
    bool moved = definition_set_type(domain, machine);
    bool named = xml_find(domain, NAMED_CPU);
    bool suits;

    if (machine->kvm) {
        /* A model that was not chosen for KVM may lack the host's codes. */
        suits = !moved && (named || xml_find(domain, "cpu[@mode != 'custom']"));
    } else {
        suits = !moved || named;
    }
    if (asked || !suits) {
        definition_set_cpu(domain, machine);
    } else if (moved) {
        definition_emulate_cpu(domain);
    }
}

static xmlDoc *amend(const DomainOptions *o, Machine *machine, GError **error)
{
    const MachineOptions *m = &o->machine;
    g_autoptr(xmlDoc) doc = NULL;
    xmlNode *domain;

    if (m->cpus || m->memory || m->kernel || m->append || o->name || o->disk ||
        o->initrd) {
        fail(error, "--from changes only the PMU: it takes --pmu, --timing, "
                    "--mode, --seed and --quantum");
        return NULL;
    }
    doc = xml_load(o->from, error);
    domain = doc ? xmlDocGetRootElement(doc) : NULL;
    if (!domain || !check_own(domain, o, error)) {
        return NULL;
    }

    /* What was not asked for stays as it is. */
    machine->lockstep &= m->mode || m->seed || m->quantum;
    definition_set_emulator(domain);
    amend_cpu(domain, machine, m->pmu);
    if (m->pmu || m->timing || m->mode || machine->lockstep) {
        definition_set_device(domain, machine);
    }
    if (machine->lockstep) {
        warn_of_host_timing(domain);
    }
    return g_steal_pointer(&doc);
}

int domain_command(char **argv, GError **error)
{
    g_auto(DomainOptions) options = { 0 };
    g_auto(Machine) machine = { 0 };
    g_autoptr(xmlDoc) doc = NULL;
    g_autofree char *text = NULL;

    if (!parse_options(&options, argv, error) ||
        !machine_init(&machine, &options.machine, error)) {
        return STATUS_ERROR;
    }
    /* A domain waits for people, so its idle time must not race by. */
    machine.pace = true;
    doc = options.from ? amend(&options, &machine, error) :
                         create(&options, &machine, error);
    text = doc ? xml_to_string(doc, error) : NULL;
    if (!text) {
        return STATUS_ERROR;
    }
    if (machine.kvm) {
        notice(VPMU_BORROWED_NOTE);
    }
    if (puts(text) < 0 || fflush(stdout)) {
        fail_errno(error, "cannot write the XML");
        return STATUS_ERROR;
    }
    return 0;
}
