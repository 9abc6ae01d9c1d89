/*
 * The cases of "vpmu check"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_SUITE_H
#define TOOLS_VPMU_SUITE_H

#include "tools/vpmu/util.h"

#define SUITE_CPUS "4"

/* These answer for what the kernel has logged before them, too. */
#define SUITE_BOOT_GROUP "boot/"

typedef struct Case {
    const char *name;
    const char *script; /* for the shell of our root */
    const char *needs;  /* kernel options as in "SMP !KASAN", or NULL */
    const char *pmu;    /* as for --pmu, or NULL */
} Case;

/*
 * The Cases that @patterns match, or with none those that run by default.
 * A pattern is a name or a group of names, with any * and ?.
 */
GPtrArray *suite_select(GStrv patterns, GError **error);

#endif
