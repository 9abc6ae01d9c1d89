/*
 * "vpmu stat": the tallies of a running domain, read from the host
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <libvirt/libvirt-qemu.h>
#include <stdio.h>

#include "tools/vpmu/json.h"
#include "tools/vpmu/libvirt/connection.h"
#include "tools/vpmu/libvirt/module.h"

#define STAT_VERSION 1

#define DEFAULT_COLUMNS "instructions:u,instructions:k,cycles,branches,pmis"
#define COLUMN_WIDTH    15

#define MIN_INTERVAL 0.01
#define MAX_INTERVAL 1e6

typedef struct Stat {
    char *uri, *columns_text;
    GStrv domain_name, columns;
    double interval;
    int count;
    gboolean json;

    virDomain *domain;
    int restarted;        /* atomic: the event loop sets it */
    GHashTable *previous; /* from a vCPU's number to its row of the table */
    int64_t previous_time;
} Stat;

static void stat_clear(Stat *s)
{
    g_free(s->uri);
    g_free(s->columns_text);
    g_strfreev(s->domain_name);
    g_strfreev(s->columns);
    g_clear_pointer(&s->domain, virDomainFree);
    g_clear_pointer(&s->previous, g_hash_table_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stat, stat_clear)

static bool parse_options(Stat *s, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        { "connect", 'c', 0, G_OPTION_ARG_FILENAME, &s->uri,
          "The libvirt to ask (its default)", "URI" },
        { "columns", 'e', 0, G_OPTION_ARG_FILENAME, &s->columns_text,
          "Quantities, each with :u or :k for one ring; pmis; msr-writes",
          "LIST" },
        { "interval", 'I', 0, G_OPTION_ARG_DOUBLE, &s->interval,
          "Keep showing what each such time has added", "SECONDS" },
        { "count", 0, 0, G_OPTION_ARG_INT, &s->count,
          "Stop after showing so many", "N" },
        { "json", 0, 0, G_OPTION_ARG_NONE, &s->json,
          "Print all totals, as one line of JSON each time", NULL },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY,
          &s->domain_name, NULL, "DOMAIN" },
        { NULL },
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_auto(GStrv) rest = g_strdupv(argv);

    g_option_context_set_summary(
        context, "Show what each vCPU of a running libvirt domain has retired. "
                 " The guest needs\nnothing installed, and cannot tell.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse_strv(context, &rest, error)) {
        return false;
    }
    if (!s->domain_name || s->domain_name[1]) {
        return fail(error, "give one domain, by its name, ID or UUID");
    }
    if (s->interval != 0 &&
        !(s->interval >= MIN_INTERVAL && s->interval <= MAX_INTERVAL)) {
        return fail(error, "--interval must be from %g to %.0f seconds",
                    MIN_INTERVAL, MAX_INTERVAL);
    }
    if (s->count < 0 || (s->count && s->interval == 0)) {
        return fail(error, "--count must be positive, and needs --interval");
    }
    s->columns = g_regex_split_simple(
        "\\s*,\\s*", s->columns_text ?: DEFAULT_COLUMNS, G_REGEX_RAW, 0);
    return !(s->json && s->columns_text) ||
           fail(error, "--json prints everything, and takes no --columns");
}

static void note_reboot(virConnect *connection, virDomain *domain, void *data)
{
    g_atomic_int_set(&((Stat *)data)->restarted, true);
}

/*
 * To revert, libvirt stops the emulator and starts another.  Events race with
 * replies, so it takes both to be sure that one falls between two tables.
 */
static int note_lifecycle(virConnect *connection, virDomain *domain, int event,
                          int detail, void *data)
{
    if (event == VIR_DOMAIN_EVENT_STOPPED ||
        event == VIR_DOMAIN_EVENT_STARTED) {
        note_reboot(connection, domain, data);
    }
    return 0;
}

/* As virsh does, but that a name wins. */
static virDomain *find_domain(virConnect *connection, const char *name,
                              GError **error)
{
    virDomain *domain = virDomainLookupByName(connection, name);
    g_autoptr(GError) by_name = NULL;
    uint64_t id;

    fail_libvirt(&by_name, "cannot find the domain");
    if (!domain && g_uuid_string_is_valid(name)) {
        domain = virDomainLookupByUUIDString(connection, name);
    }
    if (!domain &&
        g_ascii_string_to_unsigned(name, 10, 1, INT_MAX, &id, NULL)) {
        domain = virDomainLookupByID(connection, (int)id);
    }
    if (!domain) {
        g_propagate_error(error, g_steal_pointer(&by_name));
    }
    return domain;
}

static JsonObject *query(virDomain *domain, GError **error)
{
    g_autofree char *text = NULL;
    g_autoptr(JsonNode) node = NULL;
    JsonObject *reply;

    if (virDomainQemuMonitorCommand(domain, "{\"execute\":\"query-vpmu\"}",
                                    &text, 0) < 0) {
        fail_libvirt(error, "cannot ask the domain");
        return NULL;
    }
    node = json_from_string(text, error);
    if (!node) {
        return NULL;
    }
    reply = json_node_get_object(node);
    if (json_object_has_member(reply, "error")) {
        fail(error, "the domain has no PMU of vpmu's; \"vpmu domain --from\" "
                    "adds one");
        return NULL;
    }
    reply = json_object_get_object_member(reply, "return");
    if (!json_array_get_length(json_object_get_array_member(reply, "cpus"))) {
        fail(error, "the domain runs on KVM, which keeps no tallies");
        return NULL;
    }
    return json_object_ref(reply);
}

static bool read_column(JsonObject *cpu, const char *column, uint64_t *value,
                        GError **error)
{
    JsonObject *user = json_object_get_object_member(cpu, "user");
    JsonObject *kernel = json_object_get_object_member(cpu, "kernel");
    bool only_user = g_str_has_suffix(column, ":u");
    bool only_kernel = g_str_has_suffix(column, ":k");
    g_autofree char *name =
        g_strndup(column, strlen(column) - (only_user || only_kernel ? 2 : 0));

    if (g_str_equal(column, "pmis") || g_str_equal(column, "msr-writes")) {
        *value = json_object_get_int_member(cpu, column);
        return true;
    }
    if (!json_object_has_member(user, name)) {
        return fail(error, "no quantity is called '%s'; --json shows them all",
                    name);
    }
    *value = (only_kernel ? 0 : json_object_get_int_member(user, name)) +
             (only_user ? 0 : json_object_get_int_member(kernel, name));
    return true;
}

static void *key_of(JsonArray *cpus, unsigned i)
{
    return GINT_TO_POINTER(json_object_get_int_member(
        json_array_get_object_element(cpus, i), "cpu-index"));
}

/* Also finds whether any number has fallen since the previous time. */
static GHashTable *read_rows(const Stat *s, JsonArray *cpus, bool *fallen,
                             GError **error)
{
    g_autoptr(GHashTable) rows =
        g_hash_table_new_full(NULL, NULL, NULL, g_free);
    unsigned width = g_strv_length(s->columns);

    for (unsigned i = 0; i < json_array_get_length(cpus); i++) {
        const uint64_t *before =
            g_hash_table_lookup(s->previous, key_of(cpus, i));
        uint64_t *row = g_new(uint64_t, width);

        g_hash_table_insert(rows, key_of(cpus, i), row);
        for (unsigned c = 0; c < width; c++) {
            if (!read_column(json_array_get_object_element(cpus, i),
                             s->columns[c], &row[c], error)) {
                return NULL;
            }
            *fallen = *fallen || (before && row[c] < before[c]);
        }
    }
    return g_steal_pointer(&rows);
}

static int width_of(const char *column)
{
    return MAX(COLUMN_WIDTH, (int)strlen(column));
}

static void print_rows(const Stat *s, JsonArray *cpus, GHashTable *rows)
{
    uint64_t *sums = g_new0(uint64_t, g_strv_length(s->columns));

    printf("vCPU");
    for (char **column = s->columns; *column; column++) {
        printf(" %*s", width_of(*column), *column);
    }
    for (unsigned i = 0; i < json_array_get_length(cpus); i++) {
        void *key = key_of(cpus, i);
        const uint64_t *row = g_hash_table_lookup(rows, key);
        const uint64_t *before = g_hash_table_lookup(s->previous, key);

        printf("\n%4d", GPOINTER_TO_INT(key));
        for (unsigned c = 0; s->columns[c]; c++) {
            uint64_t value = row[c] - (before ? before[c] : 0);

            printf(" %*" G_GUINT64_FORMAT, width_of(s->columns[c]), value);
            sums[c] += value;
        }
    }
    printf("\n all");
    for (unsigned c = 0; s->columns[c]; c++) {
        printf(" %*" G_GUINT64_FORMAT, width_of(s->columns[c]), sums[c]);
    }
    putchar('\n');
    g_free(sums);
}

static bool print_table(Stat *s, JsonObject *truth, GError **error)
{
    JsonArray *cpus = json_object_get_array_member(truth, "cpus");
    int64_t time = json_object_get_int_member(truth, "guest-time");
    bool first = !g_hash_table_size(s->previous);
    bool afresh = g_atomic_int_exchange(&s->restarted, false) || first ||
                  time < s->previous_time;
    GHashTable *rows = read_rows(s, cpus, &afresh, error);

    if (!rows) {
        return false;
    }
    printf("%sAt %.6f s of guest time, ", first ? "" : "\n",
           (double)time / 1e9);
    if (afresh) {
        g_hash_table_remove_all(s->previous);
        printf("since the last reset:\n");
    } else {
        printf("in the last %.6f s:\n",
               (double)(time - s->previous_time) / 1e9);
    }
    print_rows(s, cpus, rows);
    g_hash_table_unref(s->previous);
    s->previous = rows;
    s->previous_time = time;
    return true;
}

static void print_json(const Stat *s, JsonObject *truth)
{
    g_autofree char *line = NULL;

    json_object_set_int_member(truth, "version", STAT_VERSION);
    json_add_text(truth, "domain", virDomainGetName(s->domain));
    line = json_object_to_string(truth, false);
    puts(line);
}

static bool show(Stat *s, GError **error)
{
    g_autoptr(JsonObject) truth = query(s->domain, error);

    if (!truth) {
        return false;
    }
    if (s->json) {
        print_json(s, truth);
    } else if (!print_table(s, truth, error)) {
        return false;
    }
    return fflush(stdout) == 0 || fail_errno(error, "cannot write the tallies");
}

static bool show_repeatedly(Stat *s, GError **error)
{
    int64_t due = g_get_monotonic_time();
    bool shown;

    for (int64_t times = 1; (shown = show(s, error)) && times != s->count;
         times++) {
        int64_t now = g_get_monotonic_time();

        due = MAX(now, due + (int64_t)(s->interval * G_USEC_PER_SEC));
        g_usleep(due - now);
    }
    return shown;
}

static bool watch(Stat *s, virConnect *connection, GError **error)
{
    int reboot = virConnectDomainEventRegisterAny(connection, s->domain,
                                                  VIR_DOMAIN_EVENT_ID_REBOOT,
                                                  note_reboot, s, NULL);
    int lifecycle;
    bool shown;

    if (reboot < 0) {
        return fail_libvirt(error, "cannot watch for reboots");
    }
    lifecycle = virConnectDomainEventRegisterAny(
        connection, s->domain, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
        VIR_DOMAIN_EVENT_CALLBACK((void (*)(void))note_lifecycle), s, NULL);
    if (lifecycle < 0) {
        shown = fail_libvirt(error, "cannot watch for reverts");
    } else {
        shown = show_repeatedly(s, error);
        virConnectDomainEventDeregisterAny(connection, lifecycle);
    }
    virConnectDomainEventDeregisterAny(connection, reboot);
    return shown;
}

int stat_command(char **argv, GError **error)
{
    g_autoptr(virConnect) connection = NULL;
    g_auto(Stat) s = { .previous = g_hash_table_new(NULL, NULL) };

    if (!parse_options(&s, argv, error)) {
        return STATUS_ERROR;
    }
    connection = connection_open(s.uri, error);
    s.domain =
        connection ? find_domain(connection, s.domain_name[0], error) : NULL;
    if (!s.domain ||
        !(s.interval == 0 ? show(&s, error) : watch(&s, connection, error))) {
        return STATUS_ERROR;
    }
    return 0;
}
