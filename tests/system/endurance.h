/*
 * A "perf record" of tests/guest/endure that shows whether anything was lost
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_ENDURANCE_H
#define TESTS_SYSTEM_ENDURANCE_H

#include "tests/system/harness.h"

#define PERIOD 1000003

/* Each sample reads the counter, so a lost one would show as a longer step. */
#define RECORD(arguments)                                             \
    "perf record -q --per-thread -e instructions:uS -c " G_STRINGIFY( \
        PERIOD) " /endure " arguments                                 \
                " && perf script -F period | uniq -c && "             \
                "md5sum perf.data && cat /proc/uptime /proc/interrupts"

static inline void assert_nothing_lost(const char *console)
{
    g_autoptr(GRegex) regex = g_regex_new(
        "(\\d+) instructions in equal rounds\n *(\\d+) +(\\d+) *\n\\w+  perf",
        0, 0, NULL);
    g_auto(GStrv) parts = g_regex_split(regex, console, 0);

    cr_assert_eq(g_strv_length(parts), 5, "%s", console);
    cr_assert_str_eq(parts[3], G_STRINGIFY(PERIOD));
    cr_assert_geq(g_ascii_strtoll(parts[2], NULL, 10),
                  g_ascii_strtoll(parts[1], NULL, 10) / PERIOD, "%s", console);
}

#endif
