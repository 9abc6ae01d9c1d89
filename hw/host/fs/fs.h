/*
 * The host's files as a guest sees them; see docs/sharing.md
 *
 * A FUSE server for a copy-on-write view of a directory.  Nothing here is
 * thread-safe, and nothing happens between calls.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_HOST_FS_FS_H
#define HW_HOST_FS_FS_H

#include <glib.h>

#include "hw/host/fs/wire.h"

#define FS_DEFAULT_MAX_MEMORY (UINT64_C(1) << 30)
#define FS_DEFAULT_MAX_ASIDE  (UINT64_C(64) << 30)

typedef struct Fs Fs;

typedef struct FsConfig {
    const char *root;
    /* Directories whose changes reach the host, as canonical guest paths. */
    const char *const *writable;
    /* If false, not even those do.  The guest cannot tell. */
    bool commit;
    /* Whether to keep what fs_inputs() needs. */
    bool digest;
    /* Whether the guest sees what the host changes while it runs. */
    bool live;
    /* Bytes for the names and nodes that the guest makes. */
    uint64_t max_memory;
    /* Bytes for the data that does not reach the host. */
    uint64_t max_aside;
} FsConfig;

Fs *fs_new(const FsConfig *config, GError **error);
void fs_free(Fs *fs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fs, fs_free)

/*
 * Carry out the request in @call, between wire_begin() and wire_end().
 * @uptime is the guest's time since it was switched on, in nanoseconds.
 */
int fs_serve(Fs *fs, WireCall *call, int64_t uptime);

/*
 * The sorted paths of what the guest has made, changed or removed outside the
 * writable directories.  A new or removed directory stands for its contents.
 */
GStrv fs_discarded(Fs *fs);

/* "DIGEST PATH" for each host file that the guest has seen, sorted by path. */
GStrv fs_inputs(Fs *fs);

#endif
