/*
 * Overflow interrupts, as perf and the NMI watchdog use them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/straight.h"
#include "tests/system/harness.h"

#include <inttypes.h>

/* Prints the address of each sample. */
static Run *record(const char *pmu, const char *event, unsigned period,
                   const char *program)
{
    g_autofree char *script = g_strdup_printf(
        "perf record -q -e %s -c %u $0 && perf script -F ip | tr -d ' '", event,
        period);

    return vpmu_run(.args = ARGS("--pmu", pmu, "sh", "-c", script,
                                 guest_program(program)));
}

/* One instruction comes before the loop, so each period ends on a DEC. */
Test(sample, a_loop_twenty_times)
{
    g_autoptr(Run) run = record("skylake", "instructions:u", 100000, "loop");
    g_autoptr(GString) expected = g_string_new(NULL);

    for (int i = 0; i < 20; i++) {
        g_string_append(expected, "401007\n");
    }
    assert_prints(run, expected->str);
}

/*
 * The event happens at every @every-th instruction of the loop from @first on,
 * and @before times before it.  A sample shows the instruction that follows.
 */
static void check_no_skid(const char *pmu, const char *event, unsigned period,
                          unsigned before, unsigned first, unsigned every)
{
    g_autoptr(Run) run = record(pmu, event, period, "straight");
    g_autoptr(GString) expected = g_string_new(NULL);

    for (uint64_t i = first + (uint64_t)(period - before - 1) * every;
         i < (uint64_t)STRAIGHT_ROUNDS * STRAIGHT_LENGTH - 1;
         i += (uint64_t)period * every) {
        g_string_append_printf(expected, "%" PRIx64 "\n",
                               STRAIGHT_ADDRESS +
                                   (i + 1) % STRAIGHT_LENGTH * STRAIGHT_STRIDE);
    }
    cr_assert_gt(expected->len, 900 * strlen("401000\n"));
    assert_prints(run, expected->str);
}

Test(sample, instructions_with_no_skid)
{
    check_no_skid("skylake", "instructions:u", 100003, 1, 0, 1);
}

Test(sample, cycles_with_no_skid)
{
    check_no_skid("skylake", "cycles:u", 100003, 1, 0, 1);
}

Test(sample, loads_with_no_skid)
{
    check_no_skid("skylake", "r81d0:u", 10007, 0, 0, STRAIGHT_GROUP);
}

Test(sample, stores_with_no_skid)
{
    check_no_skid("skylake", "r82d0:u", 10007, 0, 1, STRAIGHT_GROUP);
}

Test(sample, branches_with_no_skid)
{
    check_no_skid("skylake", "r20c4:u", 101, 0, STRAIGHT_LENGTH - 1,
                  STRAIGHT_LENGTH);
}

Test(sample, on_amd_with_no_skid)
{
    check_no_skid("zen", "instructions:u", 100003, 1, 0, 1);
    check_no_skid("k8", "cycles:u", 100003, 1, 0, 1);
}

Test(sample, with_plain_record_and_report)
{
    g_autoptr(Run) run =
        vpmu_run(.args =
                     ARGS("sh", "-c", "perf record $0 && perf report --stdio",
                          guest_program("straight")));

    assert_status(run, 0);
    assert_contains(run->out, "of event 'cycles");
    cr_assert(g_regex_match_simple("^ +(9\\d|100)\\.\\d+% .* body *$", run->out,
                                   G_REGEX_MULTILINE, 0),
              "%s", run->out);
}

Test(sample, a_hard_lockup)
{
    g_autoptr(Run) run =
        guest_shell("cd /proc/sys/kernel;"
                    "for f in watchdog_thresh hardlockup_panic nmi_watchdog; do"
                    "    echo 1 >$f; done;"
                    "echo HARDLOCKUP >/sys/kernel/debug/provoke-crash/DIRECT");

    assert_status(run, 255);
    assert_contains(run->err, "Kernel panic - not syncing: Hard LOCKUP");
}
