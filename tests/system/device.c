/*
 * The device in plain QEMU: options, monitor, reset, hotplug and migration
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/machine.h"

#include <inttypes.h>

#define LOCKSTEP  "-device", "vpmu,lockstep=on"
#define PMU_LINES "dmesg | grep -A9 'Performance Events'"

/* count needs a device to read from. */
#define COUNT_JOB    .job = "count", .cpus = 2
#define COUNT_DEVICE "-device", "virtio-serial-pci"

static char *console_of(const BareSpec *spec)
{
    g_autoptr(Machine) machine = machine_new_spec(spec);

    qmp(machine, "cont", NULL);
    return g_strdup(machine_finish(machine));
}

#define boot(...) console_of(&(BareSpec){ __VA_ARGS__ })

Test(device, is_skylake_to_linux)
{
    g_autofree char *console =
        boot(.job = PMU_LINES, .args = ARGS("-device", "vpmu"));

    assert_contains(console, "Skylake events, ");
    assert_contains(console, "32-deep LBR");
    assert_contains(console, "version:                4");
    assert_contains(console, "bit width:              48");
    assert_contains(console, "generic registers:      8");
    assert_contains(console, "fixed-purpose events:   3");
}

Test(device, takes_counters_and_width_as_json)
{
    g_autofree char *console =
        boot(.job = PMU_LINES,
             .args =
                 ARGS("-device", "{'driver':'vpmu','counters':4,'width':40}"));

    assert_contains(console, "bit width:              40");
    assert_contains(console, "generic registers:      4");
}

Test(device, is_absent_unless_asked_for)
{
    g_autoptr(Machine) machine = machine_new(.job = PMU_LINES);

    qmp(machine, "cont", NULL);
    assert_contains(machine_finish(machine), "software events only");
    assert_contains(qmp_error(machine, "query-vpmu", NULL), "No vCPU has");
}

Test(device, counts_with_pmu_on_alone)
{
    g_autofree char *console =
        boot(COUNT_JOB, .args = ARGS(COUNT_DEVICE, "-cpu",
                                     "Skylake-Client-v4,check=off,pmu=on"));

    assert_contains(console, " right\n");
}

/* It is family 15, and has pmu=on by itself. */
Test(device, counts_on_cpu_max)
{
    g_autofree char *console =
        boot(COUNT_JOB, .args = ARGS(COUNT_DEVICE, "-cpu", "max"));

    assert_contains(console, "400 of 400 right\n");
}

static void check_bare_metal(const char *cpu, const char *device)
{
    g_autofree char *console =
        boot(.job = "", .args = ARGS("-cpu", cpu, "-device", device, "-kernel",
                                     guest_program("metal")));

    cr_assert_str_eq(console, "status 0\n");
}

Test(device, behaves_like_hardware_without_a_driver)
{
    check_bare_metal("Skylake-Client-v4,check=off", "vpmu");
    check_bare_metal("Skylake-Client-v4,check=off",
                     "vpmu,lockstep=on,timing=detailed");
    check_bare_metal("EPYC-Milan,check=off,svm=on", "vpmu");
}

Test(device, counts_on_one_thread)
{
    g_autofree char *console =
        boot(COUNT_JOB, .args = ARGS(COUNT_DEVICE, "-device", "vpmu", "-accel",
                                     "tcg,thread=single"));

    assert_contains(console, " right\n");
}

Test(device, counts_under_icount)
{
    g_autofree char *console =
        boot(COUNT_JOB, .args = ARGS(COUNT_DEVICE, "-device", "vpmu", "-icount",
                                     "shift=0,sleep=off"));

    assert_contains(console, " right\n");
}

Test(device, names_what_is_wrong_with_its_options)
{
    const struct {
        const char *const *args;
        const char *reason;
    } cases[] = {
        { ARGS("-device", "vpmu,counters=9"), "'counters' must be between" },
        { ARGS("-device", "vpmu,width=31"), "'width' must be between" },
        { ARGS("-device", "vpmu,lockstep=on,quantum=99"), "'quantum' must be" },
        { ARGS("-device", "vpmu,seed=1"), "need lockstep=on" },
        { ARGS("-device", "vpmu", "-device", "vpmu"), "there is one already" },
        { ARGS("-device", "vpmu", "-cpu", "Dhyana"), "needs an Intel or AMD" },
        { ARGS("-device", "vpmu,width=40", "-cpu", "qemu64"), "'width' must" },
        { ARGS("-device", "vpmu,l2=300K"), "256 times a power of 2" },
        { ARGS("-device", "vpmu,l1d=8K"), "'l1d' must be between 32768" },
        { ARGS("-device", "vpmu,predictor=3"), "must be a power of 2" },
        { ARGS("-device", "vpmu,timing=fast"), "flat or detailed" },
        { ARGS(LOCKSTEP, "-icount", "0"), "replaces -icount" },
        { ARGS(LOCKSTEP, "-accel", "tcg,thread=multi"), "thread=multi" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *reason =
            machine_refusal(.job = "true", .args = cases[i].args);

        assert_contains(reason, cases[i].reason);
    }
}

Test(device, shows_the_truth_until_reset)
{
    g_autoptr(Machine) machine =
        machine_new(.job = "smp sample", .cpus = 2,
                    .args = ARGS(LOCKSTEP, "-action", "reboot=reset"));
    g_autofree char *row = NULL;

    qmp(machine, "cont", NULL);
    assert_contains(machine_finish(machine), "2 of 2 vCPUs sampled");
    cr_assert_eq(machine_query(machine, "$.cpus[1].pmis"), 5);
    cr_assert_gt(machine_query(machine, "$.cpus[1].msr-writes"), 5);
    cr_assert_eq(
        machine_query(machine, "$.cpus[1].counted.instructions") / 20000, 5);

    row = g_strdup_printf(
        "instructions           %16" PRId64 " %16" PRId64,
        machine_query(machine, "$.cpus[1].user.instructions"),
        machine_query(machine, "$.cpus[1].kernel.instructions"));
    assert_contains(json_node_get_string(qmp(machine, "human-monitor-command",
                                             "'command-line': 'info vpmu'")),
                    row);

    qmp(machine, "system_reset", NULL);
    machine_await_event(machine, "RESET");
    cr_assert_eq(machine_query(machine, "$.cpus[1].pmis"), 0);
    cr_assert_eq(machine_query(machine, "$.cpus[0].kernel.cycles"), 0);
}

static void check_hotplug(const char *device)
{
    g_autoptr(Machine) machine =
        machine_new(.job =
                        "cd /sys/devices/system/cpu; echo ready;"
                        "until test -e cpu1/online; do sleep 0.01; done;"
                        "echo 1 >cpu1/online; smp sample;"
                        "while test -e cpu1; do sleep 0.01; done; smp sample",
                    .args = ARGS("-device", device, "-smp", "1,maxcpus=2"));

    qmp(machine, "cont", NULL);
    machine_await_output(machine, "ready");
    qmp(machine, "device_add",
        "'driver': 'Skylake-Client-v4-x86_64-cpu', 'id': 'new',"
        "'socket-id': 0, 'core-id': 1, 'thread-id': 0");
    machine_await_output(machine, "2 of 2 vCPUs sampled");
    cr_assert_eq(machine_query(machine, "$.cpus[1].pmis"), 5);
    qmp(machine, "device_del", "'id': 'new'");
    assert_contains(machine_finish(machine), "1 of 1 vCPUs sampled");
}

Test(device, follows_cpu_hotplug)
{
    check_hotplug("vpmu");
}

Test(device, follows_cpu_hotplug_in_lockstep)
{
    check_hotplug("vpmu,lockstep=on");
}

/* Not in lockstep, so each stop falls wherever it happens to. */
Test(device, loses_no_count_in_migration)
{
    const char *job = "echo ready; count && count && count";
    g_autoptr(Machine) machine =
        machine_new(.job = job, .args = ARGS(COUNT_DEVICE, "-device", "vpmu"));

    qmp(machine, "cont", NULL);
    machine_await_output(machine, "ready");
    for (int i = 0; i < 3; i++) {
        int64_t before;

        g_usleep(20000);
        qmp(machine, "stop", NULL);
        before = machine_query(machine, "$.cpus[0].user.instructions");
        machine_save(machine);
        machine_free(machine);
        machine =
            machine_new(.job = job, .args = ARGS(COUNT_DEVICE, "-device",
                                                 "vpmu", "-incoming", "defer"));
        machine_load(machine);
        cr_assert_eq(machine_query(machine, "$.cpus[0].user.instructions"),
                     before);
        qmp(machine, "cont", NULL);
    }
    machine_finish(machine);
}

Test(device, refuses_the_state_of_another_pmu)
{
    g_autoptr(Machine) machine =
        machine_new(.job = "true", .args = ARGS(LOCKSTEP));
    g_autofree char *counters = NULL;
    g_autofree char *seed = NULL;

    machine_save(machine);
    counters =
        machine_refusal(.job = "true",
                        .args = ARGS("-device", "vpmu,lockstep=on,counters=4",
                                     "-incoming", "file:state"));
    seed = machine_refusal(.job = "true",
                           .args = ARGS("-device", "vpmu,lockstep=on,seed=3",
                                        "-incoming", "file:state"));
    assert_contains(counters, "saved with skylake,counters=8,width=48");
    assert_contains(seed, "saved with quantum=10000,seed=0");
}
