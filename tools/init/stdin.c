/*
 * The command's standard input
 *
 * The host's input may be fetched only when the command asks for it.  A pipe
 * does not tell its writer that someone reads or polls it, and a CUSE device
 * lets every lseek() succeed and do nothing.  So the command gets a FUSE file
 * that cannot seek, served from the stream; disguise.c hides its type.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tools/init/init.h"

/* In the initramfs, and so out of the command's sight. */
#define STDIN_PATH "/stdin"

/*
 * More than the runner's largest chunk: the kernel follows a full answer with
 * another request, which would wait for input that nobody needs yet.
 */
#define MAX_READ (128 * 1024)

/*
 * splice() would take a size of 0 for the end of the input, without asking us.
 * FIONREAD gives the size as an int, and so finds that nothing is waiting.
 */
#define FILE_SIZE (UINT64_C(1) << 32)

static int fuse;

static void reply(uint64_t unique, int error, const void *data, size_t size)
{
    struct fuse_out_header header = {
        .len = sizeof(header) + size,
        .error = -error,
        .unique = unique,
    };
    struct iovec parts[] = { { &header, sizeof(header) },
                             { (void *)data, size } };

    if (writev(fuse, parts, ARRAY_SIZE(parts)) < 0 && errno != ENOENT) {
        die("cannot serve the standard input");
    }
}

static void reply_read(uint64_t unique, const struct fuse_read_in *in)
{
    static char data[MAX_READ];
    ssize_t got;

    /* This is for the page cache.  A refused splice() is retried as read(). */
    if (!(in->read_flags & FUSE_READ_LOCKOWNER)) {
        reply(unique, EINVAL, NULL, 0);
        return;
    }
    got = read(stream_fd(VPMU_STREAM_STDIN), data, in->size);
    reply(unique, got < 0 ? errno : 0, data, got < 0 ? 0 : got);
}

static void reply_getattr(uint64_t unique, pid_t caller)
{
    /* It is valid for no time, so that every stat() comes here. */
    static const struct fuse_attr_out out = {
        .attr = { .ino = FUSE_ROOT_ID,
                  .size = FILE_SIZE,
                  .atime = VPMU_GUEST_EPOCH,
                  .mtime = VPMU_GUEST_EPOCH,
                  .ctime = VPMU_GUEST_EPOCH,
                  .mode = S_IFREG | STDIN_PERMISSIONS,
                  .nlink = 1 },
    };
    bool caught = disguise_begin(caller);

    reply(unique, 0, &out, sizeof(out));
    if (caught) {
        disguise_finish(caller);
    }
}

static void serve_request(void)
{
    static union {
        struct {
            struct fuse_in_header header;
            struct fuse_read_in read;
        };
        char space[FUSE_MIN_READ_BUFFER];
    } request;
    static const struct fuse_init_out init = {
        .major = FUSE_KERNEL_VERSION,
        .minor = FUSE_KERNEL_MINOR_VERSION,
    };
    static const struct fuse_open_out opened = {
        .open_flags = FOPEN_DIRECT_IO | FOPEN_STREAM,
    };
    uint64_t unique;

    if (read(fuse, &request, sizeof(request)) < 0) {
        die("cannot serve the standard input");
    }
    unique = request.header.unique;
    switch (request.header.opcode) {
    case FUSE_INIT:
        reply(unique, 0, &init, sizeof(init));
        break;
    case FUSE_OPEN:
        reply(unique, 0, &opened, sizeof(opened));
        break;
    case FUSE_GETATTR:
        reply_getattr(unique, (pid_t)request.header.pid);
        break;
    case FUSE_READ:
        reply_read(unique, &request.read);
        break;
    case FUSE_IOCTL:
        reply(unique, ENOTTY, NULL, 0);
        break;
    case FUSE_INTERRUPT:
        break;
    default:
        /* From this answer to a poll, the kernel concludes "always ready". */
        reply(unique, ENOSYS, NULL, 0);
    }
}

static void *serve_requests(void *unused)
{
    for (;;) {
        serve_request();
    }
    return NULL;
}

int stdin_create(void)
{
    char options[128];
    struct stat file;

    fuse = xopen("/dev/fuse", O_RDWR);
    snprintf(options, sizeof(options),
             "fd=%d,rootmode=%o,max_read=%d,user_id=0,group_id=0,allow_other",
             fuse, S_IFREG, MAX_READ);
    mknod(STDIN_PATH, S_IFREG, 0);
    xmount("stdin", STDIN_PATH, "fuse", 0, options);
    start_thread(serve_requests);
    /* This tells the kernel the size. */
    if (stat(STDIN_PATH, &file) < 0) {
        die("cannot set up the standard input");
    }
    return xopen(STDIN_PATH, O_RDONLY);
}
