/*
 * vpmu events: what a PMU counts, from the table that the device uses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <inttypes.h>
#include <stdio.h>

#include "tools/vpmu/commands.h"
#include "tools/vpmu/machine.h"

static char *sum_to_string(PMUQuantities sum)
{
    const char *names[VPMU_QUANTITY_COUNT];
    GString *text = g_string_new(NULL);

#define NAME(id, name) names[id] = #name;
    VPMU_QUANTITIES(NAME)
#undef NAME
    while (sum) {
        g_string_append_printf(text, "%s%s", text->len ? " + " : "",
                               names[pmu_quantities_pop(&sum)]);
    }
    return g_strdelimit(g_string_free(text, false), "_", '-');
}

static void print_event(const PMUEvent *event)
{
    static const char *const kinds[] = {
        [VPMU_EVENT_EXACT] = "exact",
        [VPMU_EVENT_MODELLED] = "modelled",
        [VPMU_EVENT_ZERO] = "zero",
    };
    g_autofree char *sum = sum_to_string(event->sum);

    printf("r%-9.4" PRIx64 " %-8s  %-40s %s\n", event->code, kinds[event->kind],
           event->name, event->sum ? sum : "0");
}

int events_main(char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_autofree char *pmu = NULL;
    const GOptionEntry entries[] = {
        { "pmu", 0, 0, G_OPTION_ARG_FILENAME, &pmu, PMU_HELP, "PMU" },
        { NULL },
    };
    g_auto(Machine) machine = { 0 };

    g_option_context_set_summary(
        context,
        "List the events that the PMU counts: each one's code, its kind\n"
        "(exact, modelled, or zero by construction), its name, and the\n"
        "quantities that it adds up.  Any other event is absent.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse_strv(context, &arguments, error) ||
        (arguments[1] &&
         !fail(error, "unexpected argument '%s'", arguments[1])) ||
        !machine_parse_pmu(&machine, pmu, error)) {
        return STATUS_ERROR;
    }
    for (size_t i = 0; i < machine.profile->event_count; i++) {
        print_event(&machine.profile->events[i]);
    }
    if (fflush(stdout)) {
        fail_errno(error, "cannot write the list");
        return STATUS_ERROR;
    }
    return 0;
}
