/*
 * A task that is born in a cgroup, and of which every instruction is known
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_CGROUP_TASK_H
#define TESTS_GUEST_CGROUP_TASK_H

#include "tests/guest/guest.h"

/* In each of its rounds, it spins and then yields. */
typedef struct CgroupTask {
    uint64_t rounds;
    uint64_t spins;
} CgroupTask;

pid_t cgroup_task_start(const char *cgroup, CgroupTask task);

/* Until all have exited, as they should. */
void cgroup_tasks_wait(void);

/* What it retires in user mode, from its birth to its exit. */
uint64_t cgroup_task_count(CgroupTask task, VPMUQuantity quantity);

#endif
