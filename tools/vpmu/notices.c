/*
 * What the user is told on stderr when a run is over
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>

#include "tools/vpmu/notices.h"
#include "tools/vpmu/qemu-args.h"

/* Enough for a panic with its registers and two call traces. */
#define CONSOLE_LINES 100

/* Python writes these beside whatever it imports, and nobody misses them. */
static bool is_python_cache(const char *path)
{
    return g_str_has_suffix(path, "/__pycache__") ||
           strstr(path, "/__pycache__/");
}

static void tell_discarded(GStrv paths)
{
    const char *first = NULL;
    unsigned count = 0;
    g_autofree char *directory = NULL;
    g_autofree char *quoted = NULL;
    g_autofree char *others = NULL;

    for (char **path = paths; *path; path++) {
        if (!is_python_cache(*path) && !count++) {
            first = *path;
        }
    }
    if (!count) {
        return;
    }
    /* Sorting puts a new directory before its contents. */
    directory = g_path_get_dirname(first);
    quoted = shell_join(STRV(directory));
    others = count > 1 ? g_strdup_printf(" and %u more", count - 1) : NULL;
    notice("discarded changes to %s%s; to keep them, add --rwdir %s", first,
           others ? others : "", quoted);
}

static void tell_absent_events(JsonObject *pmu)
{
    JsonArray *events = json_object_get_array_member(pmu, "absent-events");
    g_autoptr(GString) names = g_string_new(NULL);

    for (unsigned i = 0; i < json_array_get_length(events); i++) {
        JsonObject *event = json_array_get_object_element(events, i);

        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               json_object_get_string_member(event, "name"));
    }
    if (names->len) {
        notice("this PMU does not count these events, so they read 0: %s",
               names->str);
    }
}

static void tell_ending(const Plan *plan, const Outcome *outcome)
{
    static const char *const deaths[] = {
        [ENDING_PANIC] = "panicked",
        [ENDING_REBOOT] = "rebooted",
        [ENDING_POWER_OFF] = "powered off",
        [ENDING_STUCK] = "halted with nothing left to wake it",
    };
    const GString *console = outcome->console;
    const char *when =
        outcome->booted ? "before the command finished" : "while booting";
    size_t start = console->len;

    if (outcome->cut_short) {
        notice("ended background processes that were still busy %d seconds "
               "after the command",
               JOB_GRACE_SECONDS);
    }
    if (outcome->ending == ENDING_EXIT) {
        return;
    }
    if (outcome->awaited_stdin) {
        notice("timed out while the command waited for standard input; "
               "use </dev/null if it needs none, or --tty");
        return;
    }
    if (outcome->ending == ENDING_TIMEOUT) {
        notice("timed out %s", when);
        return;
    }
    if (outcome->ending == ENDING_DEADLOCK) {
        notice("the command is asleep with nothing left to wake it");
        return;
    }
    if (console->len && !plan->verbose) {
        for (int lines = 0; start > 0; start--) {
            if (console->str[start - 1] == '\n' && ++lines > CONSOLE_LINES) {
                break;
            }
        }
        notice("the guest's console ends with:");
        fprintf(stderr, "%s%s", console->str + start,
                g_str_has_suffix(console->str, "\n") ? "" : "\n");
    }
    notice("the guest %s %s", deaths[outcome->ending], when);
}

void print_notices(const Plan *plan, const Outcome *outcome)
{
    if (plan->machine.kvm) {
        notice(VPMU_BORROWED_NOTE);
    }
    tell_absent_events(outcome->pmu);
    tell_discarded(outcome->discarded);
    if (plan->terminal) {
        notice("a terminal session is not repeatable");
    }
    tell_ending(plan, outcome);
}
