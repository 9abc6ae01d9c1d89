/*
 * Persistent events, and perf persist
 *
 * Built twice: with LONG, for the debug kernel and 272 vCPUs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/kernel.h"

#define persist_shell(script, ...) kernel_shell("/run", script, __VA_ARGS__)

#define MEMORY_KB "/sys/devices/persistent/memory_kb"
#define PERIOD    100003

/*
 * Only spin-cost leaves vCPU 0, so what the device has counted for the others
 * at the end is what it had at the dump.  The last one is offline for a while.
 */
static void assert_exact_samples(int cpus, const char *pmu)
{
    g_autofree char *count = g_strdup_printf("--cpus=%d", cpus);
    g_autofree char *script = g_strdup_printf(
        "for pid in 1 $$; do taskset -ap 1 $pid >/dev/null; done;"
        "online=/sys/devices/system/cpu/cpu$(($1 - 1))/online;"
        "perf persist create exact -e instructions:u -c %d;"
        "$0 $1 400000 >/dev/null; echo 0 >$online; echo 1 >$online;"
        "$0 $1 333333 >/dev/null; perf persist dump exact;"
        "perf script -F cpu | sort | uniq -c |"
        "sed -E 's/ *([0-9]+) .0*([0-9]+).*/cpu\\2 \\1/'",
        PERIOD);
    g_autoptr(Run) run =
        vpmu_run(.args =
                     ARGS(count, "--pmu", pmu, "sh", "-ec", script,
                          guest_program("spin-cost"), strchr(count, '=') + 1),
                 .report = true, .timeout = 1800);

    assert_status(run, 0);
    for (int cpu = 1; cpu < cpus; cpu++) {
        g_autofree char *label = g_strdup_printf("cpu%d", cpu);
        g_autofree char *truth =
            g_strdup_printf("$.cpus[%d].counted.instructions", cpu);
        int64_t predicted = report_int(run, truth) / PERIOD;

        cr_assert_geq(predicted, 14);
        cr_assert_eq(printed_figure(run, label), predicted,
                     "not %" G_GINT64_FORMAT " on %s:\n%s", predicted, label,
                     run->out);
    }
}

#ifdef LONG

Test(persist_debug, selftests)
{
    assert_selftest_passes("/run", "persist", "debug", 0);
}

Test(persist_debug, random_operations_on_many_schedules)
{
    for (int seed = 1; seed <= 4; seed++) {
        g_autofree char *command =
            g_strdup_printf("persist_stress %d 300", seed);

        assert_selftest_passes("/run", command, "debug", seed);
    }
}

Test(persist_debug, hardware_events_and_hotplug)
{
    assert_selftest_passes(
        "/run",
        "perf persist create hardware -g -m 16K -c 1 -e sched:sched_switch"
        " -e '{cycles/period=1000003/,instructions/period=1000003/}';"
        "persist_stress 5 150; perf persist dump hardware;"
        "perf persist rm hardware",
        "debug", 5);
}

Test(persist_large, exact_samples_on_272_cpus)
{
    assert_exact_samples(272, "skylake");
}

#else

Test(persist, selftests)
{
    assert_selftest_passes("/run", "persist", "patched", 0);
}

Test(persist, random_operations)
{
    assert_selftest_passes("/run", "persist_stress 1 600", "patched", 1);
}

Test(persist, exact_samples)
{
    assert_exact_samples(3, "skylake");
    assert_exact_samples(3, "zen");
}

/* The kernel instructions that a sample takes, with @start in front. */
static double sample_cost(const char *start)
{
    g_autofree char *script =
        g_strconcat("spin-cost 1 50000000 >idle; sed s/^/idle-/ idle;", start,
                    "spin-cost 1 50000000", NULL);
    g_autoptr(Run) run = persist_shell(script, "--cpus=1");

    assert_status(run, 0);
    cr_assert_geq(printed_figure(run, "pmis"), 333);
    return (printed_figure(run, "instructions") -
            printed_figure(run, "idle-instructions")) /
           printed_figure(run, "pmis");
}

#define SAMPLES    " -e instructions:u -c 300007 "

Test(persist, a_sample_costs_the_same_as_ever)
{
    static const char *const pairs[][2] = {
        { "perf persist create a" SAMPLES ";",
          "perf record -a --sample-identifier --overwrite" SAMPLES },
        { "perf persist create a --keep oldest" SAMPLES ";",
          "perf record -a --sample-identifier" SAMPLES },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        double persistent = sample_cost(pairs[i][0]);
        double ordinary = sample_cost(pairs[i][1]);

        cr_log_info("%.1f against %.1f", persistent, ordinary);
        cr_assert_gt(persistent, 100);
        cr_assert_leq(persistent, 1.02 * ordinary, "%f against %f", persistent,
                      ordinary);
    }
}

Test(persist, no_process_runs_meanwhile)
{
    g_autoptr(Run) run = persist_shell(
        "tasks() { n=0; for exe in /proc/[0-9]*/exe; do"
        " ! test -e $exe || n=$((n + 1)); done; echo $1 $n; }; tasks before;"
        "perf persist create a -m 4K" SAMPLES "; tasks after;"
        "spin-cost 1 100000000",
        "--cpus=1");

    assert_status(run, 0);
    cr_assert_eq(printed_figure(run, "after"), printed_figure(run, "before"));
    cr_assert_geq(printed_figure(run, "pmis"), 666);
}

Test(persist, the_boot_is_the_same_sample_by_sample)
{
    static const char sets[] =
        "--append=perf_persist=boot,event=instructions,period=200003,"
        "callchain,size=2M,keep=oldest "
        "perf_persist=calls,event=initcall:initcall_start,period=1 "
        "perf_persist=bad,event=nothing";
    static const char script[] =
        "perf persist dump boot; perf script --ns -F +cpu;"
        "perf persist dump calls -o calls; perf script -i calls | tail -1;"
        "dmesg | grep perf_persist:";
    g_autoptr(Run) first =
        persist_shell(script, "--cpus=2", sets, "--no-cache");
    g_autoptr(Run) again =
        persist_shell(script, "--cpus=2", sets, "--no-cache");

    assert_status(first, 0);
    cr_assert_str_eq(first->out, again->out);
    assert_matches(first->err, "\\A(Wrote \\d{3,} samples to .*\n){2}\\z");
    assert_matches(first->out, " do_one_initcall\\b");
    assert_matches(first->out, "\\A *swapper/0 +1 ");
    assert_matches(first->out, " \\[001\\] ");
    cr_assert(!g_regex_match_simple("^ *kthreadd +(?!2 )\\d", first->out,
                                    G_REGEX_MULTILINE, 0),
              "a kernel thread has its parent's name");
    assert_matches(first->out, "initcall:initcall_start: func=");
    assert_contains(first->out, "bad: event=nothing: no such event");
}

/* One starts before the set, and one after it. */
Test(persist, exited_processes_have_symbols)
{
    g_autofree char *program = g_strdup(guest_program("spin-cost"));
    g_autofree char *script = g_strdup_printf(
        "cp %s early; cp early late; ./early 1 100000000 >/dev/null &"
        "sleep 0.11; perf persist create a -m 16K" SAMPLES "; wait;"
        "./late 1 10000000 >/dev/null; perf persist dump a",
        program);
    g_autoptr(Run) dump = guest_shell(script);
    g_autoptr(Run) report =
        vpmu_run(.args = ARGS("--kernel=stock", "perf", "report", "--stdio",
                              "--sort=comm,dso,sym"));

    assert_status(dump, 0);
    assert_matches(dump->err, "\\AWrote \\d+ samples to perf.data\n"
                              "\\d+ samples were overwritten\n\\z");
    assert_status(report, 0);
    assert_matches(report->out, "^# Total Lost Samples: [1-9]");
    assert_matches(report->out, "% +early +early +\\[\\.\\] spin");
    assert_matches(report->out, "% +late +late +\\[\\.\\] spin");
}

/* Overwrite all that vCPU 1 has recorded of tasks. */
#define FLOOD_CPU1 "taskset 2 sh -c 'for i in $(seq 60); do /bin/true; done';"

Test(persist, a_task_whose_exec_is_overwritten_has_symbols)
{
    g_autoptr(Run) run = persist_shell(
        "taskset -p 1 $$ >/dev/null; cp $(command -v spin-cost) daemon;"
        "perf persist create a -m 16K" SAMPLES ";"
        "taskset 2 sh -c 'exec ./daemon 1 9000000000' >/dev/null & sleep 0.12;"
        "kill -STOP $!;" FLOOD_CPU1 "kill -CONT $!; sleep 0.02; kill -STOP $!;"
        "perf persist dump a; perf script --show-task-events >events;"
        "echo forks $(grep -c \"FORK($!:$!)\" events);"
        "echo execs $(grep -c 'exec: daemon' events);"
        "perf report --stdio --sort=comm,dso,sym; kill -KILL $!",
        "--cpus=2");

    assert_status(run, 0);
    cr_assert_eq(printed_figure(run, "forks"), 1);
    cr_assert_eq(printed_figure(run, "execs"), 0);
    assert_matches(run->out, "% +daemon +daemon +\\[\\.\\] spin");
}

Test(persist, samples_before_an_exec_keep_their_name)
{
    g_autoptr(Run) run = persist_shell(
        "taskset -p 1 $$ >/dev/null; cp /bin/sh before; mkfifo go;"
        "./before -c 'read x <go; i=0; while [ $i -lt 2000 ]; do"
        " i=$((i + 1)); done; exec sleep 99' & sleep 0.01;"
        "perf persist create a -m 16K" SAMPLES
        "; echo >go; sleep 0.2;" FLOOD_CPU1
        "perf persist dump a; cat /proc/$!/comm;"
        "perf report --stdio --sort=comm,dso; kill $!",
        "--cpus=2");

    assert_status(run, 0);
    assert_contains(run->err, "records of tasks were overwritten");
    assert_matches(run->out, "\\Asleep\n");
    assert_matches(run->out, "% +before +before");
}

Test(persist, dump_says_what_it_lacks)
{
    g_autoptr(Run) run = persist_shell(
        "perf persist create a -c 1000003 $(yes -- '-e branches:D' | head -12);"
        "setpriv --reuid=65534 --inh-caps=+perfmon --ambient-caps=+perfmon"
        " perf persist dump a -o - >/dev/null",
        "--cpus=1");

    assert_status(run, 0);
    assert_contains(run->err, "branches:D is pinned, and has lost its counter");
    assert_contains(run->err, "CAP_SYS_PTRACE");
}

/* Of 200 samples, those that the file lacks are said to be @fate. */
static void assert_all_accounted_for(const char *keep, const char *fate)
{
    g_autofree char *script = g_strdup_printf(
        "perf persist create a --keep %s -m 4K -c 1"
        " -e syscalls:sys_enter_readv,syscalls:sys_exit_readv;"
        "lock-contend 100; for i in $(seq 9); do /bin/true; done;"
        "perf persist stat a -x,; perf persist dump a 2>&1;"
        "echo found $(perf script | wc -l); perf report --stdio | grep Lost",
        keep);
    g_autoptr(Run) run = persist_shell(script, "--cpus=1");
    int found = (int)printed_figure(run, "found");
    g_autofree char *expected =
        g_strdup_printf("\\A100,100,100.00,syscalls:sys_enter_readv\n"
                        "100,100,100.00,syscalls:sys_exit_readv\n"
                        "Wrote %d samples to perf.data\n%d samples were %s\n"
                        "\\d+ .*records of tasks were %s: .*\n"
                        ".*\n# Total Lost Samples: %d\n\\z",
                        found, 200 - found, fate, fate, 200 - found);

    assert_status(run, 0);
    cr_assert_gt(found, 32);
    assert_matches(run->out, expected);
}

Test(persist, missing_samples_are_counted)
{
    assert_all_accounted_for("newest", "overwritten");
    assert_all_accounted_for("oldest", "lost to a full buffer");
}

/* This event counts nanoseconds, so its count far exceeds its occurrences. */
Test(persist, a_period_of_one_samples_each_occurrence_once)
{
    g_autoptr(Run) run = persist_shell(
        "perf persist create a -e sched:sched_stat_runtime -c 1; sleep 0.01;"
        "perf persist dump a; perf script -F trace:period,trace",
        "--cpus=1");

    assert_status(run, 0);
    assert_matches(run->err, "\\AWrote \\d+ samples to perf.data\n\\z");
    assert_matches(run->out, "\\A( *(\\d+) .* runtime=\\2 .*\n)+\\z");
}

Test(persist, is_listed_counted_piped_and_removed)
{
    g_autoptr(Run) run = persist_shell(
        "perf persist create calls -e syscalls:sys_enter_readv,cs;"
        "perf persist create pair -e '{cycles,branches}' -F 1000 -g;"
        "lock-contend 3; perf persist list; perf list | grep pair;"
        "perf persist stat calls -A; perf stat -a -x, -e persistent/calls/ "
        "true 2>&1; perf persist dump pair -o - | perf script -i - | head -3;"
        "perf persist dump pair; perf evlist -g;"
        "perf persist rm calls pair; perf persist list; cat " MEMORY_KB,
        "--cpus=2");

    assert_status(run, 0);
    assert_matches(run->out, "^calls +- +- +\\d+K  "
                             "syscalls:sys_enter_readv, cs\n"
                             "pair +newest +512K +2M  "
                             "cycles at 1000 Hz, branches at 1000 Hz\n");
    assert_contains(run->out, "persistent/pair/");
    assert_matches(run->out, "^CPU0 +3 +0 +100.00%  syscalls:sys_enter_readv");
    assert_matches(run->out, "^CPU1 +3 +0 +100.00%  syscalls:sys_enter_readv");
    assert_matches(run->out, "^6,,persistent/calls/,");
    assert_matches(run->out, " (cycles|branches): *\n\t *[0-9a-f]+ \\w+");
    assert_matches(run->out, "^\\{cycles,branches\\}\n(.*\n)?0\n\\z");
}

/* In pages, with those on the per-CPU lists.  Caches grow a little. */
Test(persist, memory_is_returned)
{
    g_autoptr(Run) run = persist_shell(
        "free() { echo 1 >/proc/sys/vm/stat_refresh; echo $1 $(($(sed -nE"
        " 's/^ *(pages free|count:)(.*)/\\2 +/p' /proc/zoneinfo) 0)); };"
        "round() { perf persist create a -m 8M" SAMPLES "; free $1;"
        " perf persist dump a -o - >/dev/null; perf persist rm a; };"
        "round warm; free before; for i in 1 2 3 4; do round during; done;"
        "free after",
        "--cpus=1");
    double before = printed_figure(run, "before");

    assert_status(run, 0);
    cr_assert_gt(before - printed_figure(run, "during"), 4000, "%s", run->out);
    cr_assert_lt(before - printed_figure(run, "after"), 100, "%s", run->out);
}

#define CREATE   "perf persist create "
#define CREATE_A CREATE "a -e cycles"
#define AS_NOBODY                                   \
    "echo 1 >/proc/sys/kernel/perf_event_paranoid;" \
    "setpriv --reuid=65534 "

Test(persist, errors_name_their_cause)
{
    static const char *const cases[][3] = {
        { "stock", CREATE_A, "this kernel has no persistent events" },
        { "stock", "perf persist list", "has no persistent events" },
        { "stock", "perf persist stat a", "has no persistent events" },
        { "patched", "perf persist", "Usage: perf persist create" },
        { "patched", CREATE "a", "Usage: perf persist create" },
        { "patched", CREATE "Big -e cycles", "A name is a small letter" },
        { "patched", CREATE "a -e user_time", "user_time is no event" },
        { "patched", CREATE_A " --keep all", "newest or oldest" },
        { "patched", CREATE_A " -c 1 -F 1", "exclude each other" },
        { "patched", CREATE_A " -F 9999999", "perf_event_max_sample_rate" },
        { "patched", CREATE_A " -c 9999 -m 2G", "at most 1G" },
        { "patched", CREATE_A " -c 9999 -m 1G", "perf_event_persist_max_kb" },
        { "patched", CREATE_A " -c 9999 -m 4K --call-graph dwarf",
          "larger than the buffer" },
        { "patched", CREATE "a -e '{cycles,instructions}:S' -c 99999",
          "need --keep oldest" },
        { "patched",
          CREATE
          "a -e sched:sched_switch -c 1; mkdir -m 777 out;"
          "chmod 700 /sys/kernel/tracing; echo -1 >/proc/sys/kernel/perf_event_paranoid;"
          "setpriv --reuid=65534 perf persist dump a -o out/a",
          "from tracefs" },
        { "patched", CREATE_A ";" CREATE_A, "there is such a set already" },
        { "patched", CREATE_A "; perf persist dump a", "a only counts" },
        { "patched", CREATE_A " -F 99; perf persist dump a -o /no/file",
          "No such file or directory" },
        { "patched", "perf persist stat ../type", "there is no such set" },
        { "patched", "perf persist rm a", "there is no such set" },
        { "patched", CREATE_A ";" AS_NOBODY "perf persist stat a",
          "CAP_PERFMON" },
        { "patched", CREATE_A ";" AS_NOBODY "perf persist rm a",
          "CAP_PERFMON" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run =
            persist_shell(cases[i][1], "--kernel", cases[i][0]);

        cr_assert_neq(run->status, 0, "%s", cases[i][1]);
        assert_contains(run->err, cases[i][2]);
    }
}

#endif
