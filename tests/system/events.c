/*
 * Which events a guest is offered, on each vendor
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/*
 * Prints how many generic events Linux offers, and those of them that stay at 0
 * or take no sample.
 */
static const char generic_events[] =
    "perf list --raw-dump hw cache | xargs -n1 | grep -v / | sort -u >all;"
    "wc -l <all; work='sort /usr/share/common-licenses/GPL-3';"
    "for four in $(xargs -n4 <all | tr ' ' ,); do"
    "    perf stat -x, -e $four $work 2>&1 >/dev/null |"
    "        grep '^[1-9]' | cut -d, -f3 >>counted;"
    "    perf record -qe $four -F 20000 $work >/dev/null;"
    "    perf script -F event | tr -d ' :' >>sampled;"
    "done;"
    "grep -vxFf counted all; echo; grep -vxFf sampled all; true";

static void check_generic(const char *pmu, const char *expected)
{
    g_autoptr(Run) run = vpmu_run(.args = ARGS("--pmu", pmu, "--timing",
                                               "detailed", "sh", "-c",
                                               generic_events));

    assert_prints(run, expected);
}

/* All memory is local. */
Test(events, skylake_has_all_generic_ones)
{
    check_generic("skylake", "28\nnode-load-misses\nnode-store-misses\n\n"
                             "node-load-misses\nnode-store-misses\n");
}

/* The L1 cache does not prefetch. */
Test(events, zen_has_all_generic_ones)
{
    check_generic("zen", "18\nL1-dcache-prefetches\n\nL1-dcache-prefetches\n");
}

Test(events, k8_has_all_generic_ones)
{
    check_generic("k8", "25\nL1-dcache-prefetch-misses\nnode-load-misses\n\n"
                        "L1-dcache-prefetch-misses\nnode-load-misses\n");
}

static void check_list(const char *pmu, const char *absent)
{
    g_autofree char *script = g_strdup_printf(
        "vpmu events --pmu %s | cut -d' ' -f1 >list; test $(wc -l <list) -gt 20\n"
        "vpmu run --pmu %s perf stat -x, -e $(paste -sd, list),%s true 2>&1 |\n"
        "    grep -v '^[0-9]\\|^<not counted' | cut -d, -f1,3",
        pmu, pmu, absent);
    g_autofree char *expected = g_strdup_printf("<not supported>,%s\n", absent);
    g_autoptr(Run) run = host_shell(script);

    assert_prints(run, expected);
}

Test(events, our_kernel_takes_those_listed_and_no_other)
{
    check_list("skylake", "r010e");
    check_list("zen", "r00c1");
    check_list("k8", "r00c1");
}

Test(events, edge_invert_and_counter_mask)
{
    g_autoptr(Run) run = vpmu_run(
        .args = ARGS("sh", "-c",
                     "perf stat -x, -e r10001c4:u,r20001c4:u,r18001c4:u,"
                     "r108001c0:u,r10401c4:u,r104003c:u $0 2>&1 | cut -d, -f1",
                     guest_program("loop")));

    assert_prints(run, "1000000\n0\n1000004\n2000004\n1000000\n"
                       "<not supported>\n");
}
