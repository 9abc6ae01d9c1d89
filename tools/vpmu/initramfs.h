/*
 * The generated initramfs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_INITRAMFS_H
#define TOOLS_VPMU_INITRAMFS_H

#include "tools/vpmu/util.h"

/*
 * An archive of our PID 1, our perf and the kernel @modules.  It depends only
 * on their contents and the modules' base names.  perf is here, not among the
 * host's files, so that no count depends on where it was built.
 */
GBytes *initramfs_build(GStrv modules, GError **error);

/* A descriptor for a file in memory that holds @initramfs. */
int initramfs_open(GBytes *initramfs, GError **error);

#endif
