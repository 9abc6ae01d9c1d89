/*
 * The files of a packed root, from a directory or an archive
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_ROOT_H
#define TOOLS_VPMU_ROOT_H

#include "tools/vpmu/util.h"

/* A directory, a regular file or a symbolic link.  It has no time. */
typedef struct RootFile {
    uint32_t mode, uid, gid;
    uint32_t links;
    GBytes *contents; /* NULL for none */
} RootFile;

/*
 * From absolute path to RootFile, each directory before what it holds.  Hard
 * links share theirs.  Fails as soon as they would take more than @limit bytes.
 */
GTree *root_read(const char *path, uint64_t limit, GError **error);

#endif
