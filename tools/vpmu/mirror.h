/*
 * A tree of links to a kernel's source, in which to patch and build
 *
 * The source is never written to.  Under "make -L", a file of the mirror is new
 * exactly when what it holds may have changed, whatever times the source shows.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_MIRROR_H
#define TOOLS_VPMU_MIRROR_H

#include "tools/vpmu/util.h"

/* This directory of a mirror is left alone. */
#define MIRROR_OBJECTS ".obj"

/* Make @mirror show @source, an absolute path, with @patches applied. */
bool mirror_update(const char *mirror, const char *source, GStrv patches,
                   GError **error);

#endif
