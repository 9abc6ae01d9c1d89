/*
 * What the tests of cgroup counter sets share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_CGROUP_H
#define TESTS_SYSTEM_CGROUP_H

#include "tests/system/kernel.h"

#define EIGHT_EVENTS "instructions,cycles,branches,r1c4,r2c4,r8c4,r81d0,r82d0"

#define CGROUP_ROOT "/sys/fs/cgroup"

#define cgroup_shell(script, ...) kernel_shell(CGROUP_ROOT, script, __VA_ARGS__)

#endif
