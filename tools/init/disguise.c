/*
 * Making stat() call the standard input a character device
 *
 * FUSE serves reads for regular files alone, and programs expect those to have
 * a size and to seek: diff and tail would fail, and cmp would be wrong.  But we
 * learn who asks for the attributes, while it waits for them.  So we stop that
 * thread on its way out of the kernel, and correct what it was told.  No call
 * on any other file pays for this.
 *
 * To call it a pipe would make "perf report" read it in place of perf.data.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "tools/init/init.h"

/* A 32-bit program's code segment, and the call behind all its stat()s. */
#define I386_CS    0x23
#define I386_STATX 383

static void poke(pid_t thread, uint64_t address, const void *data, size_t size)
{
    long word = ptrace(PTRACE_PEEKDATA, thread, address, NULL);

    memcpy(&word, data, size);
    ptrace(PTRACE_POKEDATA, thread, address, word);
}

static void correct(pid_t thread, uint64_t buffer, bool extended)
{
    static const uint16_t mode = S_IFCHR | STDIN_PERMISSIONS;
    static const uint64_t size;
    size_t mode_at = extended ? offsetof(struct statx, stx_mode) :
                                offsetof(struct stat, st_mode);
    size_t size_at = extended ? offsetof(struct statx, stx_size) :
                                offsetof(struct stat, st_size);

    poke(thread, buffer + mode_at, &mode, sizeof(mode));
    poke(thread, buffer + size_at, &size, sizeof(size));
}

static void correct_call(pid_t thread, const struct user_regs_struct *regs)
{
    if (regs->cs == I386_CS) {
        if (regs->orig_rax == I386_STATX) {
            correct(thread, (uint32_t)regs->rdi, true);
        }
        return;
    }
    switch (regs->orig_rax) {
    case SYS_stat:
    case SYS_fstat:
        correct(thread, regs->rsi, false);
        break;
    case SYS_newfstatat:
        correct(thread, regs->rdx, false);
        break;
    case SYS_statx:
        correct(thread, regs->r8, true);
        break;
    }
}

bool disguise_begin(pid_t thread)
{
    pthread_mutex_lock(&children_lock);
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) < 0) {
        pthread_mutex_unlock(&children_lock);
        return false;
    }
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    return true;
}

void disguise_finish(pid_t thread)
{
    struct user_regs_struct regs;
    siginfo_t info;

    /* If it has been killed instead, children_reap() must see that. */
    waitid(P_PID, thread, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL);
    if (!ptrace(PTRACE_GETREGS, thread, NULL, &regs) && regs.rax == 0) {
        correct_call(thread, &regs);
    }
    ptrace(PTRACE_DETACH, thread, NULL, NULL);
    pthread_mutex_unlock(&children_lock);
}
