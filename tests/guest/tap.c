/*
 * Test cases in a guest, reported in the Test Anything Protocol
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/tap.h"

#include <stdarg.h>
#include <stdio.h>
#include <x86intrin.h>

#define MAX_COMPLAINTS 10

static unsigned cases, failed_cases, complaints;

static void finish_line(const char *format, va_list arguments)
{
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

void tap_fail(const char *file, int line, const char *condition,
              const char *format, ...)
{
    va_list arguments;

    if (complaints++ < MAX_COMPLAINTS) {
        /* In lockstep, the TSC is the guest's time in nanoseconds. */
        printf("# at %.6f s, %s:%d: %s: ", (double)__rdtsc() / 1e9, file, line,
               condition);
        va_start(arguments, format);
        finish_line(format, arguments);
        va_end(arguments);
    }
}

void tap_case(const char *format, ...)
{
    va_list arguments;

    printf("%sok %u - ", complaints ? "not " : "", ++cases);
    va_start(arguments, format);
    finish_line(format, arguments);
    va_end(arguments);
    failed_cases += complaints != 0;
    complaints = 0;
}

int tap_end(void)
{
    printf("1..%u\n", cases);
    return failed_cases != 0;
}
