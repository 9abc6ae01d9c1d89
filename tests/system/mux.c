/*
 * Our perf core does what stock Linux's does, for half the cost
 *
 * Built twice: with LONG, for more seeds, the debug kernel and Linux's own
 * tests.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/kernel.h"

#define LONG_TIMEOUT 1800

/* Whatever the kernel warns of ends the guest. */
#define STRICT "--append=panic_on_warn=1 kasan.fault=panic slab_nomerge"

static Run *run_on(const char *kernel, const char *schedule, const char *script)
{
    g_autofree char *path =
        g_strconcat("--env=GUEST=", guest_program("."), NULL);
    Run *run =
        vpmu_run(.args = ARGS("--kernel", kernel, "--cpus=3", "--seed",
                              schedule, STRICT, path, "sh", "-c", script),
                 .timeout = LONG_TIMEOUT);

    assert_status(run, 0);
    return run;
}

/* Returns what both kernels print. */
static char *same_on_both(const char *schedule, const char *script)
{
    g_autoptr(Run) stock = run_on("stock", schedule, script);
    g_autoptr(Run) patched = run_on("patched", schedule, script);

    cr_assert(g_str_equal(stock->out, patched->out), "stock:\n%s\npatched:\n%s",
              stock->out, patched->out);
    return g_strdup(patched->out);
}

static void passes_on_both(const char *schedule, const char *script)
{
    g_autofree char *tap = same_on_both(schedule, script);

    assert_contains(tap, "ok 1 - ");
}

#ifndef LONG

Test(mux, random_events_rotate_as_on_stock)
{
    passes_on_both("0", "$GUEST/mux-random 0 24");
}

Test(mux, random_events_are_inherited_as_on_stock)
{
    passes_on_both("1", "$GUEST/inherit-random 0 16");
}

Test(mux, every_use_of_an_event)
{
    passes_on_both("0", "$GUEST/event-uses");
}

/* In @script, each of the costs @names is at most @ratio of stock's. */
static void check_costs(const char *script, double ratio,
                        const char *const *names)
{
    g_autoptr(Run) stock = run_on("stock", "0", script);
    g_autoptr(Run) patched = run_on("patched", "0", script);

    for (; *names; names++) {
        cr_assert_gt(printed_figure(patched, *names), 0);
        cr_assert_leq(printed_figure(patched, *names),
                      ratio * printed_figure(stock, *names),
                      "%s\nstock:\n%spatched:\n%s", script, stock->out,
                      patched->out);
    }
}

#define ROTATION_COSTS ARGS("instructions", "msr-writes")

Test(mux, a_rotation_costs_half)
{
    check_costs("$GUEST/event-costs rotation 30 task", 0.5, ROTATION_COSTS);
    check_costs("$GUEST/event-costs rotation 30 cpu", 0.5, ROTATION_COSTS);
    check_costs("$GUEST/event-costs rotation 30 mapped", 0.5, ROTATION_COSTS);
}

/* The tree of groups is three levels deeper, and that is all. */
Test(mux, a_rotation_of_ten_times_the_events_costs_little_more)
{
    g_autoptr(Run) few =
        run_on("patched", "0", "$GUEST/event-costs rotation 33 task");
    g_autoptr(Run) many =
        run_on("patched", "0", "$GUEST/event-costs rotation 330 task");

    for (const char *const *name = ROTATION_COSTS; *name; name++) {
        cr_assert_leq(printed_figure(many, *name),
                      1.1 * printed_figure(few, *name), "%s\n%s", few->out,
                      many->out);
    }
}

Test(mux, a_thread_costs_half)
{
    check_costs("$GUEST/event-costs thread 30 sampling", 0.5,
                ARGS("instructions"));
}

Test(mux, an_event_takes_half_the_memory)
{
    check_costs("$GUEST/event-costs slab 200 counting", 0.5, ARGS("bytes"));
    check_costs("$GUEST/event-costs slab 200 inherited", 0.5, ARGS("bytes"));
    check_costs("$GUEST/event-costs slab 200 sampling", 1, ARGS("bytes"));
}

#else

Test(mux, many_seeds)
{
    passes_on_both("2", "$GUEST/mux-random 100 200");
    passes_on_both("3", "$GUEST/inherit-random 100 200");
}

/* Lockdep reports without a warning, but then turns itself off. */
Test(mux, the_debug_kernel_stays_clean)
{
    run_free(run_on("debug", "4",
                    "set -e; $GUEST/event-uses; $GUEST/mux-random 0 12;"
                    "$GUEST/inherit-random 0 12;"
                    "perf record -o /run/data -e cycles $GUEST/stream 6 999 99;"
                    "grep 'debug_locks: *1' /proc/lockdep_stats"));
}

/* @verdicts picks the lines of @command's output that give results. */
static void suite_is_the_same(const char *command, const char *verdicts,
                              const char *a_pass)
{
    g_autofree char *script = g_strdup_printf(
        "cd /run;"
        "suites=$GUEST/../../guest/suites; { %s; } 2>&1 | grep -aE '%s'",
        command, verdicts);
    g_autofree char *results = same_on_both("0", script);

    assert_contains(results, a_pass);
    g_print("%s", results);
}

Test(mux, libperf_tests)
{
    suite_is_the_same("$suites/libperf; $suites/libperf-evsel",
                      "running|FAILED|OK", "test-evsel.c...OK");
}

Test(mux, selftests)
{
    suite_is_the_same("for name in mmap remove_on_exec sigtrap_threads "
                      "watermark_signal; do $suites/$name; done",
                      "^(not )?ok|Totals", "ok 1 remove_on_exec");
}

Test(mux, perf_test)
{
    suite_is_the_same("perf test", ": (Ok|Skip|FAILED)", "Event times");
}

#endif
