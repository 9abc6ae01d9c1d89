/*
 * The cost of multiplexing and of inheritance: see docs/multiplexing.md
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/kernel/guest-run.h"

#include <err.h>
#include <stdio.h>

#define CPUS 272

#define SIX_EVENTS "r00c0:u,r81d0:u,r82d0:u,r00c4:u,r01c4:u,r20c4:u"
#define EVENTS \
    SIX_EVENTS "," SIX_EVENTS "," SIX_EVENTS "," SIX_EVENTS "," SIX_EVENTS

#define STAT   "perf stat -x, -e " EVENTS
#define RECORD "perf record -q -m 16 -c 1000003 -e " EVENTS

/* About 120 ms for each thread: time for every event to have its turn. */
#define STREAM_SIZE "4096 1200"

static void compare(unsigned cpus, const char *arguments)
{
    g_autoptr(GuestRun) stock =
        guest_run("stock", cpus, "event-costs %s", arguments);
    g_autoptr(GuestRun) patched =
        guest_run("patched", cpus, "event-costs %s", arguments);
    double was = figure(stock->output, "instructions ");
    double is = figure(patched->output, "instructions ");

    printf("| %s | %.0f | %.0f | %.2f | %.1f | %.1f |\n", arguments, was, is,
           is / was, figure(stock->output, "msr-writes "),
           figure(patched->output, "msr-writes "));
}

static void compare_parts(void)
{
    puts("| Each | Instructions, stock | patched | Ratio | MSR writes, stock "
         "| patched |\n|---|---|---|---|---|---|");
    compare(1, "rotation 30 task");
    compare(1, "rotation 300 task");
    compare(1, "rotation 30 cpu");
    compare(1, "rotation 300 cpu");
    compare(1, "rotation 30 mapped");
    compare(1, "rotation 300 mapped");
    compare(CPUS, "thread 30 counting");
    compare(CPUS, "thread 30 sampling");
}

/*
 * STREAM under @tool, less what the same kernel takes to boot. The wait is for
 * the events to be freed.
 */
static GuestRun *stream(const char *kernel, const char *tool, unsigned threads)
{
    g_autoptr(GuestRun) idle = guest_run(kernel, CPUS, "stream 1 1 1; sleep 1");
    GuestRun *run = guest_run(
        kernel, CPUS, "OMP_WAIT_POLICY=passive %s stream %u %s; sleep 1", tool,
        threads, STREAM_SIZE);

    run->kernel_instructions -= idle->kernel_instructions;
    run->seconds -= idle->seconds;
    return run;
}

/* The least and the greatest share of the time that an event has had. */
static void print_shares(const char *table)
{
    enum {
        SHARE_COLUMN = 4
    };
    g_auto(GStrv) lines = g_strsplit(table, "\n", 0);
    double least = 100, most = 0;

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) cells = g_strsplit(*line, ",", 0);

        if (g_strv_length(cells) > SHARE_COLUMN) {
            double share = g_ascii_strtod(cells[SHARE_COLUMN], NULL);

            least = MIN(least, share);
            most = MAX(most, share);
        }
    }
    printf("%.1f%% to %.1f%% of the time |\n", least, most);
}

static void print_samples(const char *output)
{
    g_autofree char *totals =
        host_run("../guest/bin/perf", "report", "--stats", "--force");

    printf("%.0f samples |\n", figure(totals, "SAMPLE events:"));
}

static void profile(unsigned threads, FILE *data)
{
    static const struct {
        const char *kernel, *tool, *command;
        void (*print_result)(const char *output);
    } cases[] = {
        { "before", "record", RECORD, print_samples },
        { "stock", "record", RECORD, print_samples },
        { "patched", "record", RECORD, print_samples },
        { "stock", "stat", STAT, print_shares },
        { "patched", "stat", STAT, print_shares },
    };
    g_autoptr(GuestRun) none = stream("stock", "", threads);

    printf("| %u | none | stock | %.0f | | | |\n", threads,
           none->seconds * 1e3);
    fprintf(data, "%u", threads);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GuestRun) run =
            stream(cases[i].kernel, cases[i].command, threads);
        double added =
            (run->kernel_instructions - none->kernel_instructions) / 1e6;
        double slab = figure(run->output, "slab-bytes ") -
                      figure(none->output, "slab-bytes ");

        printf("| %u | %s | %s ", threads, cases[i].tool, cases[i].kernel);
        printf("| %.0f | %.1f | %.1f | ", run->seconds * 1e3, added,
               slab / 1e6);
        cases[i].print_result(run->output);
        fprintf(data, " %f", added);
    }
    fputc('\n', data);
}

static void plot(void)
{
    g_free(host_run(
        "gnuplot", "-e",
        "set terminal svg size 720,420 background 'white';"
        "set output 'multiplexing.svg';"
        "set title 'STREAM with 30 events on 272 vCPUs';"
        "set xlabel 'threads'; set xtics (1, 16, 64, 272);"
        "set ylabel 'added kernel instructions, millions';"
        "set logscale xy; set grid; set key left top Left reverse;"
        "names = 'record,before record,stock record,patched stat,stock "
        "stat,patched';"
        "plot for [i = 1:5] 'mux.dat' using 1:i + 1 "
        "with linespoints linewidth 2 title word(names, i)"));
    printf("\nThe plot is %s/multiplexing.svg\n", RESULTS_DIR);
}

int main(void)
{
    static const unsigned threads[] = { 1, 16, 64, CPUS };
    FILE *data;

    setlinebuf(stdout);
    compare_parts();

    data = fopen(RESULTS_DIR "/mux.dat", "w");
    if (!data) {
        err(1, "%s/mux.dat", RESULTS_DIR);
    }
    puts(
        "\n| Threads | perf | Kernel | Guest time, ms | Added instructions, "
        "millions | Added slabs, MB | Result |\n|---|---|---|---|---|---|---|");
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        profile(threads[i], data);
    }
    fclose(data);
    plot();
    return 0;
}
