/*
 * From options to a machine, a job and QEMU's command line
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <criterion/criterion.h>

#include "tools/vpmu/job.h"
#include "tools/vpmu/qemu-args.h"

static Machine make(MachineOptions options)
{
    Machine machine = { 0 };

    cr_assert(machine_init(&machine, &options, NULL));
    return machine;
}

#define MAKE(...) make((MachineOptions){ __VA_ARGS__ })

Test(machine, default_is_one_vcpu_in_lockstep)
{
    g_auto(Machine) machine = MAKE(NULL);

    cr_assert_eq(machine.cpus, 1);
    cr_assert_eq(machine.memory, GiB);
    cr_assert(machine.lockstep);
    cr_assert(g_str_has_suffix(machine.kernel, "/guest/kernel-patched"));
}

Test(machine, memory_is_given_or_grows_with_the_vcpus)
{
    g_auto(Machine) bare = MAKE(.memory = "300");
    g_auto(Machine) large = MAKE(.memory = "4g");
    g_auto(Machine) many = MAKE(.cpus = "512");

    cr_assert_eq(bare.memory, 300 * MiB);
    cr_assert_eq(large.memory, 4 * GiB);
    cr_assert_gt(many.memory, 2 * GiB);
}

Test(machine, only_wide_apic_ids_need_an_iommu)
{
    g_auto(Machine) narrow = MAKE(.cpus = "255");
    g_auto(Machine) wide = MAKE(.cpus = "256");

    cr_assert_not(machine_needs_iommu(&narrow));
    cr_assert(machine_needs_iommu(&wide));
}

Test(machine, bad_options_are_named)
{
    g_autofree char *too_long = g_strnfill(2048, 'x');
    const struct {
        MachineOptions options;
        const char *message;
    } cases[] = {
        { { .cpus = "0" }, "--cpus must be a number from 1 to 512, not '0'" },
        { { .cpus = "-1" }, "--cpus" },
        { { .cpus = "2x" }, "--cpus" },
        { { .cpus = "" }, "--cpus" },
        { { .memory = "1.5G" }, "--memory" },
        { { .memory = "63M" }, "--memory" },
        { { .memory = "513G" }, "--memory" },
        { { .memory = "64M", .cpus = "200" }, "for --cpus 200 from 263M" },
        { { .memory = "-1" }, "--memory" },
        { { .memory = "17179869185G" }, "--memory" },
        { { .pmu = "" }, "--pmu" },
        { { .pmu = "pentium" }, "not 'pentium'" },
        { { .pmu = "skylake,lockstep=off" }, "cannot set 'lockstep'" },
        { { .pmu = "skylake,,l2=1M" }, "takes PROPERTY=VALUE" },
        { { .timing = "slow" }, "flat or detailed" },
        { { .pmu = "skylake,counters=" }, "counters must be" },
        { { .mode = "fast" }, "lockstep, parallel or kvm" },
        { { .mode = "parallel", .seed = "1" }, "need --mode lockstep" },
        { { .quantum = "99" }, "--quantum" },
        { { .quantum = "1000001" }, "--quantum" },
        { { .seed = "9223372036854775808" }, "--seed" },
        { { .append = too_long }, "longer than the kernel accepts" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_auto(Machine) machine = { 0 };

        cr_assert_not(machine_init(&machine, &cases[i].options, &error),
                      "case %zu is accepted", i);
        cr_assert(strstr(error->message, cases[i].message), "%s",
                  error->message);
    }
}

Test(machine, command_line_survives_a_shell)
{
    char *words[] = { "plain", "", "a b", "it's", "$x", "*", "\n", NULL };
    g_autofree char *line = shell_join(words);
    g_auto(GStrv) parsed = NULL;

    cr_assert(g_str_has_prefix(line, "plain '' "));
    cr_assert(g_shell_parse_argv(line, NULL, &parsed, NULL));
    cr_assert(g_strv_equal((const char **)words, (const char **)parsed));
}

Test(job, perf_stays_first_on_the_path)
{
    g_auto(GStrv) env =
        job_environment("/d", false, STRV("PATH=/x", "A=1", "A=2=3"), NULL);

    cr_assert_str_eq(g_environ_getenv(env, "PATH"), "/run/vpmu:/x");
    cr_assert_str_eq(g_environ_getenv(env, "A"), "2=3");
    cr_assert_str_eq(g_environ_getenv(env, "PWD"), "/d");
}

Test(job, records_keep_empty_strings)
{
    static const char expected[] = "ax\0a\0eA=\0d/d\0t";
    g_autoptr(GBytes) job =
        job_encode(STRV("x", ""), STRV("A="), "/d", true, true);

    cr_assert_eq(g_bytes_get_size(job), sizeof(expected));
    cr_assert_arr_eq(g_bytes_get_data(job, NULL), expected, sizeof(expected));
}

Test(util, nothing_printable_drives_a_terminal)
{
    static const char text[] = "a\033[\0\n\t\xc3\xa9\xc2\x9b\xff";
    g_autofree char *shown = printable(text, sizeof(text) - 1, "\n");

    cr_assert_str_eq(shown, "a\\x1b[\\x00\n\\x09\xc3\xa9\\xc2\\x9b\\xff");
}

Test(util, paths_nest_by_whole_names)
{
    cr_assert(path_is_within("/a", "/a"));
    cr_assert(path_is_within("/a/b", "/a"));
    cr_assert(path_is_within("/a", "/"));
    cr_assert_not(path_is_within("/ab", "/a"));
    cr_assert_not(path_is_within("/", "/a"));
}
