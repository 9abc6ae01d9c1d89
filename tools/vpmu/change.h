/*
 * The change from one kernel's costs to another's
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_CHANGE_H
#define TOOLS_VPMU_CHANGE_H

#include "tools/vpmu/json.h"

/*
 * From two comparable reports, the JSON that docs/comparing.md describes.  A
 * cost that grows by more than @limit percent, which may be infinite,
 * regresses.
 */
JsonObject *change_between(JsonObject *a, JsonObject *b, double limit);

/* With the @functions largest changes of each operation. */
char *change_to_text(JsonObject *change, unsigned functions, bool markdown);

#endif
