/*
 * Ending at once, and cleanly, on a signal or a timeout
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/vpmu/signals.h"
#include "tools/vpmu/terminal.h"
#include "tools/vpmu/util.h"

/*
 * After the timeout the alarm repeats, so no call can block unnoticed by
 * starting just after it.
 */
#define TICK_US     50000
#define GRACE_TICKS 100

static volatile sig_atomic_t child;
static volatile sig_atomic_t child_signal;
static volatile sig_atomic_t ticks;

void child_adopt(pid_t pid, int number)
{
    child_signal = number;
    child = pid;
}

int child_end(void)
{
    sigset_t all, previous;
    int status = 0;

    /* A handler must not kill a process ID that we have just given up. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    if (child) {
        kill(child, child_signal);
        waitpid(child, &status, 0);
        child = 0;
    }
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return status;
}

static void on_fatal_signal(int number)
{
    child_end();
    terminal_restore();
    raise(number); /* now with its default action */
}

static void on_alarm(int number)
{
    if (++ticks > GRACE_TICKS) {
        child_end();
        terminal_restore();
        _exit(STATUS_TIMEOUT);
    }
}

bool check_timeout(double seconds, GError **error)
{
    const double most = 1e9;

    return (seconds >= 0 && seconds <= most) ||
           fail(error, "--timeout must be from 0 to %.0f seconds", most);
}

void signals_init(double timeout)
{
    static const int fatal[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGPIPE,
                                 SIGTERM, SIGUSR1, SIGUSR2, SIGSEGV };
    struct sigaction action = { .sa_handler = on_fatal_signal,
                                .sa_flags = SA_RESETHAND };

    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++) {
        /* What nohup or a shell's "&" ignores stays ignored. */
        if (signal(fatal[i], SIG_IGN) != SIG_IGN || fatal[i] == SIGPIPE) {
            sigaction(fatal[i], &action, NULL);
        }
    }
    signal(SIGCHLD, SIG_DFL);
    /* The write then fails, and we can say which one it was. */
    signal(SIGXFSZ, SIG_IGN);

    if (timeout > 0) {
        int64_t us = MAX(1, (int64_t)(timeout * G_USEC_PER_SEC));
        struct itimerval timer = {
            .it_value = { us / G_USEC_PER_SEC, us % G_USEC_PER_SEC },
            .it_interval = { 0, TICK_US },
        };

        action = (struct sigaction){ .sa_handler = on_alarm };
        sigaction(SIGALRM, &action, NULL);
        sigaddset(&action.sa_mask, SIGALRM);
        sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
        setitimer(ITIMER_REAL, &timer, NULL);
    }
}

bool timed_out(void)
{
    return ticks > 0;
}

bool write_fully(int fd, const void *data, size_t size)
{
    struct pollfd writable = { .fd = fd, .events = POLLOUT };

    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);

        if (written >= 0) {
            done += written;
        } else if (errno != EAGAIN || poll(&writable, 1, -1) < 0) {
            return false;
        }
    }
    return true;
}
