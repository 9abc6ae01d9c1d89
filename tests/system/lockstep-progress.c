/*
 * Time, progress and schedules on many vCPUs
 *
 * Built twice: for a small machine, and with LONG for large ones.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#include <stdlib.h>

#ifdef LONG
#define CPUS 272
#else
#define CPUS 8
#endif

#define COMPLAINTS "! dmesg | grep -iE 'stall|unstable|skew|lockup|cut here'"

/* @script finds the program "smp" in $0. */
static Run *on_all_cpus(const char *script)
{
    g_autofree char *checked = g_strconcat(script, " && " COMPLAINTS, NULL);

    return vpmu_run(.args = ARGS("--cpus", G_STRINGIFY(CPUS), "sh", "-c",
                                 checked, guest_program("smp")),
                    .timeout = 900);
}

static void check_prints(const char *script, const char *expected)
{
    g_autoptr(Run) run = on_all_cpus(script);

    assert_prints(run, expected);
}

Test(progress, every_vcpu_samples)
{
    check_prints("$0 sample",
                 G_STRINGIFY(CPUS) " of " G_STRINGIFY(CPUS) " vCPUs sampled\n");
}

Test(progress, time_never_goes_back)
{
    check_prints("$0 clock", "0 steps back\n");
}

Test(progress, every_busy_vcpu_runs_at_full_speed)
{
    g_autoptr(Run) run = on_all_cpus("$0 rate");
    g_auto(GStrv) speeds = g_strsplit(g_strchomp(run->out), "\n", 0);

    assert_status(run, 0);
    cr_assert_eq(g_strv_length(speeds), CPUS);
    for (char **mhz = speeds; *mhz; mhz++) {
        cr_assert_leq(labs(g_ascii_strtoll(*mhz, NULL, 10) - 1000), 20,
                      "%s MHz", *mhz);
    }
}

Test(progress, through_spinning)
{
    check_prints("$0 barrier", "0 early\n");
}

Test(progress, through_openmp_barriers)
{
    check_prints("$0 openmp", "20 rounds\n");
}

Test(progress, through_tlb_shootdowns)
{
    check_prints("$0 shootdown", "0 stale\n");
}

Test(progress, through_cpus_going_offline)
{
    check_prints(
        "cd /sys/devices/system/cpu; for state in 0 1; do"
        "    echo $state | tee cpu[1-7]/online >/dev/null; cat offline;"
        "done; $0 sample >/run/out; cut -d' ' -f1 /run/out",
        "1-7\n\n" G_STRINGIFY(CPUS) "\n");
}

/* The host's ends of the pipes are slow the second time. */
Test(progress, the_same_through_shared_files_and_pipes)
{
    g_autoptr(Run) run = host_shell(
        "go() {\n"
        "    rm -f data; truncate -s 4M data; touch -d @0 data\n"
        "    seq 50000 | $1 | vpmu run --cpus " G_STRINGIFY(
            CPUS) " \\\n"
                  "        --report $OUTSIDE/$1 sh -c 'cat & $0 data >&2; wait' \\\n"
                  "        $BUILD/tests/guest/racy 2>$OUTSIDE/$1.err | $1 | cksum\n"
                  "    cksum data; cat $OUTSIDE/$1.err; grep -v cached-boot $OUTSIDE/$1\n"
                  "}\n"
                  "slow() { for i in {1..20}; do dd bs=1777 count=1 status=none;\n"
                  "         sleep 0.02; done; cat; }\n"
                  "go cat >$OUTSIDE/first; go slow | diff $OUTSIDE/first -\n"
                  "grep -c 'updates lost' $OUTSIDE/first");

    assert_prints(run, "1\n");
}

#ifdef LONG
Test(progress, vcpu_511_samples)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("--cpus", "512", guest_program("smp"), "sample"),
                 .report = true, .timeout = 900);

    assert_prints(run, "512 of 512 vCPUs sampled\n");
    cr_assert_eq(report_int(run, "$.cpus[511].pmis"), 5);
}
#else
static char *lose_with_seed(int seed)
{
    g_autofree char *text = g_strdup_printf("%d", seed);
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("--cpus", "2", "--seed", text, "--no-cache",
                              guest_program("smp"), "lose"));

    assert_status(run, 0);
    return g_strdup(run->out);
}

Test(seed, exposes_and_replays_a_lost_update)
{
    for (int seed = 1; seed <= 20; seed++) {
        g_autofree char *first = lose_with_seed(seed);

        if (!g_str_equal(first, "0 lost\n")) {
            for (int i = 0; i < 2; i++) {
                g_autofree char *again = lose_with_seed(seed);

                cr_assert_str_eq(again, first);
            }
            return;
        }
    }
    cr_assert_fail("none of 20 seeds lost an update");
}
#endif
