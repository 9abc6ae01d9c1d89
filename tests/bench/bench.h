/*
 * What the benchmarks of the emulator share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include "tests/bench/measure.h"
#include "tests/system/bare.h"

#define ROUNDS 3

#define VPMU BUILD_DIR "/vpmu"

/* Where the benchmarks run; it holds what tests/bench/make-inputs makes. */
#define BENCH_DIR BUILD_DIR "/bench"

/* Prefixes for under(), in which $0 is vpmu. */
#define EXACT_EVENTS "perf stat -e instructions,cycles,branches"
#define CACHEGRIND                                                          \
    "valgrind --tool=cachegrind --trace-children=yes --log-file=/dev/null " \
    "--cachegrind-out-file=/dev/null"

typedef enum Emulator {
    LOCKSTEP,
    STOCK_TCG,
    STOCK_ICOUNT,
    INSN_PLUGIN, /* with icount */
    CACHE_PLUGIN,
} Emulator;

/* A script of tests/bench/workloads. */
typedef struct Workload {
    const char *name;
    const char *size;
    Measurement *native;
    char *digest; /* its output, which every runner has to print too */
} Workload;

/* This runs it natively, and any measurements that are pending. */
Workload workload_new(const char *name, const char *size);

GStrv emulator_command(Emulator emulator, const BareSpec *spec);

Measurement *on_host(const char *const *command, const char *expected);

/* From a disk, in a guest whose boot is not timed. */
Measurement *in_qemu(const Workload *w, Emulator emulator);

/* @prefix is a command line that takes the workload's as its arguments. */
Measurement *under(const Workload *w, const char *prefix);

/* If @m has failed, this ends the program. */
double seconds(const Measurement *m);

void bench_boot(void);
void bench_wide(void);

#endif
