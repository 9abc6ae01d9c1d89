/*
 * Standard input, cut into chunks by its content alone
 *
 * How much one read() returns depends on the writer's timing, and a guest that
 * saw this would not repeat.  So a chunk ends only where the data says: at each
 * newline to begin with, which keeps dialogues going, and later, for speed,
 * when it is full.  Not one byte is read before the guest has asked for it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_INPUT_H
#define TOOLS_VPMU_INPUT_H

#include "tools/vpmu/util.h"

/* Whichever comes first; a terminal is always read by the line. */
#define INPUT_LINEWISE_LINES 1024
#define INPUT_LINEWISE_SIZE  (64 * KiB)

#define INPUT_MAX_CHUNK  (64 * KiB)
#define INPUT_MAX_REPLAY GiB

typedef struct Input Input;

Input *input_new(int fd);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/* Keep what is read from now on, so that input_rewind() can replay it. */
void input_keep(Input *input);
void input_rewind(Input *input);

/*
 * Set @chunk to the next chunk of at most @size bytes, which is empty at the
 * end.  Or set it to NULL: then call again, with the same size, when the
 * descriptor is readable.
 */
bool input_next(Input *input, size_t size, GBytes **chunk, GError **error);

#endif
