/*
 * What perf counts in a guest
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/straight.h"
#include "tests/system/harness.h"

#include <math.h>

#define ALL_RIGHT "550 of 550 right\n"

/* The count on line @row of "perf stat -x,". */
static double count_at(const char *table, unsigned row)
{
    g_auto(GStrv) lines = g_strsplit(table, "\n", 0);

    cr_assert_lt(row, g_strv_length(lines), "%s", table);
    cr_assert(g_ascii_isdigit(*lines[row]), "%s", table);
    return g_ascii_strtod(lines[row], NULL);
}

static void check_loop(const char *option, const char *value)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS(option, value, "perf", "stat", "-x,", "-e",
                              "instructions:u,r01c4:u", guest_program("loop")));

    assert_status(run, 0);
    cr_assert_eq(count_at(run->err, 0), 2000004, "%s", run->err);
    cr_assert_eq(count_at(run->err, 1), 1000000, "%s", run->err);
}

Test(count, a_loop)
{
    check_loop("--kernel", "patched");
    check_loop("--kernel", "stock");
    check_loop("--mode", "parallel");
    check_loop("--pmu", "skylake,counters=2,width=32");
}

Test(count, each_case)
{
    g_autoptr(Run) run = vpmu_run(.args = ARGS(guest_program("count")));

    assert_prints(run, ALL_RIGHT);
}

Test(count, the_shortcuts_of_the_emulator_do_not_show)
{
    for (const char *const *mode = ARGS("lockstep", "parallel"); *mode;
         mode++) {
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS("--mode", *mode, guest_program("shortcuts")));

        assert_status(run, 0);
        assert_contains(run->out, "1..22\n");
    }
}

/* AMD has events for only some of the quantities. */
Test(count, each_case_on_amd)
{
    g_autoptr(Run) zen =
        vpmu_run(.args = ARGS("--pmu", "zen", guest_program("count")));
    g_autoptr(Run) k8 =
        vpmu_run(.args = ARGS("--pmu", "k8", guest_program("count")));

    assert_prints(zen, "425 of 425 right\n");
    assert_prints(k8, "400 of 400 right\n");
}

Test(count, each_case_with_multi_threaded_tcg)
{
    g_autoptr(Run) run = vpmu_run(.args = ARGS("--mode", "parallel", "--cpus",
                                               "2", guest_program("count")));

    assert_prints(run, ALL_RIGHT);
}

/* Slices then end everywhere, and inside REP too. */
Test(count, each_case_beside_a_busy_vcpu)
{
    g_autoptr(Run) run =
        vpmu_run(.args =
                     ARGS("--cpus", "2", "--quantum", "997", "--seed", "1",
                          "sh", "-c", "taskset 1 yes >/dev/null & $0; kill $!",
                          guest_program("count")));

    assert_prints(run, ALL_RIGHT);
}

/* perf itself has to stay off the vCPU whose ground truth is read. */
Test(count, each_case_under_a_hail_of_pmis)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("--cpus", "2", "taskset", "1", "perf", "record",
                              "-q", "-o", "/dev/null", "-e",
                              "cycles/period=20011/,r82d0/period=1009/",
                              guest_program("count")),
                 .report = true);

    assert_prints(run, ALL_RIGHT);
    cr_assert_gt(report_int(run, "$.cpus[1].pmis"), 5000);
}

/* Between the two: the first's MOV, the loop, and the second RDPMC itself. */
Test(count, with_rdpmc)
{
    g_autoptr(Run) run = vpmu_run(.args = ARGS(guest_program("rdpmc")));

    assert_prints(run, "2002\n1000\nrefused\n");
}

/* Only sleep itself and the timers of an idle kernel are left. */
Test(count, no_cycles_while_halted)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("perf", "stat", "-x,", "-ae", "cycles,ref-cycles",
                              "sleep", "100"));

    assert_status(run, 0);
    for (unsigned row = 0; row < 2; row++) {
        cr_assert_gt(count_at(run->err, row), 0);
        cr_assert_lt(count_at(run->err, row), 100e9 / 1000, "%s", run->err);
    }
}

Test(count, sixteen_events_on_eight_counters)
{
    const double groups =
        (double)STRAIGHT_ROUNDS * STRAIGHT_LENGTH / STRAIGHT_GROUP;
    const double truth[] = { groups, groups, STRAIGHT_ROUNDS,
                             STRAIGHT_ROUNDS - 1 };
    const char *four = "r81d0:u,r82d0:u,r01c4:u,r20c4:u";
    g_autoptr(Run) run =
        vpmu_run(.args =
                     ARGS("perf", "stat", "-x,", "-e", four, "-e", four, "-e",
                          four, "-e", four, guest_program("straight")));

    assert_status(run, 0);
    cr_assert(!strstr(run->err, ",100.00,"), "not multiplexed: %s", run->err);
    for (unsigned row = 0; row < 16; row++) {
        cr_assert_leq(fabs(count_at(run->err, row) / truth[row % 4] - 1), 0.01,
                      "%s", run->err);
    }
}

/* The second half of the runs compete with two busy processes. */
static void check_ten_runs(const char *command)
{
    g_autofree char *script = g_strdup_printf(
        "go() { vpmu run perf stat %s 2>&1; }\n"
        "go >$OUTSIDE/first; trap 'jobs -p | xargs -r kill' EXIT\n"
        "for i in {2..10}; do\n"
        "    ((i != 6)) || for _ in 1 2; do yes >/dev/null & done\n"
        "    go | diff $OUTSIDE/first -\n"
        "done\n"
        "cat $OUTSIDE/first",
        command);
    g_autoptr(Run) run = host_shell(script);

    assert_status(run, 0);
    assert_contains(run->out, "insn per cycle");
}

Test(count, a_dynamic_program_the_same_ten_times)
{
    check_ten_runs("ls -l /usr/share/doc/bash");
}

Test(count, python_the_same_ten_times)
{
    check_ten_runs("/usr/bin/python3 -c 'import json; print(hash(\"a\"))'");
}
