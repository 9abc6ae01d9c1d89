/*
 * The largest machines and streams
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/resource.h>

#include "tests/system/harness.h"

/* In KiB, of the largest process that this test has run. */
static long peak_memory(void)
{
    struct rusage usage;

    cr_assert_eq(getrusage(RUSAGE_CHILDREN, &usage), 0);
    return usage.ru_maxrss;
}

Test(large, cached_run_of_272_vcpus_is_identical_and_small)
{
#define RACE "sh", "-c", "seq 300 | xargs -P300 -n1 echo"
    g_autoptr(Run) fresh =
        vpmu_run(.args = ARGS("--cpus", "272", "--no-cache", RACE),
                 .report = true);
    g_autoptr(Run) saving = vpmu_run(.args = ARGS("--cpus", "272", "nproc"));
    g_autoptr(Run) cached =
        vpmu_run(.args = ARGS("--cpus", "272", RACE), .report = true);

    assert_prints(saving, "272\n");
    assert_status(cached, 0);
    cr_assert(json_object_get_boolean_member(cached->report, "cached-boot"));
    cr_assert_str_eq(report_string(fresh, "$.digest"),
                     report_string(cached, "$.digest"));
    cr_assert_lt(peak_memory(), 1000 * 1000, "%ld KiB", peak_memory());
}

/* 255 and 256 are on either side of a change of firmware. */
Test(large, last_vcpu_counts)
{
    static const char *const sizes[] = { "255", "256", "512" };
    static const char script[] =
        "nproc; taskset -c $(($(nproc) - 1)) "
        "perf stat -x, -e instructions:u $0 2>&1 | cut -d, -f1";

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *expected = g_strconcat(sizes[i], "\n2000004\n", NULL);
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS("--cpus", sizes[i], "sh", "-c", script,
                                  guest_program("loop")));

        assert_prints(run, expected);
    }
}

Test(large, streams_pass_a_gib_in_little_memory)
{
    g_autoptr(Run) run = host_shell(
        "head -c 1G /dev/zero | vpmu run --report r.json cat | wc -c\n"
        "grep -c '\"size\" : 1073741824' r.json");

    assert_prints(run, "1073741824\n2\n");
    cr_assert_lt(peak_memory(), 500 * 1000, "%ld KiB", peak_memory());
}

Test(large, ten_gigabytes_leave_through_stdout)
{
    g_autoptr(Run) run = host_shell_within(
        "seq 200000 | head -c 1000000 >part\n"
        "send='open F, q(part); read F, $_, 1e6;'\n"
        "send+='for $i (1 .. 10000) { substr $_, 0, 5, $i + 1e4; print }'\n"
        "set -o pipefail; vpmu run perl -e \"$send\" | cksum >guest\n"
        "perl -e \"$send\" | cksum | cmp - guest; cut -d' ' -f2 guest",
        1800);

    assert_prints(run, "10000000000\n");
    cr_assert_lt(peak_memory(), 500 * 1000, "%ld KiB", peak_memory());
}

/* All find the cache empty, and all append to one file. */
Test(large, sixteen_runs_at_once_agree)
{
    g_autoptr(Run) run = host_shell_within(
        "export XDG_CACHE_HOME=$OUTSIDE TMPDIR=$OUTSIDE/tmp; mkdir $TMPDIR\n"
        "for round in fresh cached; do\n"
        "    seq 16 | xargs -P16 -I{} vpmu run --cpus 2 \\\n"
        "        --report $OUTSIDE/$round{}.json perf stat -o /run/a true\n"
        "done\n"
        "seq 16 | xargs -P16 -I{} vpmu run sh -c 'seq 100 >>log'\n"
        "wc -l <log; cd $OUTSIDE; ls -A tmp; ls -A vpmu/boots | wc -l\n"
        "grep -h '^  \"digest' *.json | uniq -c | awk '{ print $1 }'",
        1800);

    assert_prints(run, "1600\n2\n32\n");
}
