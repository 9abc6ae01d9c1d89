/*
 * Turning a bare kernel into a system on which the host's programs run
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/init/init.h"

#define HOST_NAME "vpmu"
#define NEW_ROOT  "/host"

#define LOCK_DIRECTORY "/run/lock"

/* From linux/module.h, which has it only since 5.17. */
#define MODULE_INIT_COMPRESSED_FILE 4

static void load_modules(void)
{
    glob_t modules;

    if (glob("/" INITRAMFS_MODULES "/?*", 0, NULL, &modules)) {
        return;
    }
    for (char **path = modules.gl_pathv; *path; path++) {
        bool plain = !strcmp(strrchr(*path, '.'), ".ko");
        int fd = xopen(*path, O_RDONLY);

        if (syscall(SYS_finit_module, fd, "",
                    plain ? 0 : MODULE_INIT_COMPRESSED_FILE) < 0) {
            die("cannot load %s", *path);
        }
        close(fd);
        unlink(*path);
    }
    globfree(&modules);
}

/*
 * New cgroups lack perf's controller until the root has been given some other
 * one, which elsewhere the service manager sees to.
 */
static void start_implicit_controllers(void)
{
    int fd = open("/sys/fs/cgroup/cgroup.subtree_control", O_WRONLY);

    if (fd >= 0) {
        dprintf(fd, "+pids");
        close(fd);
    }
}

static void mount_kernel_file_systems(void)
{
    static const struct {
        const char *type, *target, *options;
    } mounts[] = {
        { "proc", "/proc", NULL },
        { "sysfs", "/sys", NULL },
        { "tmpfs", "/run", "mode=755" },
        { "tmpfs", "/dev/shm", NULL },
        { "devpts", "/dev/pts", "gid=5,mode=620,ptmxmode=666" },
    }, optional[] = {
        /* A user's own kernel need not have these. */
        { "cgroup2", "/sys/fs/cgroup", NULL },
        { "tracefs", "/sys/kernel/tracing", NULL },
        { "debugfs", "/sys/kernel/debug", NULL },
    };

    for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
        xmount(mounts[i].type, mounts[i].target, mounts[i].type, 0,
               mounts[i].options);
    }
    for (size_t i = 0; i < ARRAY_SIZE(optional); i++) {
        mount(optional[i].type, optional[i].target, optional[i].type, 0, NULL);
    }
    start_implicit_controllers();
}

static void populate(void)
{
    static const char *const links[][2] = {
        { "/proc/self/fd", "/dev/fd" },
        { "/proc/self/fd/0", "/dev/stdin" },
        { "/proc/self/fd/1", "/dev/stdout" },
        { "/proc/self/fd/2", "/dev/stderr" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        if (symlink(links[i][0], links[i][1]) < 0) {
            die("cannot create %s", links[i][1]);
        }
    }
    if (mkdir(GUEST_HOME, 0700) < 0) {
        die("cannot create %s", GUEST_HOME);
    }
    if (mkdir(LOCK_DIRECTORY, 0) < 0 || chmod(LOCK_DIRECTORY, 01777) < 0) {
        die("cannot create %s", LOCK_DIRECTORY);
    }
    xmount("/" INITRAMFS_TOOLS, GUEST_TOOLS, NULL, MS_BIND, NULL);
}

static void bring_up_loopback(void)
{
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0) {
        return; /* a kernel with no networking */
    }
    if (ioctl(fd, SIOCSIFFLAGS, &request) < 0) {
        die("cannot bring up the loopback interface");
    }
    close(fd);
}

void system_prepare(void)
{
    xmount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
    load_modules();
    streams_mount();
    mount_kernel_file_systems();
    populate();
    bring_up_loopback();
    if (sethostname(HOST_NAME, strlen(HOST_NAME)) < 0) {
        die("cannot set the host name");
    }
}

void system_enter_host_root(const Job *job)
{
    static const char *const own[] = { "/dev", "/proc", "/run", "/sys" };
    static const struct timespec now[] = { { .tv_nsec = UTIME_NOW },
                                           { .tv_nsec = UTIME_OMIT } };

    if (access("/" INITRAMFS_ROOT, F_OK) == 0) {
        xmount("/" INITRAMFS_ROOT, NEW_ROOT, NULL, MS_BIND, NULL);
    } else {
        xmount(VPMU_TAG_ROOT, NEW_ROOT, "virtiofs", 0, NULL);
    }
    /* This tells the device what our clock shows, for the times of files. */
    if (utimensat(AT_FDCWD, NEW_ROOT, now, 0) < 0 || chdir(NEW_ROOT) < 0) {
        die("cannot enter the host's root directory");
    }
    for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
        xmount(own[i], own[i] + 1, NULL, MS_MOVE, NULL);
    }
    /* pivot_root() refuses to unmount an initramfs. */
    xmount(".", "/", NULL, MS_MOVE, NULL);
    if (chroot(".") < 0) {
        die("cannot enter the host's root directory");
    }
    if (chdir(job->directory) < 0) {
        die("cannot enter %s", job->directory);
    }
}
