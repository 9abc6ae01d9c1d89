/*
 * Running a guest for a kernel benchmark
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_BENCH_KERNEL_GUEST_RUN_H
#define TESTS_BENCH_KERNEL_GUEST_RUN_H

#include "tests/bench/measure.h"

/* Where guests run, and where data and plots are left. */
#define RESULTS_DIR BUILD_DIR "/bench-kernel"

typedef struct GuestRun {
    char *output;               /* stdout, and then stderr */
    double kernel_instructions; /* of all vCPUs, since power-on */
    double seconds;             /* of guest time, likewise */
} GuestRun;

void guest_run_free(GuestRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GuestRun, guest_run_free)

/*
 * Run a shell command, with the programs of tests/guest on its PATH and room
 * for millions of events. Any failure ends the benchmark.
 */
GuestRun *guest_run(const char *kernel, unsigned cpus, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Run a program of the host in RESULTS_DIR, and return its output. */
#define host_run(...) host_run_argv(ARGS(__VA_ARGS__))
char *host_run_argv(const char *const *argv);

/* The number that follows @label where that first begins a line of @text. */
double figure(const char *text, const char *label);

#endif
