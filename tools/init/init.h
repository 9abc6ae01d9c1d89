/*
 * The guest's PID 1
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_INIT_INIT_H
#define TOOLS_INIT_INIT_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "hw/host/protocol.h"
#include "tools/init/job.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define NS_PER_S 1000000000LL

typedef struct Job {
    char **argv;
    char **envp;
    const char *directory;
    bool terminal;
    bool closed;
} Job;

/* util.c */

/* End the run with this message and errno.  Any thread may call it. */
_Noreturn void die(const char *format, ...)
    __attribute__((format(printf, 1, 2)));
int xopen(const char *path, int flags);
void xmount(const char *source, const char *target, const char *type,
            unsigned long flags, const char *options);
void write_all(int fd, const void *data, size_t size);
/* Threads, unlike processes, survive a command that kills all it can find. */
void start_thread(void *(*function)(void *));

/* streams.c */
void streams_mount(void);
bool streams_mounted(void);
int stream_fd(VPMUStream stream);
void job_read(Job *job);
_Noreturn void job_finish(const JobResult *result);

/* system.c */
void system_prepare(void);
void system_enter_host_root(const Job *job);

/* children.c */

/* Held while a thread is traced, whose stop any waitpid() would take. */
extern pthread_mutex_t children_lock;
/* As waitpid() for any child, with WNOHANG. */
pid_t children_reap(int *status);
/* Let what the command left behind end or go idle; false if it would not. */
bool children_settle(void);

/* deadlock.c */

/* A number that changes whenever a process of the command's runs. */
uint64_t children_activity(void);
/* To be called this often; true if the command will never wake. */
#define DEADLOCK_CHECK_SECONDS 600
bool deadlock_check(void);

/* stdin.c: returns a descriptor for the command's standard input. */
#define STDIN_PERMISSIONS 0444
int stdin_create(void);

/*
 * disguise.c: these go around the answer to a request of @thread for the
 * standard input's attributes.  The first fails if it has a tracer already.
 */
bool disguise_begin(pid_t thread);
void disguise_finish(pid_t thread);

/* terminal.c: returns the command's side of the terminal. */
int terminal_open(void);
void terminal_drain(void);

#endif
