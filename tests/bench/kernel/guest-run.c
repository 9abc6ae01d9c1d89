/*
 * Running a guest for a kernel benchmark
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/kernel/guest-run.h"

#include <err.h>

#define REPORT RESULTS_DIR "/report.json"

void guest_run_free(GuestRun *run)
{
    g_free(run->output);
    g_free(run);
}

char *host_run_argv(const char *const *argv)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *out = NULL;
    g_autofree char *messages = NULL;
    int status;

    g_mkdir_with_parents(RESULTS_DIR, 0755);
    if (!g_spawn_sync(RESULTS_DIR, (char **)argv, NULL, G_SPAWN_SEARCH_PATH,
                      NULL, NULL, &out, &messages, &status, &error) ||
        !g_spawn_check_wait_status(status, &error)) {
        errx(1, "%s: %s\n%s", g_strjoinv(" ", (char **)argv), error->message,
             messages ?: "");
    }
    return g_strconcat(out, messages, NULL);
}

GuestRun *guest_run(const char *kernel, unsigned cpus, const char *format, ...)
{
    g_autoptr(GString) script =
        g_string_new("set -e; PATH=$PATH:../tests/guest; ulimit -n 1000000; ");
    g_autofree char *count = g_strdup_printf("%u", cpus);
    GuestRun *run = g_new0(GuestRun, 1);
    va_list arguments;

    va_start(arguments, format);
    g_string_append_vprintf(script, format, arguments);
    va_end(arguments);

    run->output =
        host_run("../vpmu", "run", "--kernel", kernel, "--cpus", count,
                 "--memory=6G", "--append=slab_nomerge", "--timeout=3600",
                 "--report=report.json", "sh", "-c", script->str);
    run->kernel_instructions =
        report_sum(REPORT, "$.cpus[*].kernel.instructions");
    run->seconds = report_sum(REPORT, "$['guest-time']") / 1e9;
    return run;
}

double figure(const char *text, const char *label)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(g_strchug(*line), label)) {
            return g_ascii_strtod(*line + strlen(label), NULL);
        }
    }
    errx(1, "no '%s' in:\n%s", label, text);
}
