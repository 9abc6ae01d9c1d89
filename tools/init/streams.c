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
    static const char *const paths[] = {
#define STREAM_PATH(id, name, live) [id] = STREAMS_PATH "/" name,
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

/* The strings of the records that bear @tag, and a NULL. */
static char **collect(char *records, size_t size, JobTag tag)
{
    char **strings = xrealloc(NULL, (size / 2 + 1) * sizeof(*strings));
    size_t count = 0;

    for (char *r = records; r < records + size; r += strlen(r) + 1) {
        if (r[0] == (char)tag) {
            strings[count++] = r + 1;
        }
    }
    strings[count] = NULL;
    return strings;
}

void job_read(Job *job)
{
    size_t size;
    char *records = read_to_end(fds[VPMU_STREAM_JOB], &size);

    *job = (Job){
        .argv = collect(records, size, JOB_ARGUMENT),
        .envp = collect(records, size, JOB_ENVIRONMENT),
        .directory = *collect(records, size, JOB_DIRECTORY),
        .terminal = *collect(records, size, JOB_TERMINAL) != NULL,
        .closed = *collect(records, size, JOB_CLOSED) != NULL,
    };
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
