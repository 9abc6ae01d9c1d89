/*
 * A directory of boot snapshots
 *
 * An entry is one sparse file, named by its key.  It gets that name only when
 * complete, and never changes afterwards, so concurrent runs need no lock and
 * an interrupted one leaves nothing behind.  Its header holds a checksum.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_CACHE_H
#define TOOLS_VPMU_CACHE_H

#include "tools/vpmu/util.h"

/* An entry's contents start here. */
#define CACHE_HEADER_SIZE 4096

/* A key for these @words, the identity of these @files, and this @data. */
char *cache_key(GStrv words, const char *const *files, GBytes *data);

/* Open an entry and mark it as used.  Check it before trusting it. */
int cache_open(const char *directory, const char *key, GError **error);
bool cache_check(int fd, const char *key, GError **error);

/* A nameless file to fill, and then to publish or abandon. */
int cache_create(const char *directory, GError **error);
bool cache_publish(const char *directory, const char *key, int fd,
                   GError **error);
/* Gives the space back even while another process has the file open. */
void cache_abandon(int fd);

/* Remove the least recently used, but never the last, down to @limit bytes. */
void cache_trim(const char *directory, uint64_t limit);

#endif
