/*
 * Test cases in a guest, reported in the Test Anything Protocol
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_TAP_H
#define TESTS_GUEST_TAP_H

/* Fail the current case unless @condition holds, and go on. */
#define expect(condition, ...) \
    ((condition) ? (void)0 :   \
                   tap_fail(__FILE_NAME__, __LINE__, #condition, __VA_ARGS__))

void tap_fail(const char *file, int line, const char *condition,
              const char *format, ...) __attribute__((format(printf, 4, 5)));

/* End a case: it passes unless something has failed since the last one. */
void tap_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Print the plan, and return the exit status. */
int tap_end(void);

#endif
