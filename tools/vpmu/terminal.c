/*
 * The user's terminal, in a terminal session
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "tools/vpmu/terminal.h"

#define ESCAPE_KEY   CTRL(']')
#define ESCAPE_COUNT 3

static struct termios original;
static volatile sig_atomic_t taken;

int terminal_take(GError **error)
{
    struct termios raw;
    sigset_t resize;
    int fd;

    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    fd = signalfd(-1, &resize, SFD_CLOEXEC);
    if (fd < 0 || tcgetattr(STDIN_FILENO, &original) < 0) {
        fail_errno(error, "cannot use the terminal");
        close_fd(&fd);
        return -1;
    }
    raw = original;
    cfmakeraw(&raw);
    taken = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    return fd;
}

void terminal_restore(void)
{
    if (taken) {
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
        taken = false;
    }
}

bool terminal_read_keys(GByteArray *keys)
{
    static unsigned escapes;
    uint8_t typed[1024];
    ssize_t count = read(STDIN_FILENO, typed, sizeof(typed));

    if (count <= 0) {
        return count < 0 && (errno == EINTR || errno == EAGAIN);
    }
    for (ssize_t i = 0; i < count; i++) {
        escapes = typed[i] == ESCAPE_KEY ? escapes + 1 : 0;
        if (escapes == ESCAPE_COUNT) {
            raise(SIGINT);
        }
    }
    g_byte_array_append(keys, typed, count);
    return true;
}
