/*
 * What the user is told on stderr when a run is over
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_NOTICES_H
#define TOOLS_VPMU_NOTICES_H

#include "tools/vpmu/guest.h"

/* Says nothing of an ordinary run. */
void print_notices(const Plan *plan, const Outcome *outcome);

#endif
