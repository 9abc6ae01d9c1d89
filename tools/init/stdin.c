/*
 * The command's standard input
 *
 * The host's input may be fetched only when the command asks for it.  A pipe
 * does not tell its writer that someone reads or polls it, and the stream
 * itself is a regular file of size 0, which misleads diff, cmp and tail.  So
 * the command gets a CUSE character device, served from the stream.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/fuse.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tools/init/init.h"

#define DEVICE_NAME "vpmu-stdin"

/*
 * More than the runner's largest chunk: the kernel follows a full answer with
 * another request, which would wait for input that nobody needs yet.
 */
#define MAX_READ (128 * 1024)

static int cuse;
static int listener;
static dev_t device;

static void reply(uint64_t unique, int error, const void *data, size_t size)
{
    struct fuse_out_header header = {
        .len = sizeof(header) + size,
        .error = -error,
        .unique = unique,
    };
    struct iovec parts[] = { { &header, sizeof(header) },
                             { (void *)data, size } };

    if (writev(cuse, parts, ARRAY_SIZE(parts)) < 0 && errno != ENOENT) {
        die("cannot serve the standard input");
    }
}

static void reply_init(uint64_t unique)
{
    static const struct {
        struct cuse_init_out out;
        char info[sizeof("DEVNAME=" DEVICE_NAME)];
    } __attribute__((packed)) init = {
        .out = { .major = FUSE_KERNEL_VERSION,
                 .minor = FUSE_KERNEL_MINOR_VERSION,
                 .flags = CUSE_UNRESTRICTED_IOCTL,
                 .max_read = MAX_READ },
        .info = "DEVNAME=" DEVICE_NAME,
    };

    reply(unique, 0, &init, sizeof(init));
}

static void reply_read(uint64_t unique, size_t size)
{
    static char data[MAX_READ];
    ssize_t got = read(stream_fd(VPMU_STREAM_STDIN), data, size);

    reply(unique, got < 0 ? errno : 0, data, got < 0 ? 0 : got);
}

/*
 * Java fails to read a stream that can neither seek nor say how much it holds.
 * Ours holds nothing until it is read.
 */
static void reply_ioctl(uint64_t unique, const struct fuse_ioctl_in *in)
{
    const struct {
        struct fuse_ioctl_out out;
        struct fuse_ioctl_iovec place;
    } retry = { { .flags = FUSE_IOCTL_RETRY, .out_iovs = 1 },
                { in->arg, sizeof(int) } };
    static const char nothing[sizeof(struct fuse_ioctl_out) + sizeof(int)];

    if (in->cmd != FIONREAD) {
        reply(unique, ENOTTY, NULL, 0);
    } else if (!in->out_size) {
        /* The kernel has to be told where the answer goes. */
        reply(unique, 0, &retry, sizeof(retry));
    } else {
        reply(unique, 0, nothing, sizeof(nothing));
    }
}

static void serve_request(void)
{
    static union {
        struct {
            struct fuse_in_header header;
            union {
                struct fuse_read_in read;
                struct fuse_ioctl_in ioctl;
            };
        };
        char space[FUSE_MIN_READ_BUFFER];
    } request;
    static const struct fuse_open_out opened;
    uint64_t unique;

    if (read(cuse, &request, sizeof(request)) < 0) {
        die("cannot serve the standard input");
    }
    unique = request.header.unique;
    switch (request.header.opcode) {
    case CUSE_INIT:
        reply_init(unique);
        break;
    case FUSE_OPEN:
        reply(unique, 0, &opened, sizeof(opened));
        break;
    case FUSE_READ:
        reply_read(unique, request.read.size);
        break;
    case FUSE_IOCTL:
        reply_ioctl(unique, &request.ioctl);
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

static void *serve_seeks(void *unused)
{
    for (;;) {
        struct seccomp_notif call = { 0 };
        struct seccomp_notif_resp answer = { 0 };
        struct stat file;
        char path[32];

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) {
            continue; /* the caller took a signal */
        }
        snprintf(path, sizeof(path), "/proc/%u/fd/0", call.pid);
        answer.id = call.id;
        if (!stat(path, &file) && S_ISCHR(file.st_mode) &&
            file.st_rdev == device) {
            answer.error = -ESPIPE;
        } else {
            answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        }
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    return NULL;
}

/*
 * CUSE lets every lseek() succeed and do nothing, whatever its server wants.
 * "tail -c +N" and "dd skip=N" would then skip nothing, and bash's "read"
 * would lose what it read ahead.  So every lseek(0, ...) comes to us first.
 */
static void refuse_seeks(void)
{
    static struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_lseek, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STDIN_FILENO, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { ARRAY_SIZE(code), code };

    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            SECCOMP_FILTER_FLAG_NEW_LISTENER |
                                SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                            &program);
    if (listener < 0) {
        die("the kernel lacks CONFIG_SECCOMP_FILTER");
    }
    start_thread(serve_seeks);
}

int stdin_create(void)
{
    struct stat file;
    int fd;

    cuse = open("/dev/cuse", O_RDWR | O_CLOEXEC);
    if (cuse < 0) {
        die("the kernel lacks CONFIG_CUSE");
    }
    serve_request(); /* the handshake, which creates the device */
    start_thread(serve_requests);

    fd = xopen("/dev/" DEVICE_NAME, O_RDONLY);
    if (fstat(fd, &file) < 0 || fchmod(fd, 0444) < 0) {
        die("cannot set up the standard input");
    }
    device = file.st_rdev;
    refuse_seeks();
    return fd;
}
