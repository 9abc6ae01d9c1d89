/*
 * SHA-256 in hexadecimal
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <glib.h>
#include <nettle/base16.h>

#include "tools/vpmu/digest.h"

Digest *digest_new(void)
{
    Digest *digest = g_new(Digest, 1);

    sha256_init(digest);
    return digest;
}

char *digest_to_string(const Digest *digest)
{
    Digest copy = *digest;
    uint8_t bytes[SHA256_DIGEST_SIZE];
    char *text = g_malloc0(BASE16_ENCODE_LENGTH(sizeof(bytes)) + 1);

    sha256_digest(&copy, sizeof(bytes), bytes);
    base16_encode_update(text, sizeof(bytes), bytes);
    return text;
}

char *digest_of(const void *data, size_t size)
{
    Digest digest;

    sha256_init(&digest);
    sha256_update(&digest, size, data);
    return digest_to_string(&digest);
}
