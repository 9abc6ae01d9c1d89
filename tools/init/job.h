/*
 * What the runner and the guest's PID 1 say to each other
 *
 * PID 1 reads the "job" stream to its end, runs the command, writes one
 * JobResult to "status", and reads "job" again.  The runner never answers that
 * read, so a lockstep guest ends at an exact instruction.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_INIT_JOB_H
#define TOOLS_INIT_JOB_H

#include <stdint.h>

/* The job is a series of records: one of these bytes, a string, and a NUL. */
typedef enum JobTag {
    JOB_ARGUMENT = 'a',
    /* Nothing outside can wake the guest once it is idle. */
    JOB_CLOSED = 'c',
    JOB_DIRECTORY = 'd',
    JOB_ENVIRONMENT = 'e',
    /* Run on a terminal; each record of "winsize" is a struct winsize. */
    JOB_TERMINAL = 't',
} JobTag;

/* The guest time that processes get to finish in, once the command has. */
#define JOB_GRACE_SECONDS 2

typedef struct JobResult {
    uint8_t status;     /* as a shell would give it */
    uint8_t deadlocked; /* if set, the command has not ended and never will */
    uint8_t cut_short;  /* other processes were still busy after their grace */
    char error[509];    /* if not empty, why PID 1 could not run the job */
} JobResult;

/* These are under /run so that they hide, and change, no file of the host. */
#define GUEST_HOME  "/run/home"
#define GUEST_TOOLS "/run/vpmu"
#define GUEST_AGENT "vpmu-agent"

/*
 * Directories of the initramfs: kernel modules, to be loaded in the order of
 * their names; what appears at GUEST_TOOLS; and any root to use for the host's.
 */
#define INITRAMFS_MODULES "modules"
#define INITRAMFS_TOOLS   "tools"
#define INITRAMFS_ROOT    "packed"

#endif
