/*
 * The description of a virtual machine, and the options that make one
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/vpmu/kernel.h"
#include "tools/vpmu/machine.h"

#define MAX_CPUS       512
#define MAX_XAPIC_CPUS 255

#define MIN_MEMORY         (64 * MiB)
#define MIN_MEMORY_PER_CPU MiB
/* With the PCI hole, this still fits TCG's 40 physical address bits. */
#define MAX_MEMORY     (512 * GiB)
#define BASE_MEMORY    GiB
#define MEMORY_PER_CPU (4 * MiB)

#define MIN_QUANTUM     100
#define MAX_QUANTUM     1000000
#define DEFAULT_QUANTUM 10000

/* Linux on x86 silently drops whatever follows. */
#define MAX_KERNEL_ARGUMENTS 2047

static const struct {
    const PMUProfile *profile;
    const char *cpu_model; /* by a name that libvirt knows too */
} profiles[] = {
    { &pmu_profile_skylake, "Skylake-Client-noTSX-IBRS" },
    { &pmu_profile_zen, "EPYC-Milan" },
    { &pmu_profile_k8, "qemu64" },
};

/* Of the device's properties, these have options of their own or none. */
static const char *const reserved_properties[] = {
    "bus", "driver", "id", "lockstep", "pace", "quantum", "seed", "timing", NULL
};

void machine_options_add(MachineOptions *options, GOptionContext *context)
{
    /* A "file name" is the one kind of value that GLib passes byte for byte. */
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        { "cpus", 0, 0, text, &options->cpus,
          "Number of vCPUs, up to " G_STRINGIFY(MAX_CPUS) " (1)", "N" },
        { "memory", 0, 0, text, &options->memory,
          "Guest memory, such as 512M or 4G (1G, more for many vCPUs)",
          "SIZE" },
        { "kernel", 0, 0, text, &options->kernel,
          "A flavour such as stock, or an image or tree (patched)", "KERNEL" },
        { "append", 0, 0, text, &options->append, "More kernel arguments",
          "ARGS" },
        { "pmu", 0, 0, text, &options->pmu, PMU_HELP, "PMU" },
        { "timing", 0, 0, text, &options->timing,
          "If detailed, misses cost cycles (flat)", "flat|detailed" },
        { "mode", 0, 0, text, &options->mode,
          "Only lockstep repeats; kvm has the host's counters (lockstep)",
          "lockstep|parallel|kvm" },
        { "seed", 0, 0, text, &options->seed,
          "Selects the schedule and the guest's entropy (0)", "N" },
        { "quantum", 0, 0, text, &options->quantum,
          "Cycles in a vCPU's turn (" G_STRINGIFY(DEFAULT_QUANTUM) ")", "N" },
        { NULL },
    };

    g_option_context_add_main_entries(context, entries, NULL);
}

void machine_options_clear(MachineOptions *options)
{
    g_free(options->cpus);
    g_free(options->memory);
    g_free(options->kernel);
    g_free(options->append);
    g_free(options->pmu);
    g_free(options->timing);
    g_free(options->mode);
    g_free(options->seed);
    g_free(options->quantum);
}

bool parse_number(const char *option, const char *text, uint64_t min,
                  uint64_t max, uint64_t *value, GError **error)
{
    return !text ||
           g_ascii_string_to_unsigned(text, 10, min, max, value, NULL) ||
           fail(error,
                "%s must be a number from %" G_GUINT64_FORMAT
                " to %" G_GUINT64_FORMAT ", not '%s'",
                option, min, max, text);
}

static bool parse_memory(Machine *machine, const char *text, GError **error)
{
    char *unit;
    uint64_t min = MIN_MEMORY + (machine->cpus - 1) * MIN_MEMORY_PER_CPU;
    uint64_t number, scale = 0;

    if (!text) {
        machine->memory = BASE_MEMORY + (machine->cpus - 1) * MEMORY_PER_CPU;
        return true;
    }
    number = g_ascii_strtoull(text, &unit, 10);
    if (!*unit || !g_ascii_strcasecmp(unit, "M")) {
        scale = MiB;
    } else if (!g_ascii_strcasecmp(unit, "G")) {
        scale = GiB;
    }
    if (!g_uint64_checked_mul(&machine->memory, number, scale) ||
        machine->memory < min || machine->memory > MAX_MEMORY) {
        return fail(error,
                    "--memory must be a whole number of M or G, for --cpus %u "
                    "from %uM to %uG, not '%s'",
                    machine->cpus, (unsigned)(min / MiB),
                    (unsigned)(MAX_MEMORY / GiB), text);
    }
    return true;
}

/* Which ones there are, and what they allow, is for the device to say. */
static bool check_property(const char *text, GError **error)
{
    g_auto(GStrv) pair = g_strsplit(text, "=", 2);

    if (!g_regex_match_simple("^[a-z0-9-]+=", text, 0, 0)) {
        return fail(error, "--pmu takes PROPERTY=VALUE, not '%s'", text);
    }
    if (g_strv_contains(reserved_properties, pair[0])) {
        return fail(error, "--pmu cannot set '%s'", pair[0]);
    }
    return g_regex_match_simple("^[[:alnum:]]+\\z", pair[1], 0, 0) ||
           fail(error, "%s must be a number or a word, not '%s'", pair[0],
                pair[1]);
}

bool machine_parse_pmu(Machine *machine, const char *text, GError **error)
{
    g_auto(GStrv) parts = NULL;

    text = text ? text : profiles[0].profile->name;
    parts = g_strsplit(text, ",", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
        if (!g_strcmp0(parts[0], profiles[i].profile->name)) {
            machine->profile = profiles[i].profile;
            machine->cpu_model = profiles[i].cpu_model;
        }
    }
    if (!machine->profile) {
        return fail(error, "--pmu must begin with skylake, zen or k8, not '%s'",
                    text);
    }
    for (char **part = parts + 1; *part; part++) {
        if (!check_property(*part, error)) {
            return false;
        }
    }
    machine->properties = g_strdup(text + strlen(parts[0]));
    return true;
}

static bool parse_timing(Machine *machine, const char *text, GError **error)
{
    machine->detailed = !g_strcmp0(text, "detailed");
    return !text || machine->detailed || g_str_equal(text, "flat") ||
           fail(error, "--timing must be flat or detailed, not '%s'", text);
}

/* The host's hardware gives the event codes their meaning. */
static bool borrow_host(Machine *machine, const MachineOptions *options,
                        GError **error)
{
    const PMUProfile *host = pmu_profile_of_host();

    if (!host) {
        return fail(error, "--mode kvm needs an Intel or AMD host");
    }
    if (options->pmu && machine->profile != host) {
        return fail(error, "with --mode kvm, --pmu must be the host's: %s",
                    host->name);
    }
    machine->kvm = true;
    machine->profile = host;
    machine->cpu_model = "host";
    return !machine->detailed ||
           fail(error, "--timing detailed needs --mode lockstep or parallel");
}

static bool parse_mode(Machine *machine, const MachineOptions *options,
                       GError **error)
{
    uint64_t quantum = DEFAULT_QUANTUM;

    if (options->mode && !g_str_equal(options->mode, "lockstep")) {
        bool kvm = g_str_equal(options->mode, "kvm");

        if (!kvm && !g_str_equal(options->mode, "parallel")) {
            return fail(error,
                        "--mode must be lockstep, parallel or kvm, not '%s'",
                        options->mode);
        }
        if (options->seed || options->quantum) {
            return fail(error, "--seed and --quantum need --mode lockstep");
        }
        return !kvm || borrow_host(machine, options, error);
    }
    if (!parse_number("--quantum", options->quantum, MIN_QUANTUM, MAX_QUANTUM,
                      &quantum, error)) {
        return false;
    }
    machine->lockstep = true;
    machine->quantum = quantum;
    /* JSON libraries keep integers in 64 signed bits. */
    return parse_number("--seed", options->seed, 0, INT64_MAX, &machine->seed,
                        error);
}

static bool is_installed(const char *name)
{
    g_autofree char *path = installed_path(name);

    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

/* @name is one of our flavours, or else a path. */
static bool find_kernel(Machine *machine, const char *given, GError **error)
{
    const char *name = given ?: "patched";
    g_autofree char *image = g_strconcat("guest/kernel-", name, NULL);
    g_autofree char *config =
        g_strconcat("../kernel/configs/", name, ".config", NULL);

    machine->own_kernel = g_str_equal(name, "patched") ||
                          g_str_equal(name, "stock") || is_installed(image);
    if (!machine->own_kernel && !strchr(name, '/') && is_installed(config) &&
        !kernel_may_be_at(name)) {
        return fail(error, "the %s kernel is not built; run \"make kernel-%s\"",
                    name, name);
    }
    if (machine->own_kernel && given && kernel_may_be_at(name)) {
        return fail(
            error,
            "'%s' is both a kernel of vpmu's and a path here; write ./%s for the path, or run elsewhere",
            name, name);
    }
    machine->kernel =
        machine->own_kernel ? installed_path(image) : kernel_find(name, error);
    return machine->kernel != NULL;
}

bool machine_init(Machine *machine, const MachineOptions *options,
                  GError **error)
{
    g_autofree char *arguments = NULL;
    uint64_t cpus = 1;

    if (!parse_number("--cpus", options->cpus, 1, MAX_CPUS, &cpus, error)) {
        return false;
    }
    *machine = (Machine){ .cpus = cpus, .append = g_strdup(options->append) };
    if (!parse_memory(machine, options->memory, error) ||
        !machine_parse_pmu(machine, options->pmu, error) ||
        !parse_timing(machine, options->timing, error) ||
        !parse_mode(machine, options, error) ||
        !find_kernel(machine, options->kernel, error)) {
        return false;
    }
    arguments = machine_kernel_arguments(machine);
    return strlen(arguments) <= MAX_KERNEL_ARGUMENTS ||
           fail(error, "--append is %zu bytes longer than the kernel accepts",
                strlen(arguments) - MAX_KERNEL_ARGUMENTS);
}

void machine_clear(Machine *machine)
{
    g_free(machine->kernel);
    g_free(machine->append);
    g_free(machine->properties);
    g_free(machine->uri);
}

const char *machine_mode(const Machine *machine)
{
    return machine->lockstep ? "lockstep" : machine->kvm ? "kvm" : "parallel";
}

bool machine_needs_iommu(const Machine *machine)
{
    return machine->cpus > MAX_XAPIC_CPUS;
}

char *machine_kernel_arguments(const Machine *machine)
{
    GString *text = g_string_new("console=ttyS0 quiet earlyprintk=ttyS0");

    /* A panic resets the machine, which the runner sees. */
    g_string_append(text, " panic=-1");
    /* The watchdog would take a counter. */
    g_string_append(text, " nmi_watchdog=0");
    /* TCG does not speculate.  Our own kernels are built without either. */
    if (!machine->own_kernel && !machine->kvm) {
        g_string_append(text, " mitigations=off nokaslr");
    }
    /* Trusting the timers saves checks, and allows high resolution at once. */
    g_string_append(text, " tsc=reliable no_timer_check");
    if (machine->lockstep) {
        g_string_append(text, " tsc_early_khz=1000000");
    }
    if (machine->append) {
        g_string_append_printf(text, " %s", machine->append);
    }
    return g_string_free(text, false);
}
