/*
 * Running vpmu from a Criterion test
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/system/harness.h"

#define DEFAULT_TIMEOUT 120

static char *root;

static void remove_scratch(void)
{
    char *argv[] = { "rm", "-rf", root, NULL };

    g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                 NULL, NULL);
}

static const char *scratch_path(const char *name)
{
    g_autofree char *path = NULL;

    if (!root) {
        root = g_dir_make_tmp("vpmu-test-XXXXXX", NULL);
        cr_assert(root && chmod(root, 0755) == 0);
        atexit(remove_scratch);
    }
    path = g_build_filename(root, name, NULL);
    return g_intern_string(path);
}

static const char *scratch_subdirectory(const char *name)
{
    const char *path = scratch_path(name);

    cr_assert_eq(g_mkdir_with_parents(path, 0755), 0);
    return path;
}

const char *scratch_directory(void)
{
    return scratch_subdirectory("here");
}

void scratch_write(const char *name, const char *contents)
{
    g_autofree char *path = g_build_filename(scratch_directory(), name, NULL);

    cr_assert(g_file_set_contents(path, contents, -1, NULL));
}

const char *guest_program(const char *name)
{
    g_autofree char *path =
        g_build_filename(BUILD_DIR, "tests", "guest", name, NULL);

    cr_assert_eq(access(path, X_OK), 0, "%s has not been built", path);
    return g_intern_string(path);
}

static void prepare_child(void *terminal)
{
    /* timeout(1) passes this on to all that it has started. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (terminal) {
        setsid();
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    }
}

static GSubprocess *start(const char *const *argv, unsigned timeout,
                          const int stdio[3])
{
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(0);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *seconds = g_strdup_printf("%u", timeout);
    g_autofree char *path = g_strconcat(BUILD_DIR ":", g_getenv("PATH"), NULL);
    const char *const environment[][2] = {
        { "PATH", path },
        { "LC_ALL", "C" },
        { "BUILD", BUILD_DIR },
        { "OUTSIDE", scratch_subdirectory("outside") },
        { "XDG_CACHE_HOME", BUILD_DIR "/tests/cache" },
    };
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) command = NULL;
    GSubprocess *process;

    for (size_t i = 0; i < G_N_ELEMENTS(environment); i++) {
        g_subprocess_launcher_setenv(launcher, environment[i][0],
                                     environment[i][1], true);
    }
    g_subprocess_launcher_set_cwd(launcher, scratch_directory());
    g_subprocess_launcher_take_stdin_fd(launcher, dup(stdio[0]));
    g_subprocess_launcher_take_stdout_fd(launcher, dup(stdio[1]));
    g_subprocess_launcher_take_stderr_fd(launcher, dup(stdio[2]));
    g_subprocess_launcher_set_child_setup(
        launcher, prepare_child, GINT_TO_POINTER(isatty(stdio[0])), NULL);

    g_strv_builder_add_many(builder, "timeout", "-sKILL", seconds, NULL);
    g_strv_builder_addv(builder, (const char **)argv);
    command = g_strv_builder_end(builder);
    process = g_subprocess_launcher_spawnv(
        launcher, (const char *const *)command, &error);
    cr_assert(process, "%s", error ? error->message : "");
    return process;
}

static char *take_contents(int fd, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    char *contents;

    cr_assert(g_file_get_contents(path, &contents, size, NULL));
    close(fd);
    return contents;
}

static Run *run_to_end(const char *const *argv, const char *input,
                       unsigned timeout)
{
    ssize_t input_size = input ? (ssize_t)strlen(input) : 0;
    g_autoptr(GSubprocess) process = NULL;
    Run *run = g_new0(Run, 1);
    int stdio[3];

    for (int i = 0; i < 3; i++) {
        stdio[i] = memfd_create("stdio", MFD_CLOEXEC);
        cr_assert_geq(stdio[i], 0);
        /* Or two processes that share one would overwrite each other. */
        fcntl(stdio[i], F_SETFL, i == STDIN_FILENO ? 0 : O_APPEND);
    }
    cr_assert_eq(pwrite(stdio[0], input, input_size, 0), input_size);
    process = start(argv, timeout ? timeout : DEFAULT_TIMEOUT, stdio);
    cr_assert(g_subprocess_wait(process, NULL, NULL));

    close(stdio[0]);
    run->out = take_contents(stdio[1], &run->out_size);
    run->err = take_contents(stdio[2], NULL);
    if (g_subprocess_get_if_exited(process)) {
        run->status = g_subprocess_get_exit_status(process);
    } else {
        /* When time runs out, timeout(1) kills its group, and so itself. */
        cr_assert_neq(g_subprocess_get_term_sig(process), SIGKILL,
                      "out of time\nstdout: %.2000s\nstderr: %.8000s", run->out,
                      run->err);
        run->status = 128 + g_subprocess_get_term_sig(process);
    }
    return run;
}

Run *vpmu_run_spec(const RunSpec *spec)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(JsonParser) parser = json_parser_new();
    const char *report = scratch_path("report.json");
    g_auto(GStrv) argv = NULL;
    Run *run;

    g_strv_builder_add_many(builder, BUILD_DIR "/vpmu", "run", NULL);
    if (spec->report) {
        g_strv_builder_add_many(builder, "--report", report, NULL);
    }
    if (spec->args) {
        g_strv_builder_addv(builder, (const char **)spec->args);
    }
    argv = g_strv_builder_end(builder);
    run = run_to_end((const char *const *)argv, spec->input, spec->timeout);
    if (spec->report) {
        cr_assert(json_parser_load_from_file(parser, report, NULL),
                  "no report; status %d\nstderr: %.8000s", run->status,
                  run->err);
        run->report = json_node_dup_object(json_parser_get_root(parser));
        unlink(report);
    }
    return run;
}

Run *host_shell_within(const char *script, unsigned seconds)
{
    return run_to_end(ARGS("bash", "-ec", script), NULL, seconds);
}

GSubprocess *host_shell_on_terminal(const char *script, int *master)
{
    struct winsize size = { .ws_row = 24, .ws_col = 80 };
    GSubprocess *process;
    int slave;

    cr_assert_eq(openpty(master, &slave, NULL, NULL, &size), 0);
    process = start(ARGS("bash", "-ec", script), DEFAULT_TIMEOUT,
                    (int[]){ slave, slave, slave });
    close(slave);
    return process;
}

void run_free(Run *run)
{
    g_free(run->out);
    g_free(run->err);
    g_clear_pointer(&run->report, json_object_unref);
    g_free(run);
}

static JsonNode *report_query(const Run *run, const char *path)
{
    g_autoptr(JsonNode) report =
        json_node_init_object(json_node_alloc(), run->report);
    g_autoptr(JsonNode) result = json_path_query(path, report, NULL);
    JsonArray *matches = result ? json_node_get_array(result) : NULL;

    cr_assert(matches && json_array_get_length(matches) == 1,
              "the report has no one member at %s", path);
    return json_array_dup_element(matches, 0);
}

int64_t report_int(const Run *run, const char *path)
{
    g_autoptr(JsonNode) node = report_query(run, path);

    return json_node_get_int(node);
}

const char *report_string(const Run *run, const char *path)
{
    g_autoptr(JsonNode) node = report_query(run, path);

    cr_assert(json_node_get_string(node), "%s is no string", path);
    return g_intern_string(json_node_get_string(node));
}

void assert_prints(const Run *run, const char *expected)
{
    assert_status(run, 0);
    cr_assert_str_eq(run->out, expected, "stdout:\n%.4000s\nexpected:\n%.4000s",
                     run->out, expected);
    cr_assert_str_empty(run->err, "stderr:\n%.8000s", run->err);
}
