/*
 * Getting a guest as far as its job: by a boot, or from a snapshot of one
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_BOOT_H
#define TOOLS_VPMU_BOOT_H

#include "tools/vpmu/emulator.h"
#include "tools/vpmu/guest.h"

typedef struct Boot Boot;

Boot *boot_new(const Plan *plan);
void boot_free(Boot *boot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Boot, boot_free)

/* A running emulator, whose guest will soon ask for its job. */
Emulator *boot_start(Boot *boot, bool *from_cache, GError **error);

/* It has asked: this is the state to save, if one is wanted. */
bool boot_complete(Boot *boot, Emulator *emulator, GError **error);

#endif
