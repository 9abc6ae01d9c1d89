/*
 * Where two runs differ
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_COMPARE_H
#define TOOLS_VPMU_COMPARE_H

#include "tools/vpmu/guest.h"

/*
 * One line for each way in which two outcomes, with their output kept, differ;
 * none if they are the same run.  Inputs that differ are named as the likely
 * cause, but are no difference by themselves.
 */
GStrv compare_outcomes(const Outcome *a, const Outcome *b);

#endif
