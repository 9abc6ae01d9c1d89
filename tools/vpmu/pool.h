/*
 * Work side by side, results in order
 *
 * A process has one emulator at a time, so each piece of work gets its own.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_POOL_H
#define TOOLS_VPMU_POOL_H

#include "tools/vpmu/json.h"
#include "tools/vpmu/util.h"

typedef struct PoolOps {
    /* In a child, whose standard input is empty. */
    JsonObject *(*work)(unsigned index, void *opaque, GError **error);
    /* In the caller, by rising index.  Returns false to drop the rest. */
    bool (*take)(unsigned index, JsonObject *result, void *opaque);
} PoolOps;

/* Do @count pieces, @width at a time.  The first that fails ends it all. */
bool pool_run(const PoolOps *ops, void *opaque, unsigned count, unsigned width,
              GError **error);

#endif
