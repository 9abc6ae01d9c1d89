/*
 * The benchmark of many kinds of work, through each interface
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/bench.h"

#include <err.h>
#include <math.h>
#include <stdio.h>

/* As root, libvirt would want a user of its own. */
#define RUN_THERE                                       \
    "unshare --map-user=nobody --map-group=nogroup $0 " \
    "run --connect qemu:///embed "

typedef enum Column {
    NATIVE,
    RUNNER,
    LIBVIRT,
    VALGRIND,
    PLAIN,
    TCG,
    ICOUNT,
    PLUGIN,
    COLUMNS,
} Column;

static const char *const titles[COLUMNS] = {
    "native", "run", "libvirt", "cachegrind",
    "QEMU",   "TCG", "icount",  "icount+insn",
};

/* Commands are timed whole, and guests of plain QEMU once they have booted. */
static const struct {
    Column ours, peer;
} ratios[] = {
    { RUNNER, VALGRIND }, { LIBVIRT, VALGRIND }, { PLAIN, TCG },
    { PLAIN, ICOUNT },    { PLAIN, PLUGIN },
};

static const char *const names[] = {
    "compile", "python", "sqlite", "xz",   "float",
    "fork",    "files",  "file",   "pipe",
};

static const char *const sizes[] = { "1", "20" };

#define ROWS (G_N_ELEMENTS(names) * G_N_ELEMENTS(sizes))

typedef struct Row {
    char *name;
    double seconds[COLUMNS];
} Row;

static Row measure_row(const char *name, const char *size)
{
    const Workload w = workload_new(name, size);
    const Measurement *cells[COLUMNS] = {
        [NATIVE] = w.native,
        [RUNNER] = under(&w, "$0 run " EXACT_EVENTS),
        [LIBVIRT] = under(&w, RUN_THERE EXACT_EVENTS),
        [VALGRIND] = under(&w, CACHEGRIND " --cache-sim=no"),
        [PLAIN] = in_qemu(&w, LOCKSTEP),
        [TCG] = in_qemu(&w, STOCK_TCG),
        [ICOUNT] = in_qemu(&w, STOCK_ICOUNT),
        [PLUGIN] = in_qemu(&w, INSN_PLUGIN),
    };
    Row row = { g_strconcat(name, "-", size, NULL), { 0 } };

    /* Noise matters less to the long ones. */
    measure_all(size == sizes[0] ? 2 : 1);
    for (Column c = 0; c < COLUMNS; c++) {
        row.seconds[c] = seconds(cells[c]);
    }
    return row;
}

static void print_titles(FILE *out)
{
    fprintf(out, "%-10s", "seconds");
    for (Column c = 0; c < COLUMNS; c++) {
        fprintf(out, " %11s", titles[c]);
    }
    fprintf(out, "\n");
}

static void print_row(FILE *out, const Row *row)
{
    fprintf(out, "%-10s", row->name);
    for (Column c = 0; c < COLUMNS; c++) {
        fprintf(out, " %11.2f", row->seconds[c]);
    }
    fprintf(out, "\n");
}

static void print_ratio(const Row *rows, Column ours, Column peer)
{
    const char *worst_name = NULL;
    double worst = INFINITY, logs = 0;

    for (const Row *row = rows; row < rows + ROWS; row++) {
        double ratio = row->seconds[peer] / row->seconds[ours];

        logs += log(ratio) / (double)ROWS;
        if (ratio < worst) {
            worst = ratio;
            worst_name = row->name;
        }
    }
    printf("%s is %.2f times as fast as %s, and at worst %.2f (%s).\n",
           titles[ours], exp(logs), titles[peer], worst, worst_name);
}

static void plot(const Row *rows)
{
    FILE *data = fopen("wide.dat", "w");
    Measurement *gnuplot = on_host(ARGS("gnuplot", SOURCE_DIR "/wide.plt"), "");

    if (!data) {
        err(1, "wide.dat");
    }
    print_titles(data);
    for (size_t i = 0; i < ROWS; i++) {
        print_row(data, &rows[i]);
    }
    fclose(data);
    measure_all(1);
    seconds(gnuplot);
    printf("The plot is " BENCH_DIR "/performance.svg\n");
}

void bench_wide(void)
{
    Row rows[ROWS];

    print_titles(stdout);
    for (size_t i = 0; i < ROWS; i++) {
        rows[i] = measure_row(names[i / G_N_ELEMENTS(sizes)],
                              sizes[i % G_N_ELEMENTS(sizes)]);
        print_row(stdout, &rows[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
        print_ratio(rows, ratios[i].ours, ratios[i].peer);
    }
    plot(rows);
}
