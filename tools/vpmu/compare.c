/*
 * Where two runs differ
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <inttypes.h>
#include <unistd.h>

#include "tools/vpmu/compare.h"

#define MAX_INPUTS_NAMED 10

#define SAY(lines, ...) g_ptr_array_add(lines, g_strdup_printf(__VA_ARGS__))

static void compare_records(GPtrArray *lines, const char *name, const Record *a,
                            const Record *b)
{
    size_t common = MIN(a->start->len, b->start->len);
    g_autofree char *digest_a = digest_to_string(a->digest);
    g_autofree char *digest_b = digest_to_string(b->digest);
    size_t offset = 0, line = 1;

    if (g_str_equal(digest_a, digest_b)) {
        return;
    }
    while (offset < common &&
           a->start->data[offset] == b->start->data[offset]) {
        line += a->start->data[offset++] == '\n';
    }
    if (offset == RECORD_MAX_START) {
        SAY(lines, "%s differs after byte %zu", name, offset);
    } else {
        SAY(lines, "%s differs at byte %zu, line %zu", name, offset + 1, line);
    }
}

/* Describe the first member that differs, at any depth; or return NULL. */
static char *find_difference(JsonObject *a, JsonObject *b)
{
    g_autoptr(GList) names = json_object_get_members(a);

    for (GList *item = names; item; item = item->next) {
        const char *name = item->data;
        JsonNode *x = json_object_get_member(a, name);
        JsonNode *y = json_object_get_member(b, name);
        g_autofree char *first = NULL;
        g_autofree char *second = NULL;

        if (y && JSON_NODE_HOLDS_OBJECT(x) && JSON_NODE_HOLDS_OBJECT(y)) {
            first = find_difference(json_node_get_object(x),
                                    json_node_get_object(y));
            if (first) {
                return g_strconcat(name, " ", first, NULL);
            }
            continue;
        }
        first = json_to_string(x, false);
        second = y ? json_to_string(y, false) : g_strdup("none");
        if (!g_str_equal(first, second)) {
            return g_strdup_printf("%s %s, then %s", name, first, second);
        }
    }
    return NULL;
}

static void compare_pmus(GPtrArray *lines, JsonObject *a, JsonObject *b)
{
    JsonArray *cpus_a = json_object_get_array_member(a, "cpus");
    JsonArray *cpus_b = json_object_get_array_member(b, "cpus");
    int64_t time_a = json_object_get_int_member(a, "guest-time");
    int64_t time_b = json_object_get_int_member(b, "guest-time");

    /* One vCPU that strays takes the others with it: name just the first. */
    for (unsigned i = 0; i < json_array_get_length(cpus_a); i++) {
        g_autofree char *difference =
            find_difference(json_array_get_object_element(cpus_a, i),
                            json_array_get_object_element(cpus_b, i));

        if (difference) {
            SAY(lines, "the tally of vCPU %u differs: %s", i, difference);
            break;
        }
    }
    if (time_a != time_b) {
        SAY(lines, "guest time differs: %" PRId64 " ns, then %" PRId64 " ns",
            time_a, time_b);
    }
}

static const char *input_path(const char *input)
{
    return strchr(input, ' ') + 1;
}

static void compare_inputs(GPtrArray *lines, GStrv a, GStrv b)
{
    unsigned count = 0;

    while (*a || *b) {
        int order = !*a ? 1 : !*b ? -1 : strcmp(input_path(*a), input_path(*b));
        const char *what = order < 0           ? "was seen in run 1 alone" :
                           order > 0           ? "was seen in run 2 alone" :
                           g_str_equal(*a, *b) ? NULL :
                                                 "changed between the runs";

        if (what && ++count <= MAX_INPUTS_NAMED) {
            SAY(lines, "input %s %s", input_path(order > 0 ? *b : *a), what);
        }
        a += order <= 0;
        b += order >= 0;
    }
    if (count > MAX_INPUTS_NAMED) {
        SAY(lines, "%u more inputs differ", count - MAX_INPUTS_NAMED);
    }
}

GStrv compare_outcomes(const Outcome *a, const Outcome *b)
{
    GPtrArray *lines = g_ptr_array_new();

    if (a->ending != b->ending || a->status != b->status) {
        SAY(lines, "the status differs: %d (%s), then %d (%s)", a->status,
            ending_name(a->ending), b->status, ending_name(b->ending));
    }
    compare_records(lines, "stdout", &a->records[STDOUT_FILENO],
                    &b->records[STDOUT_FILENO]);
    compare_records(lines, "stderr", &a->records[STDERR_FILENO],
                    &b->records[STDERR_FILENO]);
    compare_pmus(lines, a->pmu, b->pmu);
    if (lines->len) {
        compare_inputs(lines, a->inputs, b->inputs);
    }
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, false);
}
