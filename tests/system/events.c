/*
 * Which events a guest is offered, on each vendor
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/*
 * The unpatched kernel offers all that it has a code for.  Ours has to agree,
 * and those that stay at 0 have to be zero by construction.
 */
static void check_generic(const char *profile, const char *expected)
{
    g_autofree char *pmu = g_strconcat(profile, ",itlb=8,itlb-ways=2", NULL);

    for (int stock = 0; stock < 2; stock++) {
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS("--pmu", pmu, "--timing", "detailed",
                                  "--kernel", stock ? "stock" : "patched",
                                  guest_program("generic")));

        assert_prints(run, expected);
    }
}

/* No load or store goes to another node. */
Test(events, skylake_has_all_generic_ones)
{
    check_generic("skylake", "3:10006\n3:10106\n28\n");
}

/* The L1 cache does not prefetch. */
Test(events, zen_has_all_generic_ones)
{
    check_generic("zen", "3:200\n18\n");
}

/* No prefetch is cancelled or asked for, and all memory is local. */
Test(events, k8_has_all_generic_ones)
{
    check_generic("k8", "3:10200\n3:201\n3:10006\n26\n");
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
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS(
                     "sh", "-c",
                     "perf stat -x, -e r10001c4:u,r20001c4:u,r18001c4:u,"
                     "r108001c0:u,r10401c4:u,r104003c:u $0 2>&1 | cut -d, -f1",
                     guest_program("loop")));

    assert_prints(run, "1000000\n0\n1000004\n2000004\n1000000\n"
                       "<not supported>\n");
}
