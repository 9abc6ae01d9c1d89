/*
 * Runs that end early: timeouts, signals, and guests that die
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/* Leaves $runner and $qemu in the middle of saying "y" for ever. */
#define START_YES                                               \
    "set -m; mkfifo $OUTSIDE/pipe; mkdir tmp\n"                 \
    "TMPDIR=$PWD/tmp vpmu run yes >$OUTSIDE/pipe & runner=$!\n" \
    "set +m; exec 3<$OUTSIDE/pipe; read -u3; qemu=$(pgrep -P $runner)\n"

Test(endings, timeout_stops_a_busy_guest)
{
    g_autoptr(Run) run = vpmu_run(.args = ARGS("--timeout", "1.5", "sh", "-c",
                                               "while :; do :; done"),
                                  .report = true);

    assert_status(run, 124);
    assert_contains(run->err, "vpmu: timed out");
    cr_assert_null(strstr(run->err, "standard input"));
    cr_assert_str_eq(report_string(run, "$.ending"), "timeout");
    cr_assert_not(json_object_get_boolean_member(run->report, "repeatable"));
}

Test(endings, timeout_stops_a_guest_that_waits_for_pipes)
{
    g_autoptr(Run) run =
        host_shell("vpmu run true; mkfifo f; exec 3<>f\n"
                   "vpmu run --timeout 1 cat <&3 2>err || echo $?\n"
                   "grep -q 'standard input; use </dev/null' err\n"
                   "vpmu run --timeout 1 yes >&3 2>&3 || echo $?");

    assert_prints(run, "124\n124\n");
}

Test(endings, signals_leave_nothing_behind)
{
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGKILL };

    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        g_autofree char *script = g_strdup_printf(
            START_YES "kill -%d $runner; wait $runner || echo $?\n"
                      "while ps -o stat= -p $qemu | grep -qv Z; do :; done\n"
                      "rmdir tmp; rm $OUTSIDE/pipe",
            signals[i]);
        g_autofree char *status = g_strdup_printf("%d\n", 128 + signals[i]);
        g_autoptr(Run) run = host_shell(script);

        assert_status(run, 0);
        cr_assert_str_eq(run->out, status);
    }
}

Test(endings, stalled_reader_bounds_memory_in_a_sandbox)
{
    g_autoptr(Run) run = host_shell(
        START_YES "head -c 200M <&3 >/dev/null\n"
                  "awk '/VmHWM/ { print $2 < 50000 }' /proc/$runner/status\n"
                  "awk '/^Seccomp:/ { print $2 }' /proc/$qemu/status\n"
                  "kill $runner");

    assert_status(run, 0);
    cr_assert_str_eq(run->out, "1\n2\n");
}

Test(endings, killed_emulator_is_our_error)
{
    g_autoptr(Run) run =
        host_shell(START_YES "kill -9 $qemu; cat <&3 >/dev/null; wait $runner");

    assert_status(run, 125);
    assert_contains(run->err, "the emulator died (Killed)");
}

Test(endings, run_that_is_cut_off_writes_no_report)
{
    g_autoptr(Run) run = host_shell(
        "mkfifo $OUTSIDE/pipe; echo old >r.json\n"
        "for end in 'kill -9 $qemu' 'kill $qemu' 'kill $runner'; do\n"
        "    vpmu run --report r.json yes >$OUTSIDE/pipe & runner=$!\n"
        "    { read; qemu=$(pgrep -P $runner); eval $end; cat >/dev/null\n"
        "    } <$OUTSIDE/pipe\n"
        "    wait $runner || echo $?; test ! -e /proc/$qemu\n"
        "done; ls -A; cat r.json");

    cr_assert_str_eq(run->out, "125\n125\n143\nr.json\nold\n", "%s%s", run->out,
                     run->err);
    assert_contains(run->err, "the emulator died (Killed)");
    assert_contains(run->err, " signal");
}

/* strace sends the signal when the new report is about to get its name. */
Test(endings, signal_waits_for_the_report_to_be_whole)
{
    g_autoptr(Run) run = host_shell(
        "echo old >r.json\n"
        "strace -o /dev/null -e inject=fsync:signal=TERM \\\n"
        "    vpmu run --report r.json true || echo $?; ls -A; tail -1 r.json");

    cr_assert_str_eq(run->out, "143\nr.json\n}\n", "%s%s", run->out, run->err);
}

Test(endings, panic_shows_the_console)
{
    g_autoptr(Run) run =
        guest_shell("echo before; echo c >/proc/sysrq-trigger");

    assert_status(run, 255);
    cr_assert_str_eq(run->out, "before\n");
    assert_contains(run->err, "Kernel panic - not syncing: sysrq triggered");
    assert_contains(run->err, "vpmu: the guest panicked before the command");
}

Test(endings, panic_while_booting)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("--append", "rdinit=/nowhere", "true"));

    assert_status(run, 255);
    assert_contains(run->err, "vpmu: the guest panicked while booting");
}

Test(endings, panic_too_early_to_reboot)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("--cpus", "200", "--append", "mem=64M", "true"));

    assert_status(run, 255);
    assert_contains(run->err, "cannot initialize percpu area");
    assert_contains(run->err, "vpmu: the guest panicked while booting");
}

Test(endings, guest_ends_itself)
{
    static const char *const cases[][2] = {
        { "poweroff", "vpmu: the guest powered off before" },
        { "reboot", "vpmu: the guest rebooted before" },
        { "halt", "vpmu: the guest halted with nothing left to wake it" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS(guest_program("end-machine"), cases[i][0]));

        assert_status(run, 255);
        assert_contains(run->err, cases[i][1]);
    }
}

Test(endings, console_is_shown_only_when_asked_and_made_printable)
{
#define LOG "printf '<2>a\\033b\\n' >/dev/kmsg"
    g_autoptr(Run) quiet = guest_shell(LOG);
    g_autoptr(Run) verbose = vpmu_run(.args = ARGS("-v", "sh", "-c", LOG));

    assert_prints(quiet, "");
    assert_contains(verbose->err, "qemu-system-x86_64 ");
    assert_contains(verbose->err, "] a\\x1bb\n");
}

Test(endings, garbled_result_is_refused)
{
    g_autoptr(Run) run = guest_shell("for fd in /proc/1/fd/[0-9]*; do\n"
                                     "    case $(readlink $fd) in\n"
                                     "    */status) echo junk >$fd\n"
                                     "    esac\n"
                                     "done");

    assert_status(run, 125);
    assert_contains(run->err, "malformed result");
}

Test(endings, background_processes_finish_their_work)
{
    g_autoptr(Run) run =
        host_shell("vpmu run bash -c 'sleep 9 && echo late &\n"
                   "    exec > >(tee log); echo one; echo two'; cat log");

    assert_prints(run, "one\ntwo\none\ntwo\n");
}

Test(endings, busy_background_processes_are_ended_with_a_word)
{
    g_autoptr(Run) run =
        guest_shell("perl -e 'select $x, $x, $x, 0.01 while 1' & exit 3");

    assert_status(run, 3);
    assert_contains(run->err, "vpmu: ended background processes");
}

Test(endings, idle_time_is_skipped)
{
    g_autoptr(Run) run = vpmu_run(.args = ARGS("sleep", "600"), .report = true);

    assert_prints(run, "");
    cr_assert_gt(report_int(run, "$.guest-time"), INT64_C(600000000000));
}

Test(endings, command_that_can_never_wake_is_reported)
{
    static const char *const scripts[] = {
        "sleep infinity",
        "mkfifo /run/f; sleep 9; echo woke; kill -STOP $$ | cat /run/f",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS("sh", "-c", scripts[i]), .report = true);

        assert_status(run, 255);
        cr_assert_str_eq(run->out, i ? "woke\n" : "");
        assert_contains(run->err, "asleep with nothing left to wake it");
        cr_assert_str_eq(report_string(run, "$.ending"), "deadlock");
    }
}

Test(endings, no_deadlock_is_declared_as_a_timer_expires)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("perl", "-e",
                              "$SIG{ALRM} = 'IGNORE'; alarm 6000; sleep"),
                 .report = true);

    cr_assert_str_eq(report_string(run, "$.ending"), "deadlock");
    cr_assert_gt(report_int(run, "$.guest-time"), INT64_C(9600000000000));
}

Test(endings, long_sleep_is_no_deadlock)
{
    g_autoptr(Run) run =
        guest_shell("sleep 6000; timeout 6000 sleep infinity; echo $?");

    assert_prints(run, "124\n");
}
