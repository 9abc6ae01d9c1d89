/*
 * Saved reports, from reading them to showing how two differ
 *
 * Random bytes are hardly ever JSON, so an input is edits to sound reports.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"
#include "tools/vpmu/change.h"
#include "tools/vpmu/costs.h"
#include "tools/vpmu/signals.h"

#define COMMON                                                         \
    "{ \"version\" : 1 , \"command\" : [ \"x\" ] , \"inputs\" : {} , " \
    "\"machine\" : { \"cpus\" : 1 } , "

/* Spaces part their tokens. */
static const char *const reports[] = {
    COMMON "\"costs-version\" : 1 , \"operations\" : { \"open\" : { "
           "\"instructions\" : 7 , \"msr-writes\" : 2 , \"functions\" : { "
           "\"f\" : 3 , \"g\" : 4 } } } }",
    COMMON "\"costs-version\" : 1 , \"operations\" : { \"open\" : { "
           "\"instructions\" : 9 , \"msr-writes\" : 0 , \"functions\" : { "
           "\"g\" : 1 , \"h\" : 8 } } } }",
    COMMON "\"cpus\" : [ { \"kernel\" : { \"instructions\" : 7 } , "
           "\"msr-writes\" : 2 } ] }",
};

static const char *const tokens[] = {
    "0",
    "2",
    "-1",
    "1.5",
    "9007199254740991",
    "9223372036854775807",
    "null",
    "true",
    "{}",
    "[]",
    "\"\"",
    "\"a|b\"",
    "[",
    "",
    "\"g\"",
    "\"\\u0000\"",
    "\"operations\"",
    "\"\xff\"",
};

static JsonObject *load_edited(Bytes *in)
{
    g_auto(GStrv) words = g_strsplit(PICK(in, reports), " ", 0);
    auto_fd file = memfd_create("report", 0);
    g_autofree char *path = fd_path(file);
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    JsonObject *report;

    for (unsigned edits = take(in, 1) % 4; edits; edits--) {
        char **word = &words[take(in, 1) % g_strv_length(words)];
        char bytes[9] = "";

        g_free(*word);
        take_bytes(in, bytes, take(in, 1) == 0xff ? sizeof(bytes) - 1 : 0);
        *word = g_strdup(*bytes ? bytes : PICK(in, tokens));
    }
    text = g_strjoinv(" ", words);
    g_assert(write_fully(file, text, strlen(text)));
    report = costs_load(path, &error);
    g_assert(!report != !error);
    return report;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Bytes input = { data, size };
    g_autoptr(JsonObject) a = NULL;
    g_autoptr(JsonObject) b = NULL;

    /* A member of the wrong type shows as a complaint of json-glib's. */
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    a = load_edited(&input);
    b = load_edited(&input);
    if (a && b && costs_check_comparable(a, b, NULL)) {
        g_autoptr(JsonObject) change = change_between(a, b, 1);
        unsigned choice = take(&input, 1);
        g_autofree char *text = change_to_text(change, choice % 4, choice & 4);

        g_assert(g_str_is_ascii(text));
    }
    return 0;
}
