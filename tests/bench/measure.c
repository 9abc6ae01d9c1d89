/*
 * Timing commands side by side
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/measure.h"

#include <err.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT           "900"
#define REPEAT_BELOW_SECONDS 60

static GQueue pending = G_QUEUE_INIT;

Measurement *measurement_new(GStrv command, const char *expected)
{
    Measurement *m = g_new0(Measurement, 1);

    m->command = command;
    m->expected = expected;
    g_queue_push_tail(&pending, m);
    return m;
}

static char *read_output(int fd)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);
    GString *text = g_string_new_len(g_mapped_file_get_contents(file),
                                     (gssize)g_mapped_file_get_length(file));

    g_string_replace(text, "\r", "", 0);
    return g_string_free(text, false);
}

static void run_once(Measurement *m)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GTimer) timer = g_timer_new();
    g_auto(GStrv) argv = NULL;
    int output = memfd_create("output", MFD_CLOEXEC);
    GError *error = NULL;
    struct rusage usage;
    double seconds;
    int status;
    GPid pid;

    g_strv_builder_add_many(builder, "timeout", "--foreground", TIME_LIMIT,
                            NULL);
    g_strv_builder_addv(builder, (const char **)m->command);
    argv = g_strv_builder_end(builder);
    if (!g_spawn_async_with_fds(NULL, argv, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                NULL, NULL, &pid, -1, output, output, &error)) {
        errx(1, "%s", error->message);
    }
    wait4(pid, &status, 0, &usage);
    seconds = g_timer_elapsed(timer, NULL);

    m->seconds = m->seconds ? MIN(m->seconds, seconds) : seconds;
    m->megabytes = MAX(m->megabytes, usage.ru_maxrss / 1024);
    g_free(m->output);
    m->output = read_output(output);
    m->failed = status || !strstr(m->output, m->expected);
    close(output);
}

void measure_all(unsigned rounds)
{
    while (rounds--) {
        for (GList *l = pending.head; l; l = l->next) {
            Measurement *m = l->data;

            if (!m->failed && m->seconds < REPEAT_BELOW_SECONDS) {
                run_once(m);
            }
        }
    }
    g_queue_clear(&pending);
}
