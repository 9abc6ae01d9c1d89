/*
 * The agent: runs a command in a guest, and watches the kernel meanwhile
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>
#include <x86intrin.h>

#include "tools/agent/agent.h"
#include "tools/agent/cost.h"

#define MAX_RECORD 8192
#define MAX_SHOWN  120

/* From Linux's Documentation/admin-guide/tainted-kernels.rst. */
#define TAINT_BAD_PAGE   (1 << 5)
#define TAINT_DIE        (1 << 7)
#define TAINT_WARN       (1 << 9)
#define TAINT_SOFTLOCKUP (1 << 14)

#define STRAY_NMI "NMI received for unknown reason"

static int run(char **command, int output)
{
    pid_t pid = fork();
    int status;

    if (!pid) {
        dup2(output, STDOUT_FILENO);
        execvp(command[0], command);
        err(errno == ENOENT ? 127 : 126, "%s", command[0]);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0) {
        err(126, "%s", command[0]);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool is_alarming(const char *text, bool faulty)
{
    static const char *const signs[] = {
        "WARNING:",
        "BUG:",
        "kernel BUG at",
        "Oops:",
        "UBSAN:",
        "unchecked MSR",
        "detected stall",
        "hard LOCKUP",
        "blocked for more than",
        "INFO: trying to register",
        "Call Trace:",
    };

    for (size_t i = 0; i < sizeof(signs) / sizeof(*signs); i++) {
        if (strstr(text, signs[i])) {
            return true;
        }
    }
    return !faulty && strstr(text, STRAY_NMI);
}

/* Linux's Documentation/ABI/testing/dev-kmsg has the format. */
static const char *next_record(int log, bool *kernels, long long *us)
{
    static char record[MAX_RECORD];
    ssize_t size;
    int priority;

    do {
        size = read(log, record, sizeof(record) - 1);
    } while (size < 0 && errno == EPIPE);
    if (size <= 0) {
        return NULL;
    }
    record[size] = '\0';
    record[strcspn(record, "\n")] = '\0';
    /* NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit. */
    *kernels = sscanf(record, "%d,%*u,%lld", &priority, us) == 2 &&
               LOG_FAC(priority) == LOG_KERN;
    return strchr(record, ';') ? strchr(record, ';') + 1 : "";
}

static int open_log(void)
{
    int log = open("/dev/kmsg", O_RDWR | O_NONBLOCK | O_CLOEXEC);

    if (log < 0) {
        err(126, "the kernel lacks CONFIG_PRINTK: /dev/kmsg");
    }
    return log;
}

/* The log's clock starts later than the TSC, which shows the guest's time. */
static long long log_delay(void)
{
    int log = open_log();
    long long now, us = 0;
    bool kernels;

    lseek(log, 0, SEEK_END);
    now = (long long)__rdtsc() / 1000;
    dprintf(log, "<7>vpmu: reading the clock\n");
    return next_record(log, &kernels, &us) ? now - us : 0;
}

/* Show the log from its first alarming line on, if it has one. */
static bool has_warned(int log, bool faulty)
{
    long long us, delay = 0;
    int shown = 0;
    bool kernels;

    for (const char *text;
         shown < MAX_SHOWN && (text = next_record(log, &kernels, &us));) {
        char line[MAX_RECORD];

        if (kernels && (shown || is_alarming(text, faulty))) {
            snprintf(line, sizeof(line), "%s", text);
            delay = shown++ ? delay : log_delay();
            fprintf(stderr, "at %.6f s: %s\n", (double)(us + delay) / 1e6,
                    line);
        }
    }
    return shown;
}

/* This tells of a warning even if the log has run over since. */
static unsigned alarming_taints(void)
{
    FILE *file = fopen("/proc/sys/kernel/tainted", "re");
    unsigned taints = 0;

    if (file) {
        /* NOLINTNEXTLINE(cert-err34-c): the kernel's number fits. */
        taints = fscanf(file, "%u", &taints) == 1 ? taints : 0;
        fclose(file);
    }
    return taints &
           (TAINT_BAD_PAGE | TAINT_DIE | TAINT_WARN | TAINT_SOFTLOCKUP);
}

static int guard(const char *mode, char **command)
{
    int log = open_log(), status;
    unsigned taints = 0;

    if (strcmp(mode, AGENT_GUARD_BOOT) != 0) {
        lseek(log, 0, SEEK_END);
        taints = alarming_taints();
    }
    status = run(command, STDOUT_FILENO);
    /* Much of an event's end waits for RCU. */
    usleep(100000);
    if (has_warned(log, !strcmp(mode, AGENT_GUARD_FAULTY))) {
        return AGENT_STATUS_KERNEL;
    }
    if (alarming_taints() != taints) {
        warnx("the kernel has tainted itself, but its log no longer says why");
        return AGENT_STATUS_KERNEL;
    }
    return status == AGENT_STATUS_KERNEL ? 1 : status;
}

static void on_each_cpu(void (*step)(Cost *cost), Cost *cost)
{
    cpu_set_t all, one;

    sched_getaffinity(0, sizeof(all), &all);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &all)) {
            if (CPU_COUNT(&all) > 1 &&
                sched_setaffinity(0, sizeof(one), &one) < 0) {
                err(126, "cannot run on CPU %d", cpu);
            }
            step(cost);
        }
    }
    if (CPU_COUNT(&all) > 1) {
        sched_setaffinity(0, sizeof(all), &all);
    }
}

static int measure(char **command)
{
    static const char *const name = "command";
    Cost cost = { 0 };
    int status;

    on_each_cpu(cost_start, &cost);
    status = run(command, STDERR_FILENO);
    on_each_cpu(cost_stop, &cost);
    on_each_cpu(cost_collect, &cost);
    costs_print(&name, &cost, 1);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        errx(126, "this is for \"vpmu check\" and \"vpmu compare\"");
    }
    return strcmp(argv[1], AGENT_MEASURE) ? guard(argv[1], argv + 2) :
                                            measure(argv + 2);
}
