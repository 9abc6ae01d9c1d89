/*
 * The kernel's memory for an event: see docs/multiplexing.md
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/kernel/guest-run.h"

#include <stdio.h>

#define CPUS    256
#define CGROUPS 20

static void measure(const char *kind, const char *kernel)
{
    g_autoptr(GuestRun) run =
        guest_run(kernel, CPUS, "event-costs slab %d %s", CGROUPS, kind);
    double events = figure(run->output, "events ");
    double bytes = figure(run->output, "bytes ");

    printf("| %s | %s | %.0f | %.0f | %.1f%% | %.1f | %.1f | %.1f |\n", kind,
           kernel, events, bytes,
           100 * (1 - figure(run->output, "object-bytes ") / bytes),
           events * bytes / 1e6,
           events * figure(run->output, "file-bytes ") / 1e6,
           events * figure(run->output, "all-slab-bytes ") / 1e6);
    fflush(stdout);
}

int main(void)
{
    static const char *const kinds[] = { "counting", "inherited", "sampling" };

    puts("| Event | Kernel | Open | Slab bytes each | Unused | Events, MB "
         "| Files, MB | All slabs, MB |\n|---|---|---|---|---|---|---|---|");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        measure(kinds[i], "before");
        measure(kinds[i], "stock");
        measure(kinds[i], "patched");
    }
    return 0;
}
