/*
 * Timing commands side by side
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/measure.h"

#include <err.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <json-glib/json-glib.h>
#include <string.h>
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

static void read_output(Measurement *m, int fd, GTimer *timer)
{
    GString *text = g_string_new(NULL);
    bool started = !m->start;
    char chunk[4096];
    ssize_t size;

    while ((size = read(fd, chunk, sizeof(chunk))) > 0) {
        g_string_append_len(text, chunk, size);
        if (!started && strstr(text->str, m->start)) {
            g_timer_start(timer);
            started = true;
        }
        if (m->start && g_timer_is_active(timer) && strstr(text->str, m->end)) {
            g_timer_stop(timer);
        }
    }
    g_string_replace(text, "\r", "", 0);
    g_free(m->output);
    m->output = g_string_free(text, false);
}

static void run_once(Measurement *m)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GTimer) timer = g_timer_new();
    g_auto(GStrv) argv = NULL;
    int output[2];
    GError *error = NULL;
    struct rusage usage;
    double seconds;
    int status;
    GPid pid;

    g_strv_builder_add_many(builder, "timeout", "--foreground", TIME_LIMIT,
                            NULL);
    g_strv_builder_addv(builder, (const char **)m->command);
    argv = g_strv_builder_end(builder);
    if (!g_unix_open_pipe(output, FD_CLOEXEC, &error) ||
        !g_spawn_async_with_fds(
            NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
            NULL, NULL, &pid, -1, output[1], output[1], &error)) {
        errx(1, "%s", error->message);
    }
    close(output[1]);
    read_output(m, output[0], timer);
    wait4(pid, &status, 0, &usage);
    seconds = g_timer_elapsed(timer, NULL);

    m->seconds = m->seconds ? MIN(m->seconds, seconds) : seconds;
    m->megabytes = MAX(m->megabytes, usage.ru_maxrss / 1024);
    m->failed = status || !strstr(m->output, m->expected);
    close(output[0]);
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

double report_sum(const char *file, const char *path)
{
    g_autoptr(JsonParser) parser = json_parser_new();
    g_autoptr(JsonNode) matches = NULL;
    JsonArray *numbers;
    double sum = 0;

    if (!json_parser_load_from_file(parser, file, NULL)) {
        errx(1, "cannot read %s", file);
    }
    matches = json_path_query(path, json_parser_get_root(parser), NULL);
    numbers = json_node_get_array(matches);
    for (unsigned i = 0; i < json_array_get_length(numbers); i++) {
        sum += (double)json_array_get_int_element(numbers, i);
    }
    return sum;
}
