/*
 * A thread on each vCPU reads through one descriptor, and so they all fight for
 * the mutex of its position
 *
 *     lock-contend READS
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <sys/uio.h>

static char block[64 * PAGE];
static uint64_t reads;
static int file;

/* Hardly another program calls readv(), so tests can count these. */
static void contend(int cpu)
{
    struct iovec vector = { block, sizeof(block) };

    spin_barrier(true);
    for (uint64_t i = 0; i < reads; i++) {
        must(readv(file, &vector, 1) == sizeof(block));
        /* Or this thread would take the mutex again before any other. */
        spin(20000);
    }
}

int main(int argc, char **argv)
{
    must(argc == 2);
    reads = parse_number(argv[1]);
    memset(block, 1, sizeof(block));

    /* The kernel spares itself the lock while a file has one reference. */
    file = memfd_create("contended", 0);
    must(file >= 0 && dup(file) >= 0 && !ftruncate(file, INT64_C(1) << 40));
    on_cpus(cpu_count(), contend);
    return 0;
}
