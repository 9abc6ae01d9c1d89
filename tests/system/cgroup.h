/*
 * What the tests of cgroup counter sets share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_CGROUP_H
#define TESTS_SYSTEM_CGROUP_H

#include "tests/system/harness.h"

#define EIGHT_EVENTS "instructions,cycles,branches,r1c4,r2c4,r8c4,r81d0,r82d0"

/*
 * Run @script in the root of the cgroups, with the programs of tests/guest and
 * examples on its PATH, after @options to vpmu.  Moving a task waits for RCU,
 * and busy vCPUs make that wait slow to emulate, so it is expedited.
 */
#define cgroup_shell(script, ...)                                             \
    vpmu_run(.timeout = 900,                                                  \
             .args =                                                          \
                 ARGS("--append=rcupdate.rcu_expedited=1", __VA_ARGS__, "sh", \
                      "-ec",                                                  \
                      "d=$(dirname \"$0\"); PATH=$PATH:$d:$d/../../examples;" \
                      "cd /sys/fs/cgroup; eval \"$1\"",                       \
                      guest_program("cgroup-spin"), script))

#define assert_matches(text, pattern)                                    \
    cr_assert(g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0), \
              "no match for %s in:\n%.8000s", pattern, text)

#endif
