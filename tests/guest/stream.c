/*
 * The four loops of John McCalpin's STREAM, in OpenMP
 *
 * Usage: stream THREADS ELEMENTS-PER-THREAD PASSES
 *
 * The elements are integers, so that the result can be checked exactly, and so
 * that the host's time does not go into emulating floating point. It prints the
 * size of the kernel's slabs while all the threads exist.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"

#include <stdatomic.h>

#define SCALAR 3

static void run_pass(uint64_t *a, uint64_t *b, uint64_t *c, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        c[i] = a[i];
    }
    for (size_t i = 0; i < size; i++) {
        b[i] = SCALAR * c[i];
    }
    for (size_t i = 0; i < size; i++) {
        c[i] = a[i] + b[i];
    }
    for (size_t i = 0; i < size; i++) {
        a[i] = b[i] + SCALAR * c[i];
    }
}

static void run_thread(uint64_t *a, size_t size, unsigned passes)
{
    uint64_t growth = 1;

    for (size_t i = 0; i < size; i++) {
        a[i] = i + 1;
    }
#pragma omp barrier
    for (unsigned pass = 0; pass < passes; pass++) {
        run_pass(a, a + size, a + 2 * size, size);
        /* What a pass multiplies each element of a[] by. */
        growth *= SCALAR + SCALAR * (1 + SCALAR);
    }
    for (size_t i = 0; i < size; i++) {
        if (a[i] != (i + 1) * growth) {
            errx(1, "element %zu is wrong", i);
        }
    }
}

int main(int argc, char **argv)
{
    size_t threads, size, slab;
    atomic_size_t taken = 0;
    unsigned passes;
    uint64_t *arrays;

    if (argc != 4) {
        errx(2, "usage: stream THREADS ELEMENTS-PER-THREAD PASSES");
    }
    threads = parse_number(argv[1]);
    size = parse_number(argv[2]);
    passes = parse_number(argv[3]);
    arrays = map_anonymous(threads * 3 * size * sizeof(*arrays),
                           PROT_READ | PROT_WRITE);

#pragma omp parallel num_threads(threads)
    run_thread(arrays + 3 * size * taken++, size, passes);

    must(taken == threads);
    scan_line("/proc/meminfo", "Slab:", "%zu", &slab);
    printf("slab-bytes %zu\n", slab * 1024);
    return 0;
}
