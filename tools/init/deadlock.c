/*
 * Telling that the command will never wake
 *
 * An idle kernel always has timers of its own, and lockstep skips from one to
 * the next, so "sleep infinity" would keep a host processor busy for days.
 *
 * High-resolution timers, which serve every way of sleeping, can be listed.
 * Others, such as a socket's timeout, cannot: they get an hour to expire.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tools/init/init.h"

#define QUIET_CHECKS (60 * 60 / DEADLOCK_CHECK_SECONDS + 1)
#define NEVER_NS     (NS_PER_S * 60 * 60 * 24 * 365 * 100)

static uint64_t leading_digits(const char *text)
{
    uint64_t number = 0;

    while (isdigit((unsigned char)*text)) {
        number = number * 10 + (*text++ - '0');
    }
    return number;
}

uint64_t children_activity(void)
{
    DIR *proc = opendir("/proc");
    uint64_t sum = 0;

    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)leading_digits(entry->d_name);
        struct timespec used;
        clockid_t clock;

        /* Session 0 is the kernel's. */
        if (pid > 1 && getsid(pid) > 0 && !clock_getcpuclockid(pid, &clock) &&
            !clock_gettime(clock, &used)) {
            sum += pid + used.tv_sec * NS_PER_S + used.tv_nsec;
        }
    }
    if (proc) {
        closedir(proc);
    }
    return sum;
}

static bool names_housekeeping(const char *line)
{
    static const char *const functions[] = {
        ", tick_", ", watchdog_", ", dl_", ", sched_", ", perf_mux_",
    };

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        if (strstr(line, functions[i])) {
            return true;
        }
    }
    return false;
}

/* Each timer is a line that names its function, and one with "[in NS". */
static bool may_have_timer(void)
{
    static const char label[] = "[in ";
    FILE *list = fopen("/proc/timer_list", "re");
    bool found = !list, housekeeping = false;
    char line[256];

    while (!found && fgets(line, sizeof(line), list)) {
        const char *left = strstr(line, label);

        found = left && !housekeeping &&
                leading_digits(left + strlen(label)) < NEVER_NS;
        housekeeping = names_housekeeping(line);
    }
    if (list) {
        fclose(list);
    }
    return found;
}

bool deadlock_check(void)
{
    static uint64_t previous;
    static int quiet;
    uint64_t now = children_activity();

    /* One look at the timers would miss a timer that expires as we look. */
    quiet = now == previous && !may_have_timer() ? quiet + 1 : 0;
    previous = now;
    return quiet >= QUIET_CHECKS;
}
