/*
 * What lock events cost, and why: see docs/locks.md
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/kernel/guest-run.h"

#include <stdio.h>

#define STOCK    "stock-lockstat"
#define ALL      "echo 1 >events/enable;"
#define WORKLOAD "perf bench sched messaging -g 1 -l 10"

/* What "perf lock record" runs without our patches. */
#define STOCK_LOCK_RECORD                                            \
    "perf record -R -m 1024 -c 1 --synth task -e lock:lock_acquire," \
    "lock:lock_acquired,lock:lock_contended,lock:lock_release"

static GuestRun *traced(const char *settings)
{
    return guest_run(STOCK, 1, "(cd /sys/kernel/tracing; %s); trace-costs",
                     settings);
}

static double per_operation(const GuestRun *run, const char *operation,
                            const char *what)
{
    g_autofree char *label = g_strdup_printf("%s-%s ", operation, what);

    return figure(run->output, label);
}

static void experiment(void)
{
    static const char *const operations[] = { "select", "fault", "mmap",
                                              "switch", "copy" };
    g_autoptr(GuestRun) none = traced(":");
    g_autoptr(GuestRun) others = traced(ALL "echo 0 >events/lock/enable");
    g_autoptr(GuestRun) all = traced(ALL);
    g_autoptr(GuestRun) large = traced("echo 262144 >buffer_size_kb;" ALL);
    g_autoptr(GString) why = g_string_new(
        "\n| Operation | Page faults, no events | all events | Instructions, "
        "256 MB buffer | Other events | Lock events | Instructions for a lock "
        "event |\n|---|---|---|---|---|---|---|\n");

    puts("| Operation | No events | All but lock events | All events |\n"
         "|---|---|---|---|");
    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
        const char *name = operations[i];
        double base = per_operation(none, name, "instructions");
        double without = per_operation(others, name, "instructions");
        double with = per_operation(all, name, "instructions");
        double other_events = per_operation(others, name, "events");
        double lock_events = per_operation(all, name, "events") - other_events;

        printf("| %s | %.0f | %.0f (%+.0f%%) | %.0f (%+.0f%%) |\n", name, base,
               without, 100 * (without / base - 1), with,
               100 * (with / base - 1));
        g_string_append_printf(
            why, "| %s | %.2f | %.2f | %.0f | %.1f | %.1f | %.0f |\n", name,
            per_operation(none, name, "faults"),
            per_operation(all, name, "faults"),
            per_operation(large, name, "instructions"), other_events,
            lock_events, (with - without) / lock_events);
    }
    fputs(why->str, stdout);
}

/*
 * What is added includes perf's writes and its work on the samples, but not
 * what it takes to record nothing.  Its first run fills some caches.
 */
static void record(const char *title, const char *kernel, const char *command)
{
    g_autoptr(GuestRun) run = guest_run(
        kernel, 1,
        "data=/run/perf.data; record=\"%s -m 128M -o $data\";"
        "$record perf version; " WORKLOAD ";"
        "trace-costs " WORKLOAD " >/run/idle;"
        "trace-costs $record true >/run/empty;"
        "for run in idle empty; do sed s/^/$run-/ /run/$run; done;"
        "trace-costs $record " WORKLOAD ";"
        "perf report -i $data --header-only |"
        "sed -n 's/^# data size *:/bytes/p';"
        "perf report -i $data --stats | sed -E 's/^ *(\\w+) events:/\\1/';"
        "echo LOST 0",
        command);
    double added = figure(run->output, "instructions ") -
                   figure(run->output, "idle-instructions ") -
                   figure(run->output, "empty-instructions ");
    double samples = figure(run->output, "SAMPLE ");
    double bytes = figure(run->output, "bytes ");

    printf("| %s | %.0f | %.0f | %.1f | %.0f | %.0f | %.0f |\n", title, samples,
           figure(run->output, "LOST "), bytes / 1e6, bytes / samples,
           added / 1e6, added / samples);
    fflush(stdout);
}

int main(void)
{
    experiment();

    puts("\n| Recording | Samples | Lost | MB | Bytes each | Added "
         "instructions, millions | each |\n|---|---|---|---|---|---|---|");
    record("`perf sched record`, stock", STOCK, "perf sched record");
    record("`perf lock record`, stock", STOCK, STOCK_LOCK_RECORD);
    record("with our kernel alone", "lockstat", STOCK_LOCK_RECORD);
    record("with our perf alone", STOCK, "perf lock record");
    record("with both", "lockstat", "perf lock record");
    return 0;
}
