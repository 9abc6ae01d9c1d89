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
