/*
 * What the tests of the patched kernel's interfaces share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_KERNEL_H
#define TESTS_SYSTEM_KERNEL_H

#include "tests/system/harness.h"

/*
 * Run @script in @directory, with the programs of tests/guest and examples on
 * its PATH, after @options to vpmu.  Moving a task or taking a vCPU offline
 * waits for RCU, and busy vCPUs make that slow to emulate, so it is expedited.
 */
#define kernel_shell(directory, script, ...)                                  \
    vpmu_run(.timeout = 900,                                                  \
             .args =                                                          \
                 ARGS("--append=rcupdate.rcu_expedited=1", __VA_ARGS__, "sh", \
                      "-ec",                                                  \
                      "d=$(dirname \"$0\"); PATH=$PATH:$d:$d/../../examples;" \
                      "cd \"$1\"; eval \"$2\"",                               \
                      guest_program("cgroup-spin"), directory, script))

#define assert_matches(text, pattern)                                    \
    cr_assert(g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0), \
              "no match for %s in:\n%.8000s", pattern, text)

/* The number after @label, where that first begins a line of the output. */
double printed_figure(const Run *run, const char *label);

/*
 * On 4 vCPUs and the schedule @seed, @command reports nothing but passes in
 * TAP, and the kernel finds no fault with itself.
 */
void assert_selftest_passes(const char *directory, const char *command,
                            const char *kernel, int seed);

#endif
