/*
 * SHA-256 in hexadecimal
 *
 * From Nettle, which unlike GLib uses the processor's SHA instructions.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_DIGEST_H
#define TOOLS_VPMU_DIGEST_H

#include <nettle/sha2.h>

typedef struct sha256_ctx Digest;

Digest *digest_new(void);
/* Of all that sha256_update() has added so far. */
char *digest_to_string(const Digest *digest);

char *digest_of(const void *data, size_t size);

#endif
