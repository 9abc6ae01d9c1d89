/*
 * What count-cases.S provides
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_COUNT_CASES_H
#define TESTS_GUEST_COUNT_CASES_H

#include "tests/guest/guest.h"

typedef struct Arena {
    char *untouched;
    char *protected; /* the last page of those, with no access */
    char *code;
    char *mmio;
} Arena;

typedef struct Case {
    const char *name;
    void (*code)(const Arena *arena);
    uint64_t counts[EXACT_QUANTITIES];
} Case;

extern const Case cases_begin[] asm("__start_count_cases");
extern const Case cases_end[] asm("__stop_count_cases");

void count_nothing(const Arena *arena);

/* Signal handlers, and the way back from them. */
void count_restore(void);
void count_ignore(void);
void count_skip(void);
void count_unprotect(void);

#endif
