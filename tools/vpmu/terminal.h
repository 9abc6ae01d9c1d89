/*
 * The user's terminal, in a terminal session
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_TERMINAL_H
#define TOOLS_VPMU_TERMINAL_H

#include "tools/vpmu/util.h"

/* Make stdin raw.  Returns a descriptor that is readable after a resize. */
int terminal_take(GError **error);

/* Undo that, if it was done.  Safe in a signal handler. */
void terminal_restore(void);

/*
 * Append what was typed to @keys.  Returns false if the terminal is gone.
 * Ctrl-C goes to the guest, so Ctrl-] three times stands in for it.
 */
bool terminal_read_keys(GByteArray *keys);

#endif
