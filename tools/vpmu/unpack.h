/*
 * libarchive's readers, for g_autoptr()
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_UNPACK_H
#define TOOLS_VPMU_UNPACK_H

#include <archive.h>
#include <archive_entry.h>
#include <glib.h>

typedef struct archive Archive;
typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

#endif
