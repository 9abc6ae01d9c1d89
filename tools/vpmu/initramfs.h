/*
 * The generated initramfs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_INITRAMFS_H
#define TOOLS_VPMU_INITRAMFS_H

#include "tools/vpmu/machine.h"

#define ROOT_HELP "Run among these files, with no view of the host's"

/*
 * An archive of our PID 1, our tools, the modules that @machine's kernel needs,
 * and the files of @root unless that is NULL.  It depends only on their
 * contents and names.  perf is here, not among the host's files, so that no
 * count depends on where it was built.  Fails if the kernel could not run it.
 */
GBytes *initramfs_build(const Machine *machine, const char *root,
                        GError **error);

/* A descriptor for a file in memory that holds @initramfs. */
int initramfs_open(GBytes *initramfs, GError **error);

#endif
