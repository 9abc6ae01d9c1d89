/*
 * PID 1's end of the streams: the job comes in, and its result goes out
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/init/init.h"

/* In the initramfs, and so out of the command's sight. */
#define STREAMS_PATH "/streams"

static int fds[VPMU_STREAM_COUNT];
static bool mounted;

void streams_mount(void)
{
    static const char paths[][32] = {
#define STREAM_PATH(id, name, live) [id] = { STREAMS_PATH "/" name },
        VPMU_STREAMS(STREAM_PATH)
#undef STREAM_PATH
    };

    xmount(VPMU_TAG_STREAMS, STREAMS_PATH, "virtiofs", 0, NULL);
    for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
        fds[i] =
            xopen(paths[i], vpmu_stream_is_output(i) ? O_WRONLY : O_RDONLY);
    }
    mounted = true;
}

bool streams_mounted(void)
{
    return mounted;
}

int stream_fd(VPMUStream stream)
{
    return fds[stream];
}

static void *xrealloc(void *memory, size_t size)
{
    memory = realloc(memory, size);
    if (!memory) {
        die("cannot read the job");
    }
    return memory;
}

static char *read_to_end(int fd, size_t *size)
{
    size_t capacity = 0;
    char *data = NULL;
    ssize_t got;

    *size = 0;
    do {
        if (*size == capacity) {
            capacity = capacity ? 2 * capacity : 4096;
            data = xrealloc(data, capacity);
        }
        got = read(fd, data + *size, capacity - *size);
        if (got < 0) {
            die("cannot read the job");
        }
        *size += got;
    } while (got);
    return data;
}

void job_read(Job *job)
{
    static char *records; /* the job points into it for good */
    size_t size, argc = 0, envc = 0;

    records = read_to_end(fds[VPMU_STREAM_JOB], &size);
    /* A record has at least two bytes. */
    *job = (Job){
        .argv = xrealloc(NULL, (size / 2 + 1) * sizeof(char *)),
        .envp = xrealloc(NULL, (size / 2 + 1) * sizeof(char *)),
    };
    for (char *r = records; r < records + size; r += strlen(r) + 1) {
        switch (r[0]) {
        case JOB_ARGUMENT:
            job->argv[argc++] = r + 1;
            break;
        case JOB_CLOSED:
            job->closed = true;
            break;
        case JOB_DIRECTORY:
            job->directory = r + 1;
            break;
        case JOB_ENVIRONMENT:
            job->envp[envc++] = r + 1;
            break;
        case JOB_TERMINAL:
            job->terminal = true;
            break;
        }
    }
    job->argv[argc] = job->envp[envc] = NULL;
}

void job_finish(const JobResult *result)
{
    char byte;

    write_all(fds[VPMU_STREAM_STATUS], result, sizeof(*result));
    while (read(fds[VPMU_STREAM_JOB], &byte, 1) >= 0) {
        /* The runner ends the machine during the read that follows EOF. */
    }
    _exit(1);
}
