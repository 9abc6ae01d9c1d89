/*
 * Timing commands side by side
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_BENCH_MEASURE_H
#define TESTS_BENCH_MEASURE_H

#include <glib.h>
#include <stdbool.h>

typedef const char *const Args[];
#define ARGS(...) ((Args){ __VA_ARGS__, NULL })

typedef struct Measurement {
    GStrv command;
    const char *expected;    /* what its output must contain */
    const char *start, *end; /* if set, the time runs between these outputs */

    bool failed;
    double seconds; /* of the fastest run */
    long megabytes; /* resident at most, in it or a child */
    char *output;   /* stdout and stderr, without carriage returns */
} Measurement;

/* Takes @command.  Nothing runs until measure_all(). */
Measurement *measurement_new(GStrv command, const char *expected);

/*
 * Run the new measurements in turn, @rounds times, so that a change in the
 * host's load meets them all.  One that takes over a minute is not repeated.
 */
void measure_all(unsigned rounds);

/* The sum of the numbers that a JSONPath picks from a report of vpmu run. */
double report_sum(const char *file, const char *path);

#endif
