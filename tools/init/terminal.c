/*
 * A pseudo-terminal that mirrors the user's
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tools/init/init.h"

/* More than a terminal buffers; a process left behind may write for ever. */
#define DRAIN_LIMIT (256 * 1024)

static int master;
static int drain_request;
static sem_t drained;

/* Returns the number of bytes that were moved. */
static ssize_t relay(int from, int to)
{
    char data[4096];
    ssize_t got = read(from, data, sizeof(data));

    if (got > 0) {
        write_all(to, data, got);
    }
    return got;
}

static void *relay_keyboard(void *unused)
{
    while (relay(stream_fd(VPMU_STREAM_KEYBOARD), master) > 0) {
        /* until the user's terminal hangs up */
    }
    return NULL;
}

static void *relay_screen(void *unused)
{
    struct pollfd fds[] = { { .fd = master, .events = POLLIN },
                            { .fd = drain_request, .events = POLLIN } };
    ssize_t left = DRAIN_LIMIT;

    while (left > 0 && poll(fds, ARRAY_SIZE(fds), -1) > 0 && fds[0].revents) {
        ssize_t moved = relay(master, stream_fd(VPMU_STREAM_STDOUT));

        if (moved <= 0) {
            break;
        }
        if (fds[1].revents) {
            left -= moved;
        }
    }
    sem_post(&drained);
    return NULL;
}

static bool follow_size(void)
{
    struct winsize size;

    return read(stream_fd(VPMU_STREAM_WINSIZE), &size, sizeof(size)) ==
               sizeof(size) &&
           !ioctl(master, TIOCSWINSZ, &size);
}

static void *relay_size(void *unused)
{
    while (follow_size()) {
        /* each read waits for a change */
    }
    return NULL;
}

int terminal_open(void)
{
    struct termios settings;
    int slave;

    drain_request = eventfd(0, EFD_CLOEXEC);
    if (drain_request < 0 || openpty(&master, &slave, NULL, NULL, NULL) < 0 ||
        tcgetattr(slave, &settings) < 0 || !follow_size()) {
        die("cannot open a terminal");
    }
    settings.c_iflag |= IUTF8;
    tcsetattr(slave, TCSANOW, &settings);
    sem_init(&drained, 0, 0);
    start_thread(relay_keyboard);
    start_thread(relay_screen);
    start_thread(relay_size);
    return slave;
}

void terminal_drain(void)
{
    eventfd_write(drain_request, 1);
    sem_wait(&drained);
}
