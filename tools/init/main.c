/*
 * The guest's PID 1: runs one command among the host's files
 *
 * Everything up to the first read of the job is the boot, which the runner may
 * replace with a snapshot.  Neither the job nor any file of the host shapes it,
 * so all that can be done in advance is done there.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/init/init.h"

enum {
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

/* SIGCHLD, which is blocked in all our threads. */
static sigset_t child_signal;

static _Noreturn void execute(const Job *job, const int stdio[3])
{
    const char *program = job->argv[0];
    int error;

    sigprocmask(SIG_UNBLOCK, &child_signal, NULL);
    for (int fd = 0; fd < 3; fd++) {
        dup2(stdio[fd], fd);
    }
    if (job->terminal) {
        setsid();
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    }
    closefrom(3);
    environ = job->envp; /* execvpe() would search our PATH, not the job's */
    execvp(program, job->argv);

    error = errno;
    dprintf(STDERR_FILENO, "vpmu: %s: %s\n", program,
            error == ENOENT && !strchr(program, '/') ? "command not found" :
                                                       strerror(error));
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

static JobResult run(const Job *job, const int stdio[3])
{
    static const struct timespec period = { DEADLOCK_CHECK_SECONDS, 0 };
    pid_t command = fork();
    int status = 0;

    if (command < 0) {
        die("cannot start the command");
    }
    if (command == 0) {
        execute(job, stdio);
    }
    /* Any other child is an orphan. */
    for (pid_t child; (child = children_reap(&status)) != command;) {
        if (child == 0 && sigtimedwait(&child_signal, NULL, &period) < 0 &&
            errno == EAGAIN && job->closed && deadlock_check()) {
            return (JobResult){ .deadlocked = true };
        }
    }
    return (JobResult){ .status = WIFEXITED(status) ?
                                      WEXITSTATUS(status) :
                                      STATUS_SIGNAL_BASE + WTERMSIG(status),
                        .cut_short = !children_settle() };
}

int main(void)
{
    static Job job;
    JobResult result;
    int stdio[3], root;

    if (getpid() != 1) {
        fprintf(stderr, "This is the PID 1 of vpmu's guests.\n");
        return 1;
    }
    /* If the command led its session, setsid() and setpgid() would fail it. */
    setsid();
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    system_prepare();
    stdio[STDIN_FILENO] = stdin_create();
    stdio[STDOUT_FILENO] = stream_fd(VPMU_STREAM_STDOUT);
    stdio[STDERR_FILENO] = stream_fd(VPMU_STREAM_STDERR);

    job_read(&job);
    system_enter_host_root(&job);
    root = xopen("/", O_RDONLY);
    if (job.terminal) {
        stdio[0] = stdio[1] = stdio[2] = terminal_open();
    }
    result = run(&job, stdio);
    if (job.terminal) {
        terminal_drain();
    }
    /* A process left behind may have written to a shared mapping. */
    if (syncfs(root) < 0) {
        die("cannot write the command's files to the host");
    }
    job_finish(&result);
}
