/*
 * What operations cost a kernel, measured now or saved earlier
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <unistd.h>

#include "tools/agent/agent.h"
#include "tools/vpmu/costs.h"
#include "tools/vpmu/notices.h"
#include "tools/vpmu/report.h"

#define COSTS_VERSION   1
#define MAX_REPORT_SIZE (64 * MiB)
#define MAX_DEPTH       100
/* So that any sum of them fits, and JSON's doubles would hold it. */
#define MAX_COUNT (INT64_C(1) << 53)

/* NULL unless @parent is there and has such a member. */
static JsonObject *object_in(JsonObject *parent, const char *name)
{
    JsonNode *node = parent ? json_object_get_member(parent, name) : NULL;

    return node && JSON_NODE_HOLDS_OBJECT(node) ? json_node_get_object(node) :
                                                  NULL;
}

/* Likewise, or -1. */
static int64_t count_in(JsonObject *parent, const char *name)
{
    JsonNode *node = parent ? json_object_get_member(parent, name) : NULL;
    int64_t count = node && json_node_get_value_type(node) == G_TYPE_INT64 ?
                        json_node_get_int(node) :
                        -1;

    return count >= 0 && count < MAX_COUNT ? count : -1;
}

static bool all_members(JsonObject *object,
                        bool (*holds)(JsonObject *object, const char *name))
{
    g_autoptr(GList) names = object ? json_object_get_members(object) : NULL;

    for (GList *item = names; item; item = item->next) {
        if (!g_regex_match_simple("^[\\w$-]+\\z", item->data, G_REGEX_RAW, 0) ||
            !holds(object, item->data)) {
            return false;
        }
    }
    return object != NULL;
}

static bool is_count(JsonObject *parent, const char *name)
{
    return count_in(parent, name) >= 0;
}

static bool add_up_to(JsonObject *counts, int64_t total)
{
    g_autoptr(GList) names = json_object_get_members(counts);

    for (GList *item = names; item && total >= 0; item = item->next) {
        total -= count_in(counts, item->data);
    }
    return !names || !total;
}

static bool is_operation(JsonObject *parent, const char *name)
{
    JsonObject *operation = object_in(parent, name);
    JsonObject *functions = object_in(operation, "functions");

    return is_count(operation, "instructions") &&
           is_count(operation, "msr-writes") &&
           all_members(functions, is_count) &&
           add_up_to(functions, count_in(operation, "instructions"));
}

static bool is_complete(JsonObject *report)
{
    JsonObject *operations = object_in(report, "operations");

    return object_in(report, "machine") && object_in(report, "inputs") &&
           json_object_has_member(report, "command") &&
           all_members(operations, is_operation) &&
           json_object_get_size(operations);
}

/* json-glib recurses without a limit. */
static bool check_depth(const char *text, GError **error)
{
    bool quoted = false;
    int depth = 0;

    for (const char *p = text; *p && depth <= MAX_DEPTH; p++) {
        if (*p == '\\' && p[1]) {
            p++;
        } else if (*p == '"') {
            quoted = !quoted;
        } else if (!quoted) {
            depth += (*p == '{' || *p == '[') - (*p == '}' || *p == ']');
        }
    }
    return depth <= MAX_DEPTH || fail(error, "it is nested too deeply");
}

static JsonObject *parse(const char *text, GError **error)
{
    g_autoptr(JsonNode) node =
        check_depth(text, error) ? json_from_string(text, error) : NULL;

    if (node && JSON_NODE_HOLDS_OBJECT(node)) {
        return json_node_dup_object(node);
    }
    if (error && !*error) {
        fail(error, "it is not a JSON object");
    }
    return NULL;
}

static JsonObject *fail_run(const Plan *plan, const Outcome *outcome,
                            GError **error)
{
    g_autofree char *messages = trial_output(outcome, STDERR_FILENO);

    fputs(messages, stderr);
    print_notices(plan, outcome);
    fail(error, "the work to be measured ended with status %d on '%s'",
         outcome->status, plan->machine.kernel);
    return NULL;
}

JsonObject *costs_measure(const Subject *subject, const TrialOptions *options,
                          GError **error)
{
    char *ours[] = { "operation-costs", NULL };
    GStrv command = options->command ?: ours;
    MachineOptions machine = options->machine;
    g_autofree char *pmu =
        g_strconcat(machine.pmu ?: "skylake", ",hotspots=on", NULL);
    g_autoptr(JsonObject) report = NULL;
    g_auto(Plan) plan = { 0 };
    g_auto(Outcome) outcome = { 0 };
    g_autofree char *text = NULL;
    JsonObject *operations;

    machine.pmu = pmu;
    if (!trial_plan(&plan, subject, &machine,
                    options->command ? AGENT_MEASURE : AGENT_GUARD, command,
                    error) ||
        !trial_run(&plan, options->timeout, &outcome, error)) {
        return NULL;
    }
    if (outcome.status) {
        return fail_run(&plan, &outcome, error);
    }
    report = report_begin(&plan, command, error);
    if (!report) {
        return NULL;
    }
    report_finish(report, &plan, &outcome);
    json_object_remove_member(report, "cached-boot");
    json_object_set_int_member(report, "costs-version", COSTS_VERSION);
    text = trial_output(&outcome, STDOUT_FILENO);
    operations = parse(text, NULL);
    json_object_set_object_member(report, "operations", operations);
    if (!is_complete(report)) {
        fail(error, "the guest sent malformed costs");
        return NULL;
    }
    return g_steal_pointer(&report);
}

/* A plain run is one operation, boot included, with no functions. */
static void add_whole_run(JsonObject *report)
{
    JsonNode *node = json_object_get_member(report, "cpus");
    JsonArray *cpus =
        node && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
    int64_t instructions = 0, writes = 0;
    JsonObject *run;

    for (unsigned i = 0; cpus && i < json_array_get_length(cpus); i++) {
        JsonNode *item = json_array_get_element(cpus, i);
        JsonObject *cpu =
            JSON_NODE_HOLDS_OBJECT(item) ? json_node_get_object(item) : NULL;

        if (!is_count(object_in(cpu, "kernel"), "instructions") ||
            !is_count(cpu, "msr-writes") ||
            MAX(instructions, writes) > MAX_COUNT) {
            return;
        }
        instructions += count_in(object_in(cpu, "kernel"), "instructions");
        writes += count_in(cpu, "msr-writes");
    }
    if (instructions) {
        run = json_add_object(json_add_object(report, "operations"), "run");
        json_object_set_int_member(run, "instructions", instructions);
        json_object_set_int_member(run, "msr-writes", writes);
        json_add_object(run, "functions");
    }
}

static JsonObject *load(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = map_file(path, error);
    g_autoptr(JsonObject) report = NULL;
    g_autofree char *text = NULL;

    if (!bytes ||
        (g_bytes_get_size(bytes) > MAX_REPORT_SIZE &&
         !fail(error, "it is over %d MiB", (int)(MAX_REPORT_SIZE / MiB)))) {
        return NULL;
    }
    text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    report =
        parse(text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0),
              error);
    if (!report) {
        return NULL;
    }
    if (count_in(report, "version") > REPORT_VERSION ||
        count_in(report, "costs-version") > COSTS_VERSION) {
        fail(error, "it is from a later vpmu");
        return NULL;
    }
    if (!json_object_has_member(report, "costs-version")) {
        add_whole_run(report);
    }
    if (!is_count(report, "version") || !is_complete(report)) {
        fail(error, "it is not a whole report of vpmu's");
        return NULL;
    }
    return g_steal_pointer(&report);
}

JsonObject *costs_load(const char *path, GError **error)
{
    JsonObject *report = load(path, error);

    g_prefix_error(error, "cannot read '%s': ", path);
    return report;
}

bool costs_is_report(const char *path)
{
    FILE *file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    char start[256] = "";

    if (file) {
        start[fread(start, 1, sizeof(start) - 1, file)] = '\0';
        fclose(file);
    }
    return start[strspn(start, UTF8_BOM " \t\r\n")] == '{';
}

/* A report of an earlier release may lack a member. */
static bool same_member(JsonObject *a, JsonObject *b, const char *name)
{
    JsonNode *x = json_object_get_member(a, name);
    JsonNode *y = json_object_get_member(b, name);

    return !x || !y || json_node_equal(x, y);
}

bool costs_check_comparable(JsonObject *a, JsonObject *b, GError **error)
{
    g_autoptr(GList) names =
        json_object_get_members(object_in(a, "operations"));
    JsonObject *others = object_in(b, "operations");
    bool same = g_list_length(names) == json_object_get_size(others);

    for (GList *item = names; item; item = item->next) {
        same = same && json_object_has_member(others, item->data);
    }
    if (!same || !same_member(a, b, "command")) {
        return fail(error, "the two are not costs of the same command");
    }
    for (char **name =
             STRV("cpus", "memory", "mode", "quantum", "seed", "profile",
                  "counters", "width", "models", "properties");
         *name; name++) {
        if (!same_member(object_in(a, "machine"), object_in(b, "machine"),
                         *name)) {
            return fail(error, "the two machines differ in their %s", *name);
        }
    }
    if (!same_member(object_in(a, "inputs"), object_in(b, "inputs"),
                     "emulator")) {
        notice("the two come from different builds of vpmu, which may account "
               "for a change");
    }
    if (!same_member(object_in(a, "machine"), object_in(b, "machine"),
                     "kernel-arguments")) {
        notice("the two kernels had different arguments");
    }
    if (!same_member(object_in(a, "inputs"), object_in(b, "inputs"),
                     "initramfs")) {
        notice("the two guests had different roots, tools or modules");
    }
    return true;
}
