/*
 * vpmu-supervise: a runner takes charge of an emulator that is not its child
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_SUPERVISE_H
#define HW_PMU_SUPERVISE_H

#include "qapi/qapi-types-run-state.h"

/* Returns whether it has announced the shutdown, so that QEMU must not. */
bool vpmu_announce_shutdown(ShutdownCause cause);

#endif
