/*
 * What every target of libFuzzer needs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <glib.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What is left of an input.  Past its end, it reads as zeros. */
typedef struct Bytes {
    const uint8_t *data;
    size_t size;
} Bytes;

static inline void take_bytes(Bytes *in, void *to, size_t size)
{
    size_t taken = MIN(size, in->size);

    memcpy(memset(to, 0, size), in->data, taken);
    in->data += taken;
    in->size -= taken;
}

/* A number of @size bytes. */
static inline uint64_t take(Bytes *in, size_t size)
{
    uint64_t value = 0;

    take_bytes(in, &value, size);
    return value;
}

#define PICK(in, array) ((array)[take(in, 1) % G_N_ELEMENTS(array)])

#endif
