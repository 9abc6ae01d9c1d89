/*
 * "vpmu compare": what a change to the kernel costs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <math.h>
#include <stdio.h>

#include "tools/vpmu/change.h"
#include "tools/vpmu/commands.h"
#include "tools/vpmu/costs.h"
#include "tools/vpmu/pool.h"
#include "tools/vpmu/report.h"

#define STATUS_REGRESSED  3
#define DEFAULT_FUNCTIONS 8

typedef struct Side {
    Subject subject; /* if it is to be measured */
    JsonObject *costs;
} Side;

typedef struct Comparison {
    TrialOptions common;
    char *limit_text, *format, *functions_text, *save;

    double limit;
    uint64_t functions;
    Side sides[2];
    unsigned count;
} Comparison;

static void comparison_clear(Comparison *c)
{
    trial_options_clear(&c->common);
    g_free(c->limit_text);
    g_free(c->format);
    g_free(c->functions_text);
    g_free(c->save);
    for (size_t i = 0; i < G_N_ELEMENTS(c->sides); i++) {
        subject_clear(&c->sides[i].subject);
        g_clear_pointer(&c->sides[i].costs, json_object_unref);
    }
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

static bool parse_options(Comparison *c, char **argv, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        { "limit", 0, 0, text, &c->limit_text,
          "Exit with 3 if a cost grows by more than this", "PERCENT" },
        { "format", 0, 0, text, &c->format, "How to show the change (table)",
          "table|markdown|json" },
        { "functions", 0, 0, text, &c->functions_text,
          "Functions to show for each operation (" G_STRINGIFY(
              DEFAULT_FUNCTIONS) ")",
          "N" },
        { "save", 0, 0, text, &c->save,
          "Save the costs of B, or of A if it is alone", "FILE" },
        { NULL },
    };
    g_autoptr(GOptionContext) context =
        g_option_context_new("A [B] [-- COMMAND [ARGUMENT...]]");

    g_option_context_set_summary(
        context,
        "Show how the kernel's instructions and MSR writes change from "
        "A to B, for perf's\nbasic operations or for COMMAND. Each is a "
        "kernel or a saved report.");
    g_option_context_add_main_entries(context, entries, NULL);
    return trial_options_parse(&c->common, context, argv, error);
}

static bool parse_limit(Comparison *c, GError **error)
{
    c->limit = INFINITY;
    if (!c->limit_text) {
        return true;
    }
    c->limit = g_ascii_strtod(c->limit_text, NULL);
    return g_regex_match_simple("^ *(\\d+\\.?\\d*|\\.\\d+) *%? *$",
                                c->limit_text, G_REGEX_RAW, 0) ||
           fail(error, "--limit must be a percentage such as 0.5%%, not '%s'",
                c->limit_text);
}

static bool settle_options(Comparison *c, GError **error)
{
    static const char *const formats[] = { "table", "markdown", "json", NULL };

    c->count = g_strv_length(c->common.words);
    c->functions = DEFAULT_FUNCTIONS;
    if (c->common.machine.kernel ||
        (c->count != 2 && !(c->count == 1 && c->save && !c->limit_text))) {
        return fail(error, "give two kernels or reports, A and B, with no "
                           "--kernel; or one, to --save");
    }
    if (c->format && !g_strv_contains(formats, c->format)) {
        return fail(error, "--format must be table, markdown or json, not '%s'",
                    c->format);
    }
    return parse_limit(c, error) &&
           parse_number("--functions", c->functions_text, 0, INT32_MAX,
                        &c->functions, error);
}

static JsonObject *measure(unsigned index, void *opaque, GError **error)
{
    Comparison *c = opaque;
    Side *side = &c->sides[index];

    return side->costs ?: costs_measure(&side->subject, &c->common, error);
}

static bool take_costs(unsigned index, JsonObject *costs, void *opaque)
{
    Side *side = &((Comparison *)opaque)->sides[index];

    side->costs = side->costs ?: json_object_ref(costs);
    return true;
}

static bool get_costs(Comparison *c, GError **error)
{
    static const PoolOps ops = { measure, take_costs };

    for (unsigned i = 0; i < c->count; i++) {
        const char *name = c->common.words[i];
        Side *side = &c->sides[i];

        if (costs_is_report(name)) {
            side->costs = costs_load(name, error);
        }
        if (*error || (!side->costs && !subject_init(&side->subject, name,
                                                     &c->common, error))) {
            return false;
        }
    }
    return pool_run(&ops, c, c->count, c->count, error);
}

static int print_change(const Comparison *c)
{
    g_autoptr(JsonObject) change =
        change_between(c->sides[0].costs, c->sides[1].costs, c->limit);
    bool json = !g_strcmp0(c->format, "json");
    g_autofree char *text =
        json ? json_object_to_string(change, true) :
               change_to_text(change, c->functions,
                              !g_strcmp0(c->format, "markdown"));

    printf("%s%s", text, json ? "\n" : "");
    fflush(stdout);
    if (json_object_get_boolean_member(change, "regressed")) {
        notice("a cost has grown by more than %g%%", c->limit);
        return STATUS_REGRESSED;
    }
    return 0;
}

int compare_main(char **argv, GError **error)
{
    g_auto(Comparison) c = { 0 };
    g_autoptr(ReportFile) file = NULL;

    if (!parse_options(&c, argv, error) || !settle_options(&c, error)) {
        return STATUS_ERROR;
    }
    file = c.save ? report_file_new(c.save, error) : NULL;
    if ((c.save && !file) || !get_costs(&c, error) ||
        (file && !report_file_write(file, c.sides[c.count - 1].costs, error))) {
        return STATUS_ERROR;
    }
    if (c.count == 1) {
        return 0;
    }
    return costs_check_comparable(c.sides[0].costs, c.sides[1].costs, error) ?
               print_change(&c) :
               STATUS_ERROR;
}
