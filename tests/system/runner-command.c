/*
 * The command's arguments, surroundings and exit status
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

Test(command, true_is_silent)
{
    g_autoptr(Run) run = vpmu_run(.args = ARGS("--", "true"));

    assert_prints(run, "");
}

Test(command, arguments_pass_byte_for_byte)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("printf", "[%s]", "", "a b", "--", "--help", "-v",
                              "$x,\"'\\\n", "\xff\x01"));

    assert_prints(run, "[][a b][--][--help][-v][$x,\"'\\\n][\xff\x01]");
}

Test(command, many_arguments)
{
    g_autoptr(Run) run = host_shell(
        "vpmu run -- sh -c 'echo $# ${50000}' - $(seq 100001 150000)");

    assert_prints(run, "50000 150000\n");
}

Test(command, exit_status)
{
    g_autoptr(Run) exited = guest_shell("exit 42");
    g_autoptr(Run) killed = guest_shell("kill -TERM $$");

    assert_status(exited, 42);
    assert_status(killed, 128 + SIGTERM);
    cr_assert_str_empty(exited->err);
}

Test(command, cannot_be_run)
{
    g_autoptr(Run) missing = vpmu_run(.args = ARGS("no-such-command"));
    g_autoptr(Run) plain = vpmu_run(.args = ARGS("/etc/passwd"));

    assert_status(missing, 127);
    cr_assert_str_eq(missing->err,
                     "vpmu: no-such-command: command not found\n");
    assert_status(plain, 126);
    cr_assert_str_eq(plain->err, "vpmu: /etc/passwd: Permission denied\n");
}

Test(command, environment_is_fixed)
{
    g_autoptr(Run) run =
        host_shell("LEAK=1 vpmu run --env 'A=b=c d' --env USER=me "
                   "--env PATH=/usr/bin -- env | grep -vx PWD=$PWD | sort");

    assert_prints(run, "A=b=c d\nHOME=/run/home\nLOGNAME=root\n"
                       "PATH=/run/vpmu:/usr/bin\nUSER=me\n");
}

Test(command, identity_is_fixed)
{
    g_autoptr(Run) run =
        guest_shell("id -u; uname -n; date -u +%FT%R; command -v perf;"
                    "cat /proc/sys/kernel/nmi_watchdog; ls /proc/self/fd");

    /* The fourth descriptor is ls's own. */
    assert_prints(run, "0\nvpmu\n2035-01-01T00:00\n/run/vpmu/perf\n0\n"
                       "0\n1\n2\n3\n");
}

Test(command, system_is_ready)
{
    g_autoptr(Run) run = guest_shell(
        "stat -fc %T /sys/fs/cgroup /sys/kernel/tracing /sys/kernel/debug "
        "/dev/pts /dev/shm /run; cat /sys/class/net/lo/flags;"
        "cut -c1-3 /sys/devices/system/clocksource/c*0/current_clocksource;"
        "grep -m1 -o 'hres_active *: .' /proc/timer_list | tr -d ' '");

    assert_prints(run, "cgroup2fs\ntracefs\ndebugfs\ndevpts\ntmpfs\ntmpfs\n"
                       "0x9\ntsc\nhres_active:1\n");
}

Test(command, machine_options_reach_the_guest)
{
    g_autoptr(Run) run = vpmu_run(
            .args = ARGS(
                "--cpus", "3", "--memory", "256M", "--kernel", "stock", "--pmu",
                "skylake,counters=4", "--append", "a,b=\"c d\"", "sh", "-c",
                "nproc; grep -o 'a,b=.*' /proc/cmdline;"
                "awk '/MemTotal/ { print int($2 / 131072) }' /proc/meminfo;"
                "dmesg | grep -o 'generic [a-z]*: *[0-9]*' | tr -cd 0-9"));

    assert_prints(run, "3\na,b=\"c d\"\n1\n4");
}

Test(command, parallel_mode_counts_exactly)
{
    static const char script[] =
        "cat; for cpu in 0 1; do\n"
        "    taskset -c $cpu perf stat -x, -e instructions:u $0 2>&1 |\n"
        "        cut -d, -f1 &\n"
        "done; wait";

    /* The second time, from a snapshot. */
    for (int i = 0; i < 2; i++) {
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS("--mode", "parallel", "--cpus", "2", "sh",
                                  "-c", script, guest_program("loop")),
                     .input = "in\n", .report = true);

        assert_prints(run, "in\n2000004\n2000004\n");
        cr_assert_not(
            json_object_get_boolean_member(run->report, "repeatable"));
        cr_assert(i == 0 ||
                  json_object_get_boolean_member(run->report, "cached-boot"));
    }
}

Test(command, piped_script_runs_in_a_shell)
{
    g_autoptr(Run) run = vpmu_run(.input = "echo one\necho two\nexit 3\n");

    assert_status(run, 3);
    cr_assert_str_eq(run->out, "one\ntwo\n");
}

Test(command, survives_killing_everything)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("sh", "-c", "sleep 9 & kill -9 -1; cat"),
                 .input = "alive\n");

    assert_prints(run, "alive\n");
}

Test(command, debian_kernel_loads_its_modules_and_counts)
{
    g_autoptr(Run) run = host_shell(
        "echo in | vpmu run --kernel $BUILD/tests/debian-kernel/boot/vmlinuz-* "
        "--env LOOP=$BUILD/tests/guest/loop -- sh -c '\n"
        "    tail -c +2 /dev/stdin; grep -o ^virtiofs /proc/modules\n"
        "    perf stat -x, -e instructions:u,r01c4:u $LOOP 2>&1 | cut -d, -f1\n"
        "    perf record -q -e instructions:u -c 100000 $LOOP\n"
        "    perf script | wc -l'");

    assert_prints(run, "n\nvirtiofs\n2000004\n1000000\n20\n");
}

Test(command, missing_module_is_named)
{
    g_autoptr(Run) run = host_shell(
        "from=$BUILD/tests/debian-kernel; release=$(ls $from/lib/modules)\n"
        "mkdir -p boot lib/modules/$release; cp $from/boot/vmlinuz-* boot/k\n"
        "PATH=$PATH:/sbin depmod -b . $release 2>/dev/null\n"
        "vpmu run --kernel boot/k true");

    assert_status(run, 125);
    assert_contains(run->err, "the kernel lacks CONFIG_VIRTIO_PCI");
}

Test(usage, help_and_version)
{
    g_autoptr(Run) run =
        host_shell("vpmu --help; vpmu --version; vpmu run --help");

    assert_status(run, 0);
    assert_contains(run->out, "\n  run ");
    assert_contains(run->out, "\nvpmu 0.");
    assert_contains(run->out, "--rwdir=DIR");
}

Test(usage, dry_run_only_prints)
{
    g_autoptr(Run) run = host_shell(
        "eval \"set -- $(vpmu run --dry-run --append \"a'b c\" touch made)\"\n"
        "printf '%s\\n' \"$@\" | grep -c \"a'b c$\\|^-sandbox$\"; ls");

    assert_prints(run, "2\n");
}

Test(usage, kernel_flavour_is_found_or_asked_for)
{
    g_autoptr(Run) run = host_shell(
        "mkdir -p build/guest kernel/configs; touch kernel/configs/new.config\n"
        "cp $BUILD/vpmu build; ln -s $BUILD/guest/{init,bin} build/guest\n"
        "build/vpmu run --kernel new true 2>&1 || echo $?\n"
        "ln -s $BUILD/guest/kernel-stock build/guest/kernel-new\n"
        "build/vpmu run --kernel new --dry-run | grep -o build/guest/kernel-new");

    assert_prints(run, "vpmu: the new kernel is not built; run "
                       "\"make kernel-new\"\n125\nbuild/guest/kernel-new\n");
}

Test(usage, mistakes_are_explained)
{
    static const char *const cases[][2] = {
        { "vpmu", "Usage:" },
        { "vpmu walk", "unknown command 'walk'" },
        { "vpmu run --bogus true", "--bogus" },
        { "vpmu run --cpus 513 true", "from 1 to 512" },
        { "vpmu run --timeout -1 true", "--timeout" },
        { "vpmu run --env X true", "NAME=VALUE" },
        { "vpmu run --rwdir nowhere true", "'nowhere': No such file" },
        { "vpmu run --rwdir /etc/passwd true", "Not a directory" },
        { "vpmu run --rwdir /dev/shm true", "a /dev of its own" },
        { "cd /proc; vpmu run true", "a /proc of its own" },
        { "mkdir d; cd d; rmdir ../d; vpmu run true", "working directory" },
        { "vpmu run --kernel nowhere true", "no kernel at 'nowhere'" },
        { "vpmu run --kernel /etc/passwd true", "neither a bzImage" },
        { "vpmu run --pmu skylake,counters=99 true", "counters" },
        { "vpmu run --report no/r.json true", "report 'no/r.json'" },
        { "vpmu run --report . true", "Is a directory" },
        { "vpmu run --tty true", "needs a terminal" },
        { "vpmu run --verify --mode parallel true", "repeatable" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run = host_shell(cases[i][0]);

        assert_status(run, 125);
        assert_contains(run->err, cases[i][1]);
        cr_assert_str_empty(run->out);
    }
}

Test(command, perf_finds_its_tips)
{
    g_autoptr(Run) run = guest_shell("perf record -q true; perf report");

    assert_status(run, 0);
    assert_contains(run->out, "# (Tip: ");
}

Test(command, may_start_a_session)
{
    /* A process that cannot makes setsid(1) fork, and exit at once. */
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("setsid", "sh", "-c", "sleep 1; echo done"));

    assert_prints(run, "done\n");
}
