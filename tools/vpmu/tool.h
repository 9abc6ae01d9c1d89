/*
 * Running one of the host's build tools
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_TOOL_H
#define TOOLS_VPMU_TOOL_H

#include "tools/vpmu/util.h"

/*
 * Run @command in @directory, with all its output on our stderr.  Of our
 * environment it gets PATH and TMPDIR, and then the NAME=VALUE in @settings.
 */
bool tool_run(const char *directory, GStrv command, GStrv settings,
              GError **error);

#endif
