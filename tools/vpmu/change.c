/*
 * The change from one kernel's costs to another's
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tools/vpmu/change.h"

#define CHANGE_VERSION 1
#define MAX_COLUMNS    7

static int64_t number(JsonObject *object, const char *name)
{
    return json_object_get_int_member_with_default(object, name, 0);
}

static JsonObject *new_row(const char *name, JsonObject *a, JsonObject *b)
{
    JsonObject *row = json_object_new();

    json_object_set_string_member(row, "name", name);
    json_object_set_int_member(row, "a", number(a, name));
    json_object_set_int_member(row, "b", number(b, name));
    json_object_set_int_member(row, "change",
                               number(b, name) - number(a, name));
    return row;
}

static int largest_first(const void *a, const void *b)
{
    int64_t x = llabs(number((JsonObject *)a, "change"));
    int64_t y = llabs(number((JsonObject *)b, "change"));

    return x != y ?
               (x < y) - (x > y) :
               strcmp(json_object_get_string_member((JsonObject *)a, "name"),
                      json_object_get_string_member((JsonObject *)b, "name"));
}

static void add_functions(JsonArray *array, JsonObject *a, JsonObject *b)
{
    g_autoptr(GList) ours = json_object_get_members(a);
    g_autoptr(GList) theirs = json_object_get_members(b);
    g_autoptr(GList) rows = NULL;

    for (GList *item = ours; item; item = item->next) {
        if (number(a, item->data) != number(b, item->data)) {
            rows = g_list_prepend(rows, new_row(item->data, a, b));
        }
    }
    for (GList *item = theirs; item; item = item->next) {
        if (!json_object_has_member(a, item->data)) {
            rows = g_list_prepend(rows, new_row(item->data, a, b));
        }
    }
    rows = g_list_sort(rows, largest_first);
    for (GList *item = rows; item; item = item->next) {
        json_array_add_object_element(array, item->data);
    }
}

static bool add_measure(JsonObject *operation, const char *name, JsonObject *a,
                        JsonObject *b, double limit)
{
    JsonObject *row = new_row(name, a, b);
    bool regressed = isfinite(limit) && 100.0 * (double)number(row, "change") >
                                            limit * (double)number(row, "a");

    json_object_remove_member(row, "name");
    json_object_set_boolean_member(row, "regressed", regressed);
    json_object_set_object_member(operation, name, row);
    return regressed;
}

JsonObject *change_between(JsonObject *a, JsonObject *b, double limit)
{
    JsonObject *before = json_object_get_object_member(a, "operations");
    JsonObject *after = json_object_get_object_member(b, "operations");
    g_autoptr(GList) names = json_object_get_members(before);
    JsonObject *change = json_object_new();
    JsonArray *operations;
    bool regressed = false;

    json_object_set_int_member(change, "version", CHANGE_VERSION);
    operations = json_add_array(change, "operations");
    for (GList *item = names; item; item = item->next) {
        JsonObject *x = json_object_get_object_member(before, item->data);
        JsonObject *y = json_object_get_object_member(after, item->data);
        JsonObject *operation = json_object_new();

        json_object_set_string_member(operation, "name", item->data);
        regressed |= add_measure(operation, "instructions", x, y, limit);
        regressed |= add_measure(operation, "msr-writes", x, y, limit);
        add_functions(json_add_array(operation, "functions"),
                      json_object_get_object_member(x, "functions"),
                      json_object_get_object_member(y, "functions"));
        json_array_add_object_element(operations, operation);
    }
    json_object_set_boolean_member(change, "regressed", regressed);
    return change;
}

/* Row by row, the headings first.  All columns but the first are numbers. */
typedef struct Table {
    GPtrArray *cells;
    unsigned columns;
} Table;

#define ADD_CELL(table, ...) \
    g_ptr_array_add((table)->cells, g_strdup_printf(__VA_ARGS__))

static Table table_new(const char *first, const char *const *others)
{
    Table table = { g_ptr_array_new_with_free_func(g_free), 1 };

    ADD_CELL(&table, "%s", first);
    for (; *others; others++, table.columns++) {
        ADD_CELL(&table, "%s", *others);
    }
    return table;
}

static void table_end(Table *table, GString *text, bool markdown)
{
    g_autoptr(GPtrArray) cells = table->cells;
    int widths[MAX_COLUMNS] = { 0 };

    for (unsigned i = 0; i < cells->len; i++) {
        int *width = &widths[i % table->columns];

        *width = MAX(*width, (int)strlen(cells->pdata[i]));
    }
    for (unsigned i = 0; i < cells->len; i++) {
        unsigned column = i % table->columns;

        g_string_append_printf(text, "%s%*s%s",
                               markdown ? "| " :
                               column   ? "  " :
                                          "",
                               column ? widths[column] : -widths[column],
                               (char *)cells->pdata[i], markdown ? " " : "");
        if (column + 1 == table->columns) {
            g_string_append(text, markdown ? "|\n" : "\n");
        }
        if (markdown && i + 1 == table->columns) {
            for (unsigned j = 0; j < table->columns; j++) {
                g_string_append(text, j ? "--:|" : "|---|");
            }
            g_string_append_c(text, '\n');
        }
    }
}

static void add_numbers(Table *table, JsonObject *row, bool percent)
{
    int64_t a = number(row, "a"), change = number(row, "change");
    const char *mark =
        json_object_get_boolean_member_with_default(row, "regressed", false) ?
            " !" :
            "";

    ADD_CELL(table, "%" PRId64, a);
    ADD_CELL(table, "%" PRId64, number(row, "b"));
    if (!change) {
        ADD_CELL(table, "0");
    } else if (percent && a) {
        ADD_CELL(table, "%+" PRId64 " (%+.2f%%)%s", change,
                 100.0 * (double)change / (double)a, mark);
    } else {
        ADD_CELL(table, "%+" PRId64 "%s", change, mark);
    }
}

static void append_functions(GString *text, JsonObject *operation,
                             unsigned most, bool markdown)
{
    static const char *const headings[] = { "A", "B", "change", NULL };
    JsonArray *rows = json_object_get_array_member(operation, "functions");
    unsigned count = json_array_get_length(rows);
    const char *quote = markdown ? "`" : "";
    int64_t rest[2] = { 0 };
    Table table;

    if (!count || !most) {
        return;
    }
    table =
        table_new(json_object_get_string_member(operation, "name"), headings);
    for (unsigned i = 0; i < count; i++) {
        JsonObject *row = json_array_get_object_element(rows, i);

        if (i < most) {
            ADD_CELL(&table, "%s%s%s%s", markdown ? "" : "  ", quote,
                     json_object_get_string_member(row, "name"), quote);
            add_numbers(&table, row, false);
        } else {
            rest[0] += number(row, "a");
            rest[1] += number(row, "b");
        }
    }
    if (count > most) {
        ADD_CELL(&table, "  %u more", count - most);
        ADD_CELL(&table, "%" PRId64, rest[0]);
        ADD_CELL(&table, "%" PRId64, rest[1]);
        ADD_CELL(&table, "%+" PRId64, rest[1] - rest[0]);
    }
    g_string_append_c(text, '\n');
    table_end(&table, text, markdown);
}

char *change_to_text(JsonObject *change, unsigned functions, bool markdown)
{
    static const char *const headings[] = {
        "instructions A", "B", "change", "MSR writes A", "B", "change", NULL
    };
    JsonArray *operations = json_object_get_array_member(change, "operations");
    Table table = table_new("operation", headings);
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < json_array_get_length(operations); i++) {
        JsonObject *operation = json_array_get_object_element(operations, i);

        ADD_CELL(&table, "%s",
                 json_object_get_string_member(operation, "name"));
        add_numbers(&table,
                    json_object_get_object_member(operation, "instructions"),
                    true);
        add_numbers(&table,
                    json_object_get_object_member(operation, "msr-writes"),
                    true);
    }
    table_end(&table, text, markdown);
    for (unsigned i = 0; i < json_array_get_length(operations); i++) {
        append_functions(text, json_array_get_object_element(operations, i),
                         functions, markdown);
    }
    return g_string_free(text, false);
}
