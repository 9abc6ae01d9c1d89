/*
 * The command's processes, which all end up as children of PID 1
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/vfs.h>
#include <sys/wait.h>
#include <time.h>

#include "tools/init/init.h"

#define CHECKS_PER_SECOND 50
#define IDLE_CHECKS       (CHECKS_PER_SECOND / 10)

pthread_mutex_t children_lock = PTHREAD_MUTEX_INITIALIZER;

pid_t children_reap(int *status)
{
    pid_t child;

    pthread_mutex_lock(&children_lock);
    child = waitpid(-1, status, WNOHANG);
    pthread_mutex_unlock(&children_lock);
    return child;
}

static bool any_left(void)
{
    pid_t child;

    do {
        child = children_reap(NULL);
    } while (child > 0);
    return child == 0;
}

bool children_settle(void)
{
    static const struct timespec period = { 0, NS_PER_S / CHECKS_PER_SECOND };
    uint64_t previous = 0;

    for (int checks = 0, idle = 0; any_left(); checks++) {
        uint64_t now = children_activity();
        struct statfs unused;

        idle = now == previous ? idle + 1 : 0;
        previous = now;
        if (idle == IDLE_CHECKS) {
            break;
        }
        if (checks == JOB_GRACE_SECONDS * CHECKS_PER_SECOND) {
            return false;
        }
        /* To wait for a slow reader is not to be idle: queue behind that. */
        fstatfs(stream_fd(VPMU_STREAM_STDOUT), &unused);
        nanosleep(&period, NULL);
    }
    return true;
}
