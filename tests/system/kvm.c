/*
 * The KVM back end, with no hardware: on kvm-amd inside a lockstep guest
 *
 * Debian's Linux 6.1 gives its guests AMD's older PMU, and our flavour "kvm"
 * PerfMonV2.  The counts are exact because the hardware underneath is ours.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/endurance.h"

#define TIME_LIMIT_SECONDS 900

#define DEBIAN   "$BUILD/tests/debian-kernel"
#define MODPROBE "modprobe -d " DEBIAN " "

typedef struct Host {
    const char *options, *setup;
} Host;

static const Host debian = { "--kernel " DEBIAN "/boot/vmlinuz-*",
                             MODPROBE "kvm-amd" };

/* Run @script in bash on such a host, where "inner" is a vpmu run on KVM. */
static Run *on_host(const Host *host, const char *script)
{
    g_autofree char *text = g_strconcat(
        "exec 2>&1; PATH=$BUILD:$PATH\n"
        "inner() { vpmu run --mode kvm --memory 128M \"$@\" </dev/null; }\n",
        host->setup, "\n", script, NULL);
    g_autofree char *line = g_strdup_printf(
        "vpmu run --pmu zen --memory 2G --env BUILD=$BUILD %s bash -e script",
        host->options);

    scratch_write("script", text);
    return host_shell_within(line, TIME_LIMIT_SECONDS);
}

#define NOTE \
    "vpmu: under KVM the counts are the host's: neither exact nor repeatable\n"

/* It has no single quotes. */
#define COUNT_AND_SAMPLE                                            \
    "dmesg | grep -o \"generic registers.*\" | tr -s \" \"\n"       \
    "perf stat -x, -e instructions:u,r00aa $0 2>&1 | cut -d, -f1\n" \
    "perf record -qe instructions:u -c 100000 -o /run/data $0\n"    \
    "perf script -i /run/data -F ip | grep -c 4010\n"

#define COUNTED(counters) \
    "generic registers: " #counters "\n2000004\n<not supported>\n20\n"

#define LOOP "$BUILD/tests/guest/loop"

#ifndef LONG

/* Start a counter on an event, in octal, behind the back of the kernel. */
#define PROGRAM(event)                                                  \
    "printf \"\\\\" event "\\0\\103\\0\\0\\0\\0\\0\" | dd status=none " \
    "of=/dev/cpu/0/msr oflag=seek_bytes seek=$((0xc0010000)); sleep .01\n"

/* The outer PMU names each absent event that gets as far as its counters. */
Test(kvm, counts_samples_and_filters)
{
    g_autoptr(Run) run = on_host(
        &debian,
        "inner --no-cache --pmu zen,counters=4 --report /run/report \\\n"
        "    sh -c '" COUNT_AND_SAMPLE PROGRAM(
            "252") "' " LOOP "\n"
                   "jq -c '[.machine | .mode, .counters], .repeatable, .cpus' /run/report\n"
                   "inner --no-cache --pmu zen,filter=off sh -c '" PROGRAM(
                       "253") "'");

    assert_status(run, 0);
    cr_assert_str_eq(run->out, COUNTED(4) NOTE "[\"kvm\",4]\nfalse\n[]\n" NOTE,
                     "%s", run->out);
    cr_assert_str_eq(run->err,
                     "vpmu: this PMU does not count these events, so they "
                     "read 0: rab\n",
                     "%s", run->err);
}

Test(kvm, refusals_name_the_cause)
{
    static const char *const reasons[] = {
        "--seed and --quantum need --mode lockstep\n",
        "--timing detailed needs --mode lockstep or parallel\n",
        "--verify needs a repeatable run, which --mode kvm is not\n",
        "--pmu must be the host's: zen\n",
        "'counters' must be between 4 and 6, not 8\n",
        "without PerfMonV2, 'counters' must be 4 or 6\n",
        "KVM cannot run this guest: KVM internal error",
        "'lockstep' needs TCG",
        "the CPU model has the event codes of k8, and the host those of zen",
        "no overflow interrupts with kernel-irqchip=off\n",
        "'filter' needs KVM\n",
        "Could not access KVM kernel module: No such file",
        "KVM has no PMU to give",
    };
    g_autoptr(Run) run = on_host(
        &debian,
        "try() { inner \"$@\" true || test $? = 125; }\n"
        "qemu() { ! qemu-system-x86_64 -nodefaults -display none \"$@\"; }\n"
        "try --seed 1; try --timing detailed; try --verify; try --pmu k8\n"
        "try --pmu zen,counters=8; try --pmu zen,counters=5\n"
        "try --kernel $BUILD/tests/guest/stray\n"
        "qemu -accel kvm -cpu host -device vpmu,lockstep=on\n"
        "qemu -accel kvm -cpu qemu64 -device vpmu\n"
        "qemu -accel kvm,kernel-irqchip=off -cpu host -device vpmu\n"
        "qemu -accel tcg -device vpmu,filter=off\n"
        "rmmod kvm_amd kvm; try\n" MODPROBE "kvm enable_pmu=0\n" MODPROBE
        "kvm-amd; try");

    assert_status(run, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
        assert_contains(run->out, reasons[i]);
    }
}

#else

static const Host ours = { "--kernel kvm", "" };

Test(kvm, perfmon_v2_takes_any_number_of_counters_and_the_run_repeats)
{
    g_autoptr(Run) run = on_host(
        &(Host){ "--kernel kvm --verify", "" },
        "for boot in first cached; do\n"
        "    inner --cpus 2 --pmu zen,counters=5 --report /run/report \\\n"
        "        taskset 2 sh -c '" COUNT_AND_SAMPLE "' " LOOP "\n"
        "    jq '.\"cached-boot\"' /run/report\n"
        "done 2>&1 | grep -v ^vpmu:");

    assert_status(run, 0);
    assert_contains(run->out, COUNTED(5) "false\n" COUNTED(5) "true\n");
    assert_contains(run->err, "the two runs are identical");
}

static void survive_migration(const Host *host, const char *device,
                              const char *kind)
{
    g_autofree char *script = g_strdup_printf(
        "'" SOURCE_DIR "/tests/guest/kvm-migrate' %s '%s'", device, RECORD(""));
    g_autoptr(Run) run = on_host(host, script);

    assert_status(run, 0);
    assert_nothing_lost(run->out);
    assert_contains(run->out, "info: " NOTE);
    assert_contains(run->out, kind);
    assert_contains(run->out, "the saved state of vCPU 0 is damaged");
}

Test(kvm, legacy_counters_survive_migration_and_hotplug)
{
    survive_migration(&debian, "vpmu,counters=4",
                      "saved with zen,version=1,counters=4,");
}

Test(kvm, perfmon_v2_survives_migration_and_hotplug)
{
    survive_migration(&ours, "vpmu", "saved with zen,version=2,counters=6,");
}

Test(kvm, serves_a_libvirt_domain_and_satisfies_doctor)
{
    g_autoptr(Run) run = on_host(
        &ours,
        "vpmu doctor | grep KVM\n"
        "install -do nobody /run/user; chmod 666 /dev/kvm\n"
        "(cd $BUILD; cp -rL --parents vpmu{,-libvirt.so} qemu-system-x86_64 \\\n"
        "    firmware guest/{bin,init,kernel-patched} /run/user)\n"
        "setpriv --reuid=nobody --regid=nogroup --clear-groups \\\n"
        "    env HOME=/run/user /run/user/vpmu run --connect qemu:///embed \\\n"
        "    --mode kvm --memory 128M --no-cache </dev/null \\\n"
        "    sh -c 'perf stat -x, -e instructions:u true 2>&1 | cut -d, -f3,5'");

    assert_prints(run, "ok       KVM's counters\ninstructions:u,100.00\n" NOTE);
}

#endif
