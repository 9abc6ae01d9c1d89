/*
 * A task that is born in a cgroup, and of which every instruction is known
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/cgroup-task.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

pid_t cgroup_task_start(const char *cgroup, CgroupTask task)
{
    int directory = open(cgroup, O_RDONLY);
    struct clone_args args = { .flags = CLONE_INTO_CGROUP,
                               .exit_signal = SIGCHLD,
                               .cgroup = directory };
    long result = SYS_clone3;

    must(directory >= 0);
    asm volatile("   syscall\n"
                 "   test %%rax, %%rax\n"
                 "   jnz 3f\n"
                 "1: mov %[spins], %%rcx\n"
                 "2: dec %%rcx\n"
                 "   jnz 2b\n"
                 "   mov %[yield], %%eax\n"
                 "   syscall\n"
                 "   dec %[rounds]\n"
                 "   jnz 1b\n"
                 "   mov %[exit], %%eax\n"
                 "   xor %%edi, %%edi\n"
                 "   syscall\n"
                 "3:"
                 : "+&a"(result), [rounds] "+&r"(task.rounds)
                 : "D"(&args), "S"(sizeof(args)), [spins] "r"(task.spins),
                   [yield] "i"(SYS_sched_yield), [exit] "i"(SYS_exit)
                 : "rcx", "r11", "cc", "memory");
    must(result > 0);
    close(directory);
    return (pid_t)result;
}

void cgroup_tasks_wait(void)
{
    for (int status; wait(&status) > 0;) {
        must(status == 0);
    }
}

uint64_t cgroup_task_count(CgroupTask task, VPMUQuantity quantity)
{
    uint64_t conditional = 1 + task.rounds * (task.spins + 1);
    uint64_t system_calls = task.rounds + 1;

    switch (quantity) {
    case VPMU_INSTRUCTIONS:
    case VPMU_CYCLES:
        return 5 + task.rounds * (5 + 2 * task.spins);
    case VPMU_BRANCHES:
        return conditional + system_calls;
    case VPMU_CONDITIONAL:
        return conditional;
    case VPMU_NOT_TAKEN:
        return 2 + task.rounds;
    case VPMU_NEAR_TAKEN:
        return conditional - (2 + task.rounds);
    case VPMU_FAR_BRANCHES:
        return system_calls;
    default:
        return 0;
    }
}
