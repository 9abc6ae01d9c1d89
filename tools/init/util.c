/*
 * System calls that PID 1 cannot do without
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/init/init.h"

void die(const char *format, ...)
{
    const char *cause = strerror(errno);
    JobResult result = { 0 };
    char what[sizeof(result.error) - 64];
    va_list args;

    va_start(args, format);
    vsnprintf(what, sizeof(what), format, args);
    va_end(args);
    snprintf(result.error, sizeof(result.error), "%s: %s", what, cause);

    if (streams_mounted()) {
        job_finish(&result);
    }
    /* The kernel panics, and the runner then shows the console. */
    dprintf(open("/dev/kmsg", O_WRONLY | O_CLOEXEC), "<2>vpmu: %s\n",
            result.error);
    _exit(1);
}

int xopen(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC);

    if (fd < 0) {
        die("cannot open %s", path);
    }
    return fd;
}

void xmount(const char *source, const char *target, const char *type,
            unsigned long flags, const char *options)
{
    mkdir(target, 0755);
    if (mount(source, target, type, flags, options) < 0) {
        if (errno == ENODEV) {
            die("the kernel lacks the file system %s", type);
        }
        die("cannot mount %s on %s", source, target);
    }
}

void write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);

        if (written <= 0) {
            return;
        }
        done += written;
    }
}

void start_thread(void *(*function)(void *))
{
    pthread_t thread;

    errno = pthread_create(&thread, NULL, function, NULL);
    if (errno) {
        die("cannot start a thread");
    }
}
