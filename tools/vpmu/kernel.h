/*
 * What a kernel needs from us to reach the host's files
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_KERNEL_H
#define TOOLS_VPMU_KERNEL_H

#include "tools/vpmu/util.h"

/*
 * Check that @image is a kernel, and return the paths of the modules that
 * PID 1 must load, in order.  A kernel PREFIX/boot/NAME of release X has its
 * modules in PREFIX/lib/modules/X; any other is taken to need none.
 */
GStrv kernel_modules(const char *image, GError **error);

#endif
