/*
 * Building anyone's kernel tree for our guests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_BUILD_H
#define TOOLS_VPMU_BUILD_H

#include "tools/vpmu/util.h"

bool build_is_source_tree(const char *path);

/* Fails with the names of the Debian packages that a build would miss. */
bool build_check_tools(GError **error);

/*
 * Returns the path of a vmlinux in the cache, which no later build changes.
 * @patches and @fragments may be NULL.
 */
char *build_kernel(const char *tree, GStrv patches, GStrv fragments,
                   GError **error);

#endif
