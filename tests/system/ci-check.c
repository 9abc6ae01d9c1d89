/*
 * "vpmu check": its verdicts, and that they repeat
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#define PROVOKE(what) \
    " -- sh -c 'echo " what " >/sys/kernel/debug/provoke-crash/DIRECT'"

Test(check, passes_skips_and_writes_junit)
{
    g_autoptr(Run) run = host_shell(
        "vpmu check --kernel stock --junit out.xml Count/task group cgroup-set\n"
        "cat out.xml");

    assert_status(run, 0);
    assert_contains(run->out, "TAP version 13\n1..6\nok 1 - count/task\n");
    assert_contains(run->out,
                    "ok 6 - cgroup-set/counts # SKIP the kernel has no");
    assert_contains(run->out, "# 3 passed, 0 failed, 3 skipped\n");
    assert_contains(run->out,
                    "tests=\"6\" failures=\"0\" errors=\"0\" skipped=\"3\"");
}

Test(check, is_the_same_on_any_host)
{
    g_autoptr(Run) run = host_shell(
        "go() { vpmu check --kernel $1 -j$2 time race/exit; }\n"
        "go stock 2 >first; mkdir 'a b'; cd 'a b'; umask 077\n"
        "cp $BUILD/guest/kernel-stock base\n"
        "TZ=Asia/Tokyo LC_ALL=C.UTF-8 USER=x HOME=/ go base 1 | diff ../first -\n"
        "cd $BUILD/guest\n"
        "! grep -lF -e $BUILD -e /vpmu/source/ check-root.cpio init bin/perf bin/vpmu-agent");

    assert_prints(run, "");
}

Test(check, shards_divide_cases_and_seeds)
{
    g_autoptr(Run) run = host_shell(
        "list() { vpmu check --list --seeds 3 \"$@\"; }\n"
        "for i in 1 2 3 4 5; do list --shard $i/5; done | sort >parts\n"
        "list | sort | diff - parts; list mux/random");

    assert_prints(run, "mux/random, seed 1\nmux/random, seed 2\n"
                       "mux/random, seed 3\n");
}

static void assert_fails(const char *arguments, const char *why)
{
    g_autofree char *script = g_strdup_printf(
        "vpmu check --junit out.xml %s >first && exit 1; test $? = 1\n"
        "eval \"$(sed -n 's/^# replay: //p' first)\" >again && exit 1\n"
        "diff first again; cat first out.xml",
        arguments);
    g_autoptr(Run) run = host_shell(script);

    assert_status(run, 0);
    assert_contains(run->out, "not ok 1 - ");
    assert_contains(run->out, "<failure message=");
    assert_contains(run->out, why);
}

Test(check, a_failure_is_replayed)
{
    assert_fails("-- sh -c 'echo \"not ok 7 <&> #\"'",
                 "not ok 7 &lt;&amp;&gt;");
    assert_fails("-- sh -c $'echo \\'a\\'\\nexit 7'", "failed: exit status 7");
    assert_fails(
        "-- sh -c 'echo WARNING >/sys/kernel/debug/provoke-crash/DIRECT; "
        "echo on >/proc/sys/kernel/printk_devkmsg; "
        "for i in $(seq 1500); do printf \"<7>%0900d\\n\" 0 >/dev/kmsg; done'",
        "has tainted itself");
    assert_fails("-- false", "failed: exit status 1");
    assert_fails(PROVOKE("WARNING"), "s: WARNING: CPU: 0");
    assert_fails(PROVOKE("EXCEPTION"), "failed: the guest died (panic)");
    assert_fails("--guest-timeout 2 -- sleep 5", "ended at 2.000000000 s");
}

Test(check, an_error_replaces_an_earlier_junit)
{
    g_autoptr(Run) run = host_shell(
        "echo old >out.xml; vpmu check --kernel ./none --junit out.xml || cat out.xml");

    assert_contains(run->out, "<error message=\"there is no kernel");
}

Test(check, statuses_suit_bisection)
{
    static const struct {
        const char *arguments, *message;
        int status;
    } trials[] = {
        { "nonsense", "no case matches 'nonsense'", 129 },
        { "--shard 3/2", "--shard must be", 129 },
        { "--cpus 2", "the cases choose", 129 },
        { "--mode kvm", "must be lockstep", 129 },
        { "--kernel stock $(touch stock)", "is both a kernel", 125 },
        { "--gdb 1", "one case and one seed", 129 },
        { "--junit no/such.xml", "No such file", 129 },
        { "--kernel ./none", "there is no kernel", 125 },
        { "--kernel .", "neither Linux's source nor a build", 125 },
        { "-- sh -c 'exit 4'", "every case was skipped", 125 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++) {
        g_autofree char *script =
            g_strconcat("vpmu check ", trials[i].arguments, NULL);
        g_autoptr(Run) run = host_shell(script);

        assert_status(run, trials[i].status);
        assert_contains(run->err, trials[i].message);
    }
}

/* Two vCPUs are busy, PMIs are on their way, and gdb steps for quanta. */
Test(check, gdb_changes_nothing)
{
    g_autoptr(Run) run = host_shell(
        "go() { vpmu check --cpus 2 --quantum 200 --pmu skylake,pmi-skid=50,pmi-late=3 \"$@\" \\\n"
        "    -- sh -c 'sleep 1; perf stat true & perf record -o /dev/null true; wait'; }\n"
        "go >plain; mkfifo said; go --gdb 1.0000123 >stopped 2>said &\n"
        "exec 3<said; read -r line <&3; echo \"$line\"\n"
        "eval \"${line#*for: }\" -batch -ex \"'break perf_event_nmi_handler'\" \\\n"
        "    -ex continue -ex \"'stepi 500'\" -ex continue -ex delete -ex detach\n"
        "wait $!; diff plain stopped");

    assert_status(run, 0);
    assert_contains(run->out, "the guest waits at 1.00001");
    assert_contains(run->out, "in perf_event_nmi_handler");
}

Test(root, a_directory_and_its_archives)
{
    g_autoptr(Run) run = host_shell(
        "mkdir -p r/bin; cp /bin/busybox r/bin; ln r/bin/busybox r/bin/ls\n"
        "ln -s busybox r/bin/sh; chmod -R u=rwx,go=rx r\n"
        "for f in $(ldd r/bin/busybox | grep -o '/[^ ]*'); do\n"
        "    install -D $f r$f; done\n"
        "go() { vpmu run --root $1 --report $OUTSIDE/out -- sh -c \\\n"
        "    'ls /bin; pwd; ! busybox mount -t virtiofs vpmu-root /tmp 2>&-'; }\n"
        "go r; grep '^  \"digest' $OUTSIDE/out >first\n"
        "touch r/bin/ls; chmod -R go= r; go r >/dev/null\n"
        "grep '^  \"digest' $OUTSIDE/out | diff first -\n"
        "tar -C r -czf r.tgz .; go r.tgz");

    assert_prints(run, "busybox\nls\nsh\n/\nbusybox\nls\nsh\n/\n");
}

Test(root, bad_ones_are_refused)
{
    g_autoptr(Run) run = host_shell(
        "echo text >text; mkdir big; truncate -s 1T big/file\n"
        "head -c 100000 $BUILD/guest/check-root.cpio >cut\n"
        "for r in text big cut none; do\n"
        "    vpmu run --root $r true && exit 1; test $? = 125; done");

    assert_status(run, 0);
    assert_contains(run->err, "'text': it is no directory, tar or cpio");
    assert_contains(run->err, "'big': it takes over 256 MiB");
    assert_contains(run->err, "cannot use the root 'cut'");
}
