/*
 * The way into libvirt
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tools/vpmu/commands.h"
#include "tools/vpmu/signals.h"
#include "tools/vpmu/virt.h"

static const VirtModule *load(GError **error)
{
    g_autofree char *path = installed_path("vpmu-libvirt.so");
    void *library = dlopen(path, RTLD_NOW);
    const VirtModule *module = library ? dlsym(library, "virt_module") : NULL;

    if (!module) {
        fail(error, "cannot load the support for libvirt: %s", dlerror());
    }
    return module;
}

int domain_main(char **argv, GError **error)
{
    const VirtModule *module = load(error);

    return module ? module->domain_main(argv, error) : STATUS_ERROR;
}

int stat_main(char **argv, GError **error)
{
    const VirtModule *module = load(error);

    return module ? module->stat_main(argv, error) : STATUS_ERROR;
}

char *virt_describe(const Machine *machine, const Share *share, GError **error)
{
    const VirtModule *module = load(error);

    return module ? module->describe(machine, share, error) : NULL;
}

/*
 * In a session of its own, the keeper outlives whatever kills our process
 * group, and hears of that too.
 */
static _Noreturn void become_keeper(const VirtModule *module,
                                    const Keeper *keeper, pid_t parent)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, KEEPER_END);
    if (getppid() == parent) {
        module->keep(keeper);
    }
    _exit(0);
}

bool virt_start(Emulator *e, const Launch *launch, int messages, GError **error)
{
    const VirtModule *module = load(error);
    pid_t self = getpid(), pid;
    sigset_t all, previous;

    if (!module) {
        return false;
    }
    e->monitor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    e->streams = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (e->monitor < 0 || e->streams < 0) {
        return fail_errno(error, "cannot create a socket");
    }

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    pid = fork();
    if (pid == 0) {
        become_keeper(module,
                      &(Keeper){ launch, e->monitor, e->streams, messages },
                      self);
    } else if (pid > 0) {
        child_adopt(pid, KEEPER_END);
    }
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return pid > 0 || fail_errno(error, "cannot start a process");
}

/* Replace a listening socket with the connection that waits there. */
static bool take_connection(int *fd, GError **error)
{
    auto_fd listener = *fd;

    *fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return *fd >= 0 || fail_errno(error, "cannot reach the domain");
}

bool virt_await(Emulator *e, GError **error)
{
    struct pollfd readable = { .fd = e->messages, .events = POLLIN };
    g_autofree char *answer = NULL;

    TEMP_FAILURE_RETRY(poll(&readable, 1, -1));
    answer = emulator_read_messages(e);
    if (!g_str_equal(answer, KEEPER_READY)) {
        return fail(error, "%s",
                    *answer ? g_strdelimit(answer, "\n", ' ') :
                              "libvirt died while it started the domain");
    }
    return take_connection(&e->monitor, error) &&
           take_connection(&e->streams, error);
}
