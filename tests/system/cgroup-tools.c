/*
 * perf stat --share-counters, and perf cgroup top
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/cgroup.h"

#define STAT "perf stat -a --log-fd 1 "

/* Both of its bursts lie well within an interval of 100 ms. */
#define WORKLOAD                                                    \
    " sh -c 'sleep 0.02; cgroup-spin a 0 1000 a/b 1 20000 c 1 300;" \
    "sleep 0.1; cgroup-spin a/b 0 4000; sleep 0.02'"

/* Leaves the output of perf stat, less the times. */
static char *stat_output(const char *options, const char *flag)
{
    g_autofree char *script = g_strdup_printf(
        "mkdir a a/b c idle; " STAT "%s %s" WORKLOAD " 2>&1", options, flag);
    g_autoptr(Run) run = cgroup_shell(script, "--cpus=2");
    g_autoptr(GRegex) times =
        g_regex_new("\\d+\\.\\d{9}|[1-9]\\d*(?=,100\\.00,)|"
                    "(?<=runtime\" : )[1-9]\\d*|^.*time elapsed.*",
                    G_REGEX_MULTILINE, 0, NULL);

    assert_status(run, 0);
    return g_regex_replace_literal(times, run->out, -1, 0, "TIME", 0, NULL);
}

static void assert_same_rows(const char *options, const char *count)
{
    g_autofree char *shared = stat_output(options, "--share-counters");
    g_autofree char *stock = stat_output(options, "");

    cr_assert_str_eq(shared, stock, "with %s:\n%s\nnot:\n%s", options, shared,
                     stock);
    assert_contains(shared, count);
}

Test(share_counters, prints_the_same_rows)
{
    static const char *const cases[][2] = {
        { "", "50030" },
        { "-x,", "50030" },
        { "-j", "50030" },
        { "-A", "10020" },
        { "-I 100", "42020" },
        { "-I 100 -A -x,", "40010" },
        { "-I 100 -j --summary", "50030" },
        { "-C 1", "40010" },
        { "--per-core -x,", "10020" },
        { "-r 2 -x,", "50030" },
        { "-D 70", "8010" },
        { "--metric-only", "1.00" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *options = g_strconcat(
            "-e '{instructions:u,cycles:u},branches:u,stalled-cycles-backend' "
            "--for-each-cgroup a,a/b,c,idle,c/ ",
            cases[i][0], NULL);

        assert_same_rows(options, cases[i][1]);
    }
}

Test(share_counters, takes_patterns_metrics_and_absent_events)
{
    assert_same_rows("-x, -e instructions:u --for-each-cgroup '^a,c$'",
                     "48020");
    assert_same_rows("-x, --all-user -M tma_info_inst_mix_ipbranch "
                     "--for-each-cgroup a,c",
                     "2.00,tma_info_inst_mix_ipbranch");
    assert_same_rows("-e stalled-cycles-backend --for-each-cgroup a",
                     "<not supported>");
}

Test(share_counters, follows_cgroups_that_come_and_go)
{
    g_autoptr(Run) run = cgroup_shell(
        STAT "-x, -I 100 -e instructions:u --for-each-cgroup ^job "
             "--share-counters sh -c 'sleep 0.15; mkdir job1 other;"
             "sleep 0.1; cgroup-spin job1 0 100; rmdir job1; mkdir job1;"
             "sleep 0.1; cgroup-spin job1 0 200; rmdir job1; sleep 0.3'"
             "| cut -d, -f2,5",
        "--cpus=2");

    assert_prints(run, "210,job1\n410,job1\n");
}

Test(share_counters, obeys_the_control_pipe)
{
    g_autoptr(Run) run = cgroup_shell(
        "mkdir a; mkfifo /run/c /run/a;" STAT
        "-x, -D -1 --control fifo:/run/c,/run/a -e instructions:u "
        "--for-each-cgroup a --share-counters sh -c '"
        "say() { echo $1 >/run/c; head -c5 /run/a >/dev/null; };"
        "cgroup-spin a 0 1; say enable; cgroup-spin a 0 100; say disable;"
        "cgroup-spin a 0 10000'",
        "--cpus=2");

    assert_matches(run->out, "^210,,instructions:u,a,");
}

Test(share_counters, explains_what_it_refuses)
{
    static const char *const cases[][3] = {
        { "stock", STAT "--for-each-cgroup / --share-counters true",
          "this kernel has no cgroup counter sets" },
        { "stock", "perf cgroup top",
          "this kernel has no cgroup counter sets" },
        { "patched", STAT "--share-counters true", "needs --for-each-cgroup" },
        { "patched", STAT "--for-each-cgroup nowhere --share-counters true",
          "no cgroup matched" },
        { "patched", STAT "-I 100 --for-each-cgroup '[' --share-counters true",
          "cannot look up cgroups" },
        { "patched",
          STAT "-e sched:sched_switch --filter 'prev_pid == 1' "
               "--for-each-cgroup / --share-counters true",
          "with a filter" },
        { "patched",
          "echo 1 >/proc/sys/kernel/perf_event_cgroup_set_max_kb;" STAT
          "--for-each-cgroup / --share-counters true",
          "perf_event_cgroup_set_max_kb" },
        { "patched", "perf cgroup top -s nothing", "The columns are: %CPU" },
        { "patched", "perf cgroup top -I 0", "1 ms or more" },
        { "patched", "perf cgroup top -e '{duration_time,branches}'",
          "duration_time cannot lead a group" },
        { "patched", "perf cgroup bottom", "Usage: perf cgroup top" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run = cgroup_shell(cases[i][1], "--kernel", cases[i][0]);

        cr_assert(run->status && run->status != 128 + SIGSEGV, "%s",
                  cases[i][1]);
        assert_contains(run->err, cases[i][2]);
    }
}

Test(cgroup_top, finds_cgroups_deeper_than_it_has_descriptors)
{
    g_autoptr(Run) run =
        cgroup_shell("mkdir -p $(yes d/ | head -60 | tr -d '\\n');"
                     "ulimit -n 30; perf cgroup top -I 1 -n 1",
                     "--cpus=1");

    assert_status(run, 0);
    assert_contains(run->out, "61 cgroups in ");
}

Test(cgroup_top, sorts_and_follows_cgroups)
{
    g_autoptr(Run) run =
        cgroup_shell("mkdir a a/b c; perf cgroup top -I 100 -n 3 -G '^[a-d]' "
                     "-e instructions:u,branches:u &"
                     "sleep 0.05; cgroup-spin a 1 100 a/b 1 1000 c 1 10000000;"
                     "rmdir c; mkdir \"$(printf 'd\\033')\"; sleep 0.1;"
                     "cgroup-spin d? 1 50; wait",
                     "--cpus=2");

    assert_status(run, 0);
    assert_matches(run->out,
                   "\\A3 cgroups in 0.100 s, by instructions:u\n\n"
                   " +%CPU +instructions:u +IPC +branches:u +cycles:u  cgroup\n"
                   " +20\\.\\d +20000010 +1.00 +10000004 +20000010  c\n"
                   " +0\\.\\d +2220 +1.00 +1108 +2220  a\n"
                   " +0\\.\\d +2010 +1.00 +1004 +2010  a/b\n\n"
                   "3 cgroups .*\n\n.*\n"
                   " +0\\.\\d +110 +1.00 +54 +110  d\\?\n"
                   " +0\\.0 +0 +- +0 +0  a\n");
}

/* Each rate is its two columns' quotient. */
Test(cgroup_top, shows_miss_rates)
{
    g_autoptr(Run) run = cgroup_shell(
        "perf cgroup top -I 100 -n 1 -G / "
        "-e cache-references,cache-misses,branches,branch-misses & "
        "sleep 0.05; ls -lR /sys/devices/system >/dev/null; wait",
        "--cpus=2");
    g_auto(GStrv) cells = NULL;

    assert_status(run, 0);
    assert_matches(run->out, "cache-references +cache-misses +%cache-miss "
                             "+branches +branch-misses +%branch-miss");
    cells = g_regex_split_simple(" +", strstr(run->out, " cgroup\n"), 0, 0);
    for (int i = 3; i <= 6; i += 3) {
        double all = g_ascii_strtod(cells[i], NULL);
        double misses = g_ascii_strtod(cells[i + 1], NULL);

        cr_assert_gt(misses, 0, "%s", run->out);
        cr_assert_float_eq(g_ascii_strtod(cells[i + 2], NULL),
                           100 * misses / all, 0.0051, "%s", run->out);
    }
}

Test(cgroup_top, takes_keys_on_a_terminal)
{
    g_autoptr(Run) run = cgroup_shell(
        "{ sleep 0.15; printf '>'; sleep 0.02; printf q; sleep 1; } |"
        "script -qec 'perf cgroup top -I 100' /dev/null",
        "--cpus=2");

    assert_status(run, 0);
    assert_matches(run->out, "(?s)\\x1b\\[2J.*by instructions \\(.*by IPC \\(");
}
