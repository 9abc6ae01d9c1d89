/*
 * What operations cost a kernel, measured now or saved earlier
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_COSTS_H
#define TOOLS_VPMU_COSTS_H

#include "tools/vpmu/json.h"
#include "tools/vpmu/trial.h"

/*
 * Costs are kept as the report that docs/comparing.md describes.  One that
 * comes from these functions has all its members, of the right types.
 */
JsonObject *costs_measure(const Subject *subject, const TrialOptions *options,
                          GError **error);
/* Also takes the report of "vpmu run". */
JsonObject *costs_load(const char *path, GError **error);

/* Whether @path is a file that begins as JSON does. */
bool costs_is_report(const char *path);

/* Fails unless they are of the same work on the same machine. */
bool costs_check_comparable(JsonObject *a, JsonObject *b, GError **error);

#endif
