/*
 * Finding a user's kernel, and what it needs from us to run a command
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_KERNEL_H
#define TOOLS_VPMU_KERNEL_H

#include "tools/vpmu/kconfig.h"

/* Whether there is a file, a source tree or a build at @path. */
bool kernel_may_be_at(const char *path);

/* The image for @path: itself, a build directory's, or a source tree's. */
char *kernel_find(const char *path, GError **error);

/* From a file beside @image or from inside it; NULL if there is neither. */
Kconfig *kernel_config(const char *image);

/*
 * Check that @image is a kernel that we can run, and return the paths of the
 * modules that PID 1 must load, in order.  A kernel PREFIX/boot/NAME of release
 * X has its modules in PREFIX/lib/modules/X; any other is taken to need none.
 */
GStrv kernel_modules(const char *image, GError **error);

/* Name the options that @image lacks, with those @modules, as far as known. */
bool kernel_check_options(const char *image, GStrv modules, GError **error);
/* Likewise for more @options, such as "SMP". */
bool kernel_require(const char *image, GStrv options, GError **error);

#endif
