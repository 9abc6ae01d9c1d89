/*
 * Cgroup counter sets in the kernel: their counts, and what they cost
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/cgroup.h"

static void run_program(const char *command, const char *kernel, int seed)
{
    assert_selftest_passes(CGROUP_ROOT, command, kernel, seed);
}

#ifdef LONG

Test(cgroup_debug, selftests)
{
    run_program("cgroup_set", "debug", 0);
}

Test(cgroup_debug, random_operations_on_many_schedules)
{
    for (int seed = 1; seed <= 12; seed++) {
        g_autofree char *command =
            g_strdup_printf("cgroup_set_stress %d 500", seed);

        run_program(command, "debug", seed);
    }
}

Test(cgroup_debug, hardware_events_and_hotplug)
{
    run_program("mkdir a; perf stat -a -x, -o /run/counts --share-counters "
                "--for-each-cgroup a -e '{cycles:u,instructions:u},"
                "{cs,branches}," EIGHT_EVENTS "' cgroup_set_stress 1 300",
                "debug", 1);
}

Test(cgroup_large, few_descriptors_on_256_cpus)
{
    g_autoptr(Run) run =
        cgroup_shell("ulimit -n 1024; list=$(cgroup-ring create 200 1);"
                     "perf stat -a -x, --all-user -e " EIGHT_EVENTS
                     " --for-each-cgroup $list --share-counters "
                     "cgroup-spin g0 0 1000 g199 255 2000 g199 100 3000",
                     "--cpus=256");

    assert_status(run, 0);
    assert_matches(run->err, "^2010,,instructions,g0,");
    assert_matches(run->err, "^10020,,instructions,g199,");
}

#else

Test(cgroup_kernel, selftests)
{
    run_program("cgroup_set", "patched", 0);
}

Test(cgroup_kernel, random_operations)
{
    run_program("cgroup_set_stress 1 1000", "patched", 0);
}

Test(cgroup_kernel, exact_counts)
{
    run_program("cgroup-counts", "patched", 0);
}

typedef struct Cost {
    double instructions;
    double writes;
} Cost;

/* What counting for all levels of @count chains adds to a switch. */
static Cost switch_cost(const char *kernel, const char *flag, int count,
                        int depth)
{
    g_autofree char *script = g_strdup_printf(
        "set %d %d; cgroup-ring create $@ >/dev/null; cgroup-ring run $@;"
        "perf stat -a -o /dev/null -e " EIGHT_EVENTS
        " --for-each-cgroup ^g %s cgroup-ring run $@",
        count, depth, flag);
    g_autoptr(Run) run = cgroup_shell(script, "--kernel", kernel);
    g_auto(GStrv) words = g_strsplit_set(run->out, "\n ", 0);

    assert_status(run, 0);
    cr_assert_eq(g_strv_length(words), 9, "%s", run->out);
    return (Cost){ g_ascii_strtod(words[5], NULL) -
                       g_ascii_strtod(words[1], NULL),
                   g_ascii_strtod(words[7], NULL) };
}

Test(cgroup_kernel, a_switch_is_cheap_and_flat)
{
    Cost stock = switch_cost("stock", "", 2, 1);
    Cost shared[] = { switch_cost("patched", "--share-counters", 2, 1),
                      switch_cost("patched", "--share-counters", 200, 1),
                      switch_cost("patched", "--share-counters", 2, 20) };

    cr_assert_gt(stock.writes, 8);
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++) {
        cr_assert_eq(shared[i].writes, 0);
        cr_assert_gt(shared[i].instructions, 8);
        cr_assert_leq(shared[i].instructions, stock.instructions / 5);
        /* Timer ticks, and a row's place in the cache, differ a little. */
        cr_assert_float_eq(shared[i].instructions / shared[0].instructions, 1,
                           0.02);
    }
}

Test(cgroup_kernel, the_example_holds_a_cgroup_to_its_budget)
{
    g_autoptr(Run) run = cgroup_shell(
        "mkdir greedy modest; cgroup-budget 500000000 greedy modest &"
        "sleep 0.05; cgroup-spin modest 1 1000000 greedy 1 150000000;"
        "kill $!; wait; cat greedy/cgroup.freeze",
        "--cpus=2");

    assert_status(run, 0);
    assert_matches(run->out, "\\A(froze greedy\nthawed greedy\n)+0\n\\z");
}

#endif
