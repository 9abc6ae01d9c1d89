/*
 * A kernel's configuration
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_KCONFIG_H
#define TOOLS_VPMU_KCONFIG_H

#include "tools/vpmu/util.h"

/* From an option's name, without CONFIG_, to its value; "n" if it is unset. */
typedef GHashTable Kconfig;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kconfig, g_hash_table_unref)

Kconfig *kconfig_new(void);
/* Add a .config, or a fragment of one.  A later line overrides an earlier. */
bool kconfig_load(Kconfig *config, const char *path, GError **error);
/* The one that IKCONFIG puts into a vmlinux, compressed or not; or NULL. */
Kconfig *kconfig_extract(const char *image, size_t size, bool compressed);

const char *kconfig_get(Kconfig *config, const char *name);
bool kconfig_has(Kconfig *config, const char *name);
/* In the order of the names. */
char *kconfig_to_string(Kconfig *config);

#endif
