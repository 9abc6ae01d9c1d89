/*
 * Ending at once, and cleanly, on a signal or a timeout
 *
 * The runner has one thread, which blocks freely: on a full pipe, for one.  A
 * fatal signal is dealt with entirely in its handler.  A timeout interrupts the
 * thread, which then has a moment to collect what it can from the guest.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_SIGNALS_H
#define TOOLS_VPMU_SIGNALS_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* A @timeout of 0 seconds is none. */
void signals_init(double timeout);
bool timed_out(void);

/* Name the one child that must not outlive us, and the signal that ends it. */
void child_adopt(pid_t pid, int number);
/* End it and reap it. */
int child_end(void);

/*
 * Write all of @data, whether or not @fd blocks.  Fails with errno set,
 * which is EINTR if it was stuck when the time ran out.
 */
bool write_fully(int fd, const void *data, size_t size);

/* Whether the value of --timeout is one that signals_init() takes. */
bool check_timeout(double seconds, GError **error);

#endif
