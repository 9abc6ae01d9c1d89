/*
 * perf lock
 *
 * Built twice: with LONG, for the kernels that have lockdep's events.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/kernel.h"

/* Two runs print the same, and it matches @pattern. */
static void assert_ranks_first(const char *kernel, const char *report,
                               const char *pattern)
{
    g_autofree char *script = g_strconcat(
        "perf lock record -q lock-contend 20; perf lock 2>&1 ", report, NULL);
    g_autoptr(Run) first =
        kernel_shell("/run", script, "--cpus=4", "--kernel", kernel);
    g_autoptr(Run) again =
        kernel_shell("/run", script, "--cpus=4", "--kernel", kernel);

    assert_status(first, 0);
    assert_matches(first->out, pattern);
    cr_assert_str_eq(first->out, again->out);
}

#ifndef LONG

Test(locks, contention_finds_the_caller)
{
    assert_ranks_first("patched", "contention -q",
                       "\\A +\\d\\d .* ms +.* mutex +fdget_pos\\+");
}

Test(locks, report_reads_the_contention_events)
{
    assert_ranks_first("patched", "report -q -k wait_total",
                       "\\A +(\\d\\d) +\\1 .* ms ");
}

#else

Test(lockstat, report_names_the_lock)
{
    assert_ranks_first("lockstat", "report -q -k wait_total",
                       "\\A *&f->f_pos_lock +80 +[1-9]");
}

/*
 * What does not depend on how long the reads last: the report's line for their
 * lock, and each event of the shortest, which no tick has interrupted.
 */
static char *report_of_reads(const char *kernel, const char *record)
{
    g_autofree char *script = g_strconcat(
        record,
        " -q lock-contend 30;"
        "perf lock report -q -c -F acquired,contended 2>&1 | grep f_pos_lock;"
        "perf script -F event,trace | sed 's/0x[0-9a-f]*//' | awk '"
        "/acquire:.*f_pos_lock/ { read = \"\" } { read = read $0 RS }"
        "/release:.*f_pos_lock/ && (!best || length(read) < length(best))"
        "{ best = read } END { printf \"%s\", best }'",
        NULL);
    g_autoptr(Run) run = kernel_shell("/run", script, "--kernel", kernel);

    assert_status(run, 0);
    return g_strdup(run->out);
}

#define STOCK_RECORD                                                 \
    "perf record -R -m 1024 -c 1 --synth task -e lock:lock_acquire," \
    "lock:lock_acquired,lock:lock_contended,lock:lock_release"

Test(lockstat, the_report_is_that_of_stock)
{
    g_autofree char *stock = report_of_reads("stock-lockstat", STOCK_RECORD);
    g_autofree char *ours = report_of_reads("lockstat", "perf lock record");

    assert_matches(ours, "^ *&f->f_pos_lock +30 +0");
    assert_matches(ours, "(^.*lock:.*\n){100}");
    cr_assert_str_eq(ours, stock);
}

Test(lockstat, build_ids_are_kept_where_they_are_wanted)
{
    g_autoptr(Run) run = kernel_shell(
        "/run",
        "for option in -q -g --buildid-all; do"
        " perf lock record $option true; echo $option"
        " $(perf report --header-only | grep -c 'missing.* BUILD_ID'); done",
        "--kernel", "stock-lockstat");

    assert_status(run, 0);
    cr_assert_str_eq(run->out, "-q 1\n-g 0\n--buildid-all 0\n");
}

/* What perf takes to start and to end is no cost of the events. */
static double event_cost(const char *kernel, const char *record)
{
    g_autofree char *script = g_strdup_printf(
        "record='%s -q'; $record lock-contend 1;"
        "trace-costs lock-contend 800 >idle; trace-costs $record true >empty;"
        "for run in idle empty; do sed s/^/$run-/ $run; done;"
        "trace-costs $record lock-contend 800;"
        "perf report --stats | sed -nE 's/ *(SAMPLE|LOST.*) events: */\\1 /p'",
        record);
    g_autoptr(Run) run = kernel_shell("/run", script, "--kernel", kernel);

    assert_status(run, 0);
    cr_assert(!strstr(run->out, "LOST"), "%s", run->out);
    cr_assert_gt(printed_figure(run, "SAMPLE"), 50000);
    return (printed_figure(run, "instructions") -
            printed_figure(run, "empty-instructions") -
            printed_figure(run, "idle-instructions")) /
           printed_figure(run, "SAMPLE");
}

Test(lockstat, an_event_costs_half)
{
    double stock = event_cost("stock-lockstat", STOCK_RECORD);
    double ours = event_cost("lockstat", "perf lock record");

    cr_assert_gt(ours, 100);
    cr_assert_leq(ours, stock / 2, "%f against %f", ours, stock);
}

/* A lock that is released but was not tracked would turn lockdep off. */
Test(lockstat, lockdep_stays_on_under_two_tracers_and_interrupts)
{
    g_autoptr(Run) run = kernel_shell(
        "/run",
        "echo 1 >/sys/kernel/tracing/events/lock/enable;"
        "perf persist create nmi -e cycles -c 50021 -g;"
        "perf lock record -a -g -q lock-contend 5;"
        "test $(cat /proc/sys/kernel/tainted) = 0 || { dmesg; exit 1; };"
        "grep 'debug_locks: *1' /proc/lockdep_stats",
        "--cpus=3", "--kernel=lockstat", "--seed=1");

    assert_status(run, 0);
}

#endif
