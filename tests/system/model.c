/*
 * The modelled events, against answers that are known
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#include <math.h>

#define SMALL                                                               \
    "skylake,l1i=16K,l1i-ways=4,l1d=16K,l1d-ways=4,l2=128K,llc=1M,dtlb=32," \
    "stlb=256,stlb-ways=8,return-stack=8,prefetch=off"

/*
 * Run the jobs of tests/guest/model.c.  Each number that they print may be
 * @slack from its counterpart, for the timer tick, which displaces some lines.
 */
static void check_jobs(const char *const *options, const char *jobs,
                       const char *expected, int slack)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *script = g_strdup_printf(
        "for job in %s; do $0 ${job%%=*} ${job#*=}; done", jobs);
    g_auto(GStrv) wanted = g_strsplit(expected, " ", 0);
    g_auto(GStrv) args = NULL, found = NULL;
    g_autoptr(Run) run = NULL;

    g_strv_builder_addv(builder, (const char **)options);
    g_strv_builder_add_many(builder, "sh", "-ec", script,
                            guest_program("model"), NULL);
    args = g_strv_builder_end(builder);
    run = vpmu_run(.args = (const char *const *)args);
    assert_status(run, 0);

    found = g_strsplit(g_strdelimit(g_strchomp(run->out), "\n", ' '), " ", 0);
    cr_assert_eq(g_strv_length(found), g_strv_length(wanted), "%s", run->out);
    for (int i = 0; wanted[i]; i++) {
        cr_assert_leq(
            fabs(g_strtod(found[i], NULL) - g_strtod(wanted[i], NULL)), slack,
            "%s: %s, not %s", jobs, run->out, expected);
    }
}

#define check_small(jobs, expected, slack) \
    check_jobs(ARGS("--pmu", SMALL), jobs, expected, slack)

/* Going round in a circle, a cache that evicts by age keeps all or nothing. */
Test(model, knees_fall_at_the_sizes_of_the_caches)
{
    check_small("lines=16 lines=20", "0 0 0 1000 0 0", 5);
    check_small("lines=128 lines=160", "1000 0 0 1000 1000 0", 15);
    check_small("lines=1024 lines=1088", "1000 1000 0 1000 1000 1000", 30);
    check_small("code=12 code=20", "2 1000", 5);
}

Test(model, knees_fall_at_the_sizes_of_the_tlbs)
{
    check_small("pages=32 pages=40", "0 0 1000 0", 5);
    check_small("pages=256 pages=288 huge=288", "1000 0 1000 1000 0 0", 5);
}

Test(model, the_same_knee_on_amd_and_in_parallel)
{
    const char *jobs = "lines=28 lines=36", *expected = "0 0 0 1000 0 0";

    check_jobs(ARGS("--pmu", "zen"), jobs, expected, 10);
    check_jobs(ARGS("--mode", "parallel", "--cpus", "2"), jobs, expected, 50);
}

/* Only the first line of each page is left to miss. */
Test(model, a_stream_is_prefetched)
{
    check_jobs(ARGS("--"), "lines=16384", "1000 16 16", 1);
}

Test(model, rows_beat_columns)
{
    check_small("matrix=0 matrix=1", "125 1000", 1);
}

Test(model, clflush_and_rep_stos)
{
    check_small("flush=100000 fill=4096", "1000 1000", 1);
}

Test(model, sorted_branches_beat_random_ones)
{
    check_small("branches=1", "0", 1);
    /* The noise also reaches the loop's own branch, through the history. */
    check_small("branches=0", "550", 55);
}

Test(model, returns_and_indirect_jumps)
{
    check_small("returns=10000 jumps=1 jumps=4", "16000 0 750", 5);
}

/* The line changes hands once in each quantum. */
Test(model, false_sharing)
{
    check_jobs(ARGS("--cpus", "2"), "sharing=8 sharing=1024", "1000 0", 10);
}

/* Three instructions in a step, and with detailed timing a trip to memory. */
Test(model, a_pointer_chase_is_slow)
{
    check_jobs(ARGS("--"), "chase=100000", "3000", 10);
    check_jobs(ARGS("--timing", "detailed"), "chase=100000", "203000", 100);
}

/* Prints the part of the chase that has nine in ten of its samples. */
static void check_profile(const char *timing, const char *event,
                          const char *expected)
{
    g_autofree char *script = g_strdup_printf(
        "perf record -qe %s $0 chase 100000 >/dev/null && perf script -F ip,sym |"
        "awk '/chase_/ { n[$2]++; all++ } END { for (s in n) if (all > 90 &&"
        "     n[s] > all * 0.9) print s }'",
        event);
    g_autoptr(Run) run = vpmu_run(.args = ARGS("--timing", timing, "sh", "-c",
                                               script, guest_program("model")));

    assert_prints(run, expected);
}

Test(model, its_profile_points_at_the_load)
{
    check_profile("detailed", "cycles/period=100003/u", "chase_load\n");
}

Test(model, a_miss_is_sampled_with_no_skid)
{
    check_profile("flat", "r20d1/period=1009/u", "chase_rest\n");
}

Test(model, exact_counts_stay_exact)
{
    g_autoptr(Run) flat =
        vpmu_run(.args =
                     ARGS("--cpus", "2", "taskset", "1", "perf", "record",
                          "-bqo", "/dev/null", "-e",
                          "cache-misses/period=101/,branch-misses/period=101/",
                          guest_program("count")));
    g_autoptr(Run) detailed =
        vpmu_run(.args = ARGS("--timing", "detailed", "--cpus", "2", "taskset",
                              "1", "perf", "record", "-qo", "/dev/null", "-c",
                              "50021", guest_program("count"), "no-cycles"));

    assert_prints(flat, "550 of 550 right\n");
    assert_prints(detailed, "500 of 500 right\n");
}

Test(model, a_pmi_at_a_fetch_keeps_the_flags)
{
    g_autoptr(Run) run =
        vpmu_run(.args =
                     ARGS("--timing", "detailed", "perf", "record", "-qe",
                          "cycles:u", "-c", "20011", guest_program("flags")));

    assert_prints(run, "");
}

Test(model, programs_see_the_sizes)
{
    static const char *const profiles[] = { "skylake", "zen", "k8" };

    for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
        g_autofree char *pmu =
            g_strconcat(profiles[i], ",l1d=48K,l1d-ways=12,l2=1M,llc=4M", NULL);
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS("--pmu", pmu, "sh", "-c",
                                  "getconf -a | awk '/CACHE_SIZE/ && $2 "
                                  "{ print $2 / 1024 }'"));

        assert_prints(run, "32\n48\n1024\n4096\n");
    }
}

/*
 * The guest's kernel displaces lines, which cachegrind knows nothing of.  The
 * text is long enough that the page faults at the start are a small part.
 */
static void check_against_cachegrind(const char *event, const char *row,
                                     const char *command)
{
    g_autofree char *script = g_strdup_printf(
        "cat $BUILD/source/linux/kernel/[a-s]*.c >text\n"
        "env -i valgrind --tool=cachegrind --{I,D}1=32768,8,64"
        "    --cachegrind-out-file=/dev/null %s 2>&1 >/dev/null |\n"
        "    awk '/%s  misses/ { gsub(\",\", \"\"); print $4 }'\n"
        "vpmu run --pmu skylake,prefetch=off perf stat -x, -e %s:u %s 2>&1 "
        ">/dev/null | cut -d, -f1",
        command, row, event, command);
    g_autoptr(Run) run = host_shell(script);
    char *rest;
    double theirs = g_strtod(run->out, &rest), ours = g_strtod(rest, NULL);

    assert_status(run, 0);
    cr_assert_leq(fabs(ours / theirs - 1), 0.02, "%s: %s", command, run->out);
}

Test(model, agrees_with_cachegrind)
{
    check_against_cachegrind("L1-dcache-load-misses", "D1",
                             "/bin/gzip -9c text");
    check_against_cachegrind("L1-dcache-load-misses", "D1",
                             "/usr/bin/xz -1c text");
}
