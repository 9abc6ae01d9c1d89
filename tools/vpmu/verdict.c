/*
 * What a run says of a kernel, and telling that in TAP and in JUnit's XML
 *
 * Nothing here tells the host's time, so equal runs give equal text.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <unistd.h>

#include "tools/agent/agent.h"
#include "tools/vpmu/debugger.h"
#include "tools/vpmu/json.h"
#include "tools/vpmu/report.h"
#include "tools/vpmu/trial.h"
#include "tools/vpmu/verdict.h"

/* Of a longer output, the start and the end are kept. */
#define KEPT_BYTES (16 * KiB)

/* TAP and "perf test" tell of a failure even where the status does not. */
#define FAILURE_LINE "^not ok\\b(?!.*# *(?i:todo|skip)).*|^.*: FAILED!$"
#define PASS_LINE    "^ok\\b(?!.*# *(?i:skip))|: Ok$"
#define SKIP_REASON  "# *(?i:skip)\\S* +\\K.+|: \\KSkip.*"

static char *find(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, text, 0, &match) ?
               g_match_info_fetch(match, 0) :
               NULL;
}

static Result judge_exit(int status, const char *output, char **reason)
{
    g_autofree char *pass = find(PASS_LINE, output);
    g_autofree char *skip = find(SKIP_REASON, output);

    if (status == AGENT_STATUS_KERNEL) {
        *reason = g_strdup("the kernel has warned");
        return RESULT_FAIL;
    }
    *reason = find(FAILURE_LINE, output);
    if (*reason) {
        return RESULT_FAIL;
    }
    if (status == AGENT_STATUS_SKIP || (!status && skip && !pass)) {
        *reason = g_strdup(skip ?: "by the command");
        return RESULT_SKIP;
    }
    *reason = g_strdup_printf("exit status %d", status);
    return status ? RESULT_FAIL : RESULT_PASS;
}

static char *describe_death(const Outcome *outcome)
{
    bool hung = outcome->ending == ENDING_GUEST_TIMEOUT ||
                outcome->ending == ENDING_STUCK ||
                outcome->ending == ENDING_DEADLOCK;

    return g_strdup_printf("the guest %s%s (%s)", hung ? "hung" : "died",
                           outcome->booted ? "" : " while booting",
                           ending_name(outcome->ending));
}

static void append_shortened(GString *log, const char *text)
{
    size_t size = strlen(text);

    if (size > 2 * KEPT_BYTES) {
        g_string_append_len(log, text, KEPT_BYTES);
        g_string_append(log, "\n[...]\n");
        text += size - KEPT_BYTES;
    }
    g_string_append(log, text);
    if (*text && !g_str_has_suffix(text, "\n")) {
        g_string_append_c(log, '\n');
    }
}

static JsonObject *verdict_new(Result result, const char *reason,
                               const char *log, const char *digest,
                               int64_t time)
{
    JsonObject *verdict = json_object_new();

    json_object_set_int_member(verdict, "result", result);
    json_add_text(verdict, "reason", reason);
    json_add_text(verdict, "log", log);
    json_add_text(verdict, "digest", digest);
    json_object_set_int_member(verdict, "time", time);
    return verdict;
}

JsonObject *verdict_of_outcome(const Outcome *outcome)
{
    g_autofree char *out = trial_output(outcome, STDOUT_FILENO);
    g_autofree char *err = trial_output(outcome, STDERR_FILENO);
    g_autofree char *both = g_strconcat(out, "\n", err, NULL);
    g_autofree char *digest = report_run_digest(outcome);
    g_autoptr(GString) log = g_string_new(NULL);
    g_autofree char *reason = NULL;
    Result result = RESULT_FAIL;

    append_shortened(log, out);
    append_shortened(log, err);
    if (outcome->ending == ENDING_EXIT) {
        result = judge_exit(outcome->status, both, &reason);
    } else {
        /* A snapshot does not bring back what the boot has printed. */
        append_shortened(log, outcome->console->str + outcome->boot_console);
        reason = describe_death(outcome);
    }
    return verdict_new(result, reason, log->str, digest,
                       json_object_get_int_member(outcome->pmu, "guest-time"));
}

JsonObject *verdict_of_skip(const char *reason)
{
    return verdict_new(RESULT_SKIP, reason, "", "", 0);
}

void protocol_begin(Protocol *protocol, unsigned planned, bool verbose)
{
    *protocol = (Protocol){ .verbose = verbose,
                            .digest = digest_new(),
                            .junit = g_string_new(NULL) };
    printf("TAP version 13\n1..%u\n", planned);
}

static unsigned total(const Protocol *protocol)
{
    return protocol->counts[RESULT_PASS] + protocol->counts[RESULT_FAIL] +
           protocol->counts[RESULT_SKIP];
}

static void print_comment(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

    for (char **line = lines; *line && (**line || line[1]); line++) {
        printf("# %s\n", *line);
    }
}

/* In TAP, a # in a name would start a directive. */
static void print_result(unsigned number, Result result, const char *name,
                         const char *reason)
{
    g_autoptr(GString) escaped = g_string_new(name);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "#", "\\#", 0);
    printf("%sok %u - %s%s%s\n", result == RESULT_FAIL ? "not " : "", number,
           escaped->str, result == RESULT_SKIP ? " # SKIP " : "",
           result == RESULT_SKIP ? reason : "");
}

static void add_testcase(GString *junit, Result result, const char *name,
                         const char *reason, const char *details)
{
    g_autofree char *start = g_markup_printf_escaped(
        "  <testcase classname=\"vpmu\" name=\"%s\">", name);
    g_autofree char *body =
        result == RESULT_FAIL ?
            g_markup_printf_escaped("<failure message=\"%s\">%s</failure>",
                                    reason, details) :
        result == RESULT_SKIP ?
            g_markup_printf_escaped("<skipped message=\"%s\"/>", reason) :
            g_strdup("");
    g_autoptr(GString) element = g_string_new(start);

    g_string_append(element, body);
    /* XML has no way to hold these two. */
    g_string_replace(element, "\ufffe", "?", 0);
    g_string_replace(element, "\uffff", "?", 0);
    g_string_append_printf(junit, "%s</testcase>\n", element->str);
}

Result protocol_add(Protocol *protocol, const char *name, const char *replay,
                    JsonObject *verdict)
{
    Result result = json_object_get_int_member(verdict, "result");
    const char *reason = json_object_get_string_member(verdict, "reason");
    const char *log = json_object_get_string_member(verdict, "log");
    const char *digest = json_object_get_string_member(verdict, "digest");
    g_autofree char *time =
        format_guest_time(json_object_get_int_member(verdict, "time"));
    g_autofree char *clean = printable(name, strlen(name), "");
    g_autofree char *command = printable(replay, strlen(replay), "\n\t");
    g_autofree char *details =
        g_strdup_printf("%sfailed: %s\nended at %s s, with digest %.16s\n"
                        "replay: %s\n",
                        log, reason, time, digest, command);

    protocol->counts[result]++;
    sha256_update(protocol->digest, strlen(digest), (const uint8_t *)digest);
    print_result(total(protocol), result, clean, reason);
    if (result == RESULT_FAIL || protocol->verbose) {
        print_comment(result == RESULT_FAIL ? details : log);
    }
    fflush(stdout);
    add_testcase(protocol->junit, result, clean, reason, details);
    return result;
}

void protocol_end(const Protocol *protocol)
{
    g_autofree char *digest = digest_to_string(protocol->digest);

    printf("# %u passed, %u failed, %u skipped\n# digest %s\n",
           protocol->counts[RESULT_PASS], protocol->counts[RESULT_FAIL],
           protocol->counts[RESULT_SKIP], digest);
}

char *protocol_to_junit(const Protocol *protocol, const char *error)
{
    g_autofree char *clean = error ? printable(error, strlen(error), "") : NULL;
    g_autofree char *ending =
        clean ? g_markup_printf_escaped(
                    "  <testcase classname=\"vpmu\" name=\"run\">"
                    "<error message=\"%s\"/></testcase>\n",
                    clean) :
                NULL;

    return g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<testsuite name=\"vpmu check\" tests=\"%u\" "
        "failures=\"%u\" errors=\"%d\" skipped=\"%u\">\n"
        "%s%s</testsuite>\n",
        total(protocol) + !!error, protocol->counts[RESULT_FAIL], !!error,
        protocol->counts[RESULT_SKIP],
        protocol->junit ? protocol->junit->str : "", ending ?: "");
}

void protocol_clear(Protocol *protocol)
{
    g_free(protocol->digest);
    if (protocol->junit) {
        g_string_free(protocol->junit, true);
    }
}
