/*
 * Debian's rr, PAPI, LIKWID and BOLT, and perf's own tests, all as they come
 *
 * Several of these exit with 0 when they find no PMU, so their output is
 * checked.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

static Run *on(const char *pmu, const char *script, const char *program)
{
    Run *run = vpmu_run(.args = ARGS("--pmu", pmu, "bash", "-eo", "pipefail",
                                     "-c", script, guest_program(program)),
                        .timeout = 600);

    assert_status(run, 0);
    return run;
}

static void check_rr(const char *pmu)
{
    g_autoptr(Run) run =
        on(pmu,
           "rr record $0 >recorded; rr replay -a | diff recorded -;"
           "cut -d' ' -f2,4 recorded",
           "threads");

    cr_assert_str_eq(run->out, "after signals\n");
}

Test(rr, replays_threads_and_signals_on_intel)
{
    check_rr("skylake");
}

Test(rr, replays_threads_and_signals_on_amd)
{
    check_rr("zen");
}

/* The first number after @label. */
static double number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    cr_assert(found, "no %s in:\n%s", label, text);
    found += strlen(label);
    return g_strtod(found + strcspn(found, "0123456789"), NULL);
}

static void check_papi(const char *pmu)
{
    g_autoptr(Run) run = on(pmu,
                            "papi_avail -a; papi_command_line PAPI_TOT_INS "
                            "PAPI_BR_INS PAPI_BR_MSP PAPI_L1_DCM",
                            "loop");
    double instructions = number_after(run->out, "PAPI_TOT_INS :");
    double branches = number_after(run->out, "PAPI_BR_INS :");

    cr_assert_geq(number_after(run->out, "\nOf "), 20, "%s", run->out);
    cr_assert(!strstr(run->out, "Failed"), "%s", run->out);
    cr_assert_gt(instructions, branches);
    cr_assert_gt(branches, number_after(run->out, "PAPI_BR_MSP :"));
    cr_assert_gt(number_after(run->out, "PAPI_BR_MSP :"), 0);
    cr_assert_gt(number_after(run->out, "PAPI_L1_DCM :"), 0);
}

Test(papi, counts_presets_on_intel)
{
    check_papi("skylake");
}

Test(papi, counts_presets_on_amd)
{
    check_papi("zen");
}

/* LIKWID starts its counters after the program, which therefore waits. */
static void check_likwid(const char *pmu, const char *groups,
                         const char *branches)
{
    g_autofree char *script = g_strdup_printf(
        "printf '#!/bin/sh\\nsleep 0.1; %%s' $0 >wait-and-loop; chmod +x wait-and-loop;"
        "for g in %s; do likwid-perfctr -C 0 -O -g $g"
        " ./wait-and-loop; done",
        groups);
    g_autoptr(Run) run = on(pmu, script, "loop");

    cr_assert_float_eq(number_after(run->out, branches), 1100000, 100000, "%s",
                       run->out);
    cr_assert(!strstr(run->err, "not count"), "%s", run->err);
}

Test(likwid, measures_groups_on_intel)
{
    check_likwid("skylake", "BRANCH DATA L2CACHE",
                 "BR_INST_RETIRED_ALL_BRANCHES,PMC0,");
}

Test(likwid, measures_groups_on_amd)
{
    check_likwid("zen", "BRANCH CACHE ICACHE L2CACHE TLB",
                 "RETIRED_BRANCH_INSTR,PMC2,");
}

/* BOLT checks each path between two records against the program's code. */
Test(bolt, accepts_a_profile)
{
    g_autoptr(Run) run =
        on("skylake",
           "perf record -qj any,u -e cycles:u $0 branches 0 >/dev/null;"
           "perf2bolt-15 -p perf.data -o profile $0; grep -c job_ profile",
           "model");

    cr_assert_gt(number_after(run->out, "PERF2BOLT: read"), 20, "%s", run->out);
    assert_contains(run->out,
                    "traces mismatching disassembled function contents: 0");
}

static void check_perf_test(const char *pmu)
{
    g_autoptr(Run) run =
        on(pmu,
           "perf test 'User space counter' 'Test event parsing' 'PERF_RECORD_'"
           "    'Parsing of all PMU events' 'Parsing with PMU' 'keep tracking'"
           "    'Object code reading' 'Track with sched_switch' 'Event times'"
           "    'Event groups' 'perf time to TSC' 2>&1 |"
           "    sed -n 's/  *: /: /p'",
           "loop");

    cr_assert(!strstr(run->out, "FAILED"), "%s", run->out);
    assert_contains(run->out, "User space counter reading of instructions: Ok");
    assert_contains(run->out, "User space counter reading of cycles: Ok");
    assert_contains(run->out, "Object code reading: Ok");
    assert_contains(run->out, "Track with sched_switch: Ok");
}

Test(perf_test, passes_on_intel)
{
    check_perf_test("skylake");
}

Test(perf_test, passes_on_amd)
{
    check_perf_test("zen");
}
