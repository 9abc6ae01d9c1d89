/*
 * What an earlier release saved still opens
 *
 * Never replace a file of tests/system/stored; add one for each new version.
 * machine-1.xz is the machine below, stopped and migrated to a file.  Its
 * firmware is part of it, and runs in real mode:
 *
 *      wrmsr(IA32_FIXED_CTR_CTRL, 3); wrmsr(IA32_PERF_GLOBAL_CTRL, 1 << 32)
 *      for (;;) { eax = rdpmc(fixed counter 0); }
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/machine.h"

#define STORED SOURCE_DIR "/tests/system/stored"

#define INSTRUCTIONS "$.cpus[0].kernel.instructions"

/* How many had run when it was saved, and before the counter started. */
#define SAVED_AT  7932829
#define UNCOUNTED 8

static uint32_t eax_of(Machine *machine)
{
    const char *registers = json_node_get_string(qmp(
        machine, "human-monitor-command", "'command-line': 'info registers'"));

    assert_contains(registers, "EAX=");
    return g_ascii_strtoull(strstr(registers, "EAX=") + 4, NULL, 16);
}

Test(stored, a_machine_of_version_1_goes_on_counting)
{
    g_autoptr(Run) unpack =
        host_shell("xz -dc '" STORED "/machine-1.xz' >state && "
                   "truncate -s 64K blank");
    g_autoptr(Machine) machine = NULL;
    uint32_t behind;

    assert_status(unpack, 0);
    machine =
        machine_new(.firmware = "blank",
                    .args = ARGS("-machine", "pc-q35-10.0,acpi=off", "-m", "2",
                                 "-global", "apic.vapic=off", "-device",
                                 "vpmu,lockstep=on,timing=detailed",
                                 "-incoming", "defer"));
    machine_load(machine);
    cr_assert_eq(machine_query(machine, INSTRUCTIONS), SAVED_AT);

    qmp(machine, "cont", NULL);
    while (machine_query(machine, INSTRUCTIONS) < SAVED_AT + 1000) {
        g_usleep(1000);
    }
    qmp(machine, "stop", NULL);

    /* EAX is as old as the last RDPMC, in a loop of two instructions. */
    behind = machine_query(machine, INSTRUCTIONS) - UNCOUNTED - eax_of(machine);
    cr_assert(behind == 1 || behind == 2, "%u", behind);
}

Test(stored, reports_of_version_1_are_compared)
{
    g_autoptr(Run) run =
        host_shell("for name in report costs; do\n"
                   "    xz -dc '" STORED "'/$name-1.json.xz >$name.json\n"
                   "    vpmu compare $name.json $name.json | tr -s ' '\n"
                   "done");

    assert_status(run, 0);
    assert_contains(run->out, "\nrun 271055594 271055594 0 234 234 0\n");
    assert_contains(run->out, "\nrotation 18212 18212 0 26 26 0\n");
}
