/*
 * Running vpmu from a Criterion test
 *
 * Every test has a scratch directory, removed when it ends, in which commands
 * run.  Boots are cached across tests, in the build directory.  Anything that
 * goes wrong in here fails the test, and so does a run that outlasts its time.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_HARNESS_H
#define TESTS_SYSTEM_HARNESS_H

#include <criterion/criterion.h>
#include <gio/gio.h>
#include <json-glib/json-glib.h>
#include <stdint.h>

typedef const char *const Words[];
#define ARGS(...) ((Words){ __VA_ARGS__, NULL })

typedef struct RunSpec {
    const char *const *args; /* what follows "vpmu run" */
    const char *input;       /* for stdin, which is otherwise empty */
    bool report;             /* add --report, and parse what it writes */
    unsigned timeout;        /* in seconds, if two minutes will not do */
} RunSpec;

typedef struct Run {
    int status; /* 128 + N for signal N */
    char *out;  /* both end in an extra NUL */
    char *err;
    size_t out_size;
    JsonObject *report;
} Run;

void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* As in vpmu_run(.args = ARGS("--cpus", "2", "nproc"), .report = true). */
#define vpmu_run(...) vpmu_run_spec(&(RunSpec){ __VA_ARGS__ })
Run *vpmu_run_spec(const RunSpec *spec);

/* Run @script in the guest's /bin/sh. */
#define guest_shell(script) vpmu_run(.args = ARGS("sh", "-c", script))

/*
 * Run @script in the host's bash, with -e, for tests of pipes, signals and
 * files.  There, vpmu is on PATH, $BUILD is the build directory, and $OUTSIDE
 * is an empty directory beside the working one.
 */
#define host_shell(script) host_shell_within(script, 0)
Run *host_shell_within(const char *script, unsigned seconds);

/* Start such a script on a terminal, whose other side is @master. */
GSubprocess *host_shell_on_terminal(const char *script, int *master);

/* The test's working directory. */
const char *scratch_directory(void);
void scratch_write(const char *name, const char *contents);

/* The path of a program that was built from tests/guest/. */
const char *guest_program(const char *name);

/* Members of the report by JSONPath, such as "$.cpus[0].user.instructions". */
int64_t report_int(const Run *run, const char *path);
const char *report_string(const Run *run, const char *path);

#define assert_status(run, expected)                                    \
    cr_assert_eq((run)->status, expected,                               \
                 "status %d, not %d\nstdout: %.2000s\nstderr: %.8000s", \
                 (run)->status, expected, (run)->out, (run)->err)

#define assert_contains(text, part) \
    cr_assert(strstr(text, part), "no \"%s\" in:\n%.8000s", part, text)

/* The run succeeded, printed just @expected, and nothing on stderr. */
void assert_prints(const Run *run, const char *expected);

#endif
