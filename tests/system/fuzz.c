/*
 * A short run of each target in tests/fuzz/
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#define SECONDS 1800

/* @min_edges is well above what is reached if every input is turned away. */
static void fuzz(const char *name, unsigned runs, unsigned min_edges)
{
    g_autofree char *script = g_strdup_printf(
        "TMPDIR=$OUTSIDE $BUILD/tests/fuzzers/%s -seed=1 -runs=%u -timeout=60 "
        "-len_control=10 -max_len=512 -artifact_prefix=$BUILD/tests/%s- "
        "2>log || { tail -n 80 log >&2; exit 1; }\n"
        "sed -n 's/^#[0-9]*.DONE *cov: //p' log",
        name, runs, name);
    g_autoptr(Run) run = host_shell_within(script, SECONDS);

    assert_status(run, 0);
    cr_log_info("%s: %s", name, run->out);
    cr_assert_geq(g_ascii_strtoull(run->out, NULL, 10), min_edges, "%s",
                  run->out);
}

Test(fuzz, files)
{
    fuzz("files", 100000, 600);
}

Test(fuzz, models)
{
    fuzz("models", 300000, 120);
}

Test(fuzz, registers)
{
    fuzz("registers", 1000000, 300);
}

Test(fuzz, reports)
{
    fuzz("reports", 20000, 170);
}

Test(fuzz, roots)
{
    fuzz("roots", 20000, 50);
}

Test(fuzz, streams)
{
    fuzz("streams", 50000, 110);
}
