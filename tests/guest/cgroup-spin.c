/*
 * Retire 2 * SPINS + 10 instructions in each cgroup, one after the other
 *
 *     cgroup-spin [CGROUP CPU SPINS]...
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/cgroup-task.h"

int main(int argc, char **argv)
{
    must(argc % 3 == 1);
    for (char **arg = argv + 1; *arg; arg += 3) {
        pin_to((int)parse_number(arg[1]));
        cgroup_task_start(arg[0], (CgroupTask){ 1, parse_number(arg[2]) });
        cgroup_tasks_wait();
    }
    return 0;
}
