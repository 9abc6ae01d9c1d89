/*
 * What the tests of the patched kernel's interfaces share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/kernel.h"

double printed_figure(const Run *run, const char *label)
{
    g_autofree char *line = g_strconcat("\n", label, " ", NULL);
    g_autofree char *text = g_strconcat("\n", run->out, NULL);

    assert_contains(text, line);
    return g_ascii_strtod(strstr(text, line) + strlen(line), NULL);
}

/* Any warning, and any finding of KASAN or lockdep, taints the kernel. */
void assert_selftest_passes(const char *directory, const char *command,
                            const char *kernel, int seed)
{
    g_autofree char *seed_text = g_strdup_printf("%d", seed);
    g_autofree char *script = g_strdup_printf(
        "%s; test $(cat /proc/sys/kernel/tainted) = 0 || { dmesg; exit 1; };"
        "! grep 'debug_locks: *0' /proc/lockdep_stats 2>/dev/null",
        command);
    g_autoptr(Run) run = kernel_shell(directory, script, "--cpus=4", "--kernel",
                                      kernel, "--seed", seed_text);

    cr_assert(!run->status && !strstr(run->out, "not ok") &&
                  !strstr(run->out, "SKIP") && strstr(run->out, "\nok "),
              "status %d:\n%s\n%s", run->status, run->out, run->err);
}
