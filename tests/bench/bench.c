/*
 * vpmu beside its peers: "bench [wide|mix|models|sampling|boot]..."
 *
 * docs/performance.md describes the workloads.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/bench.h"

#include <err.h>
#include <stdio.h>
#include <unistd.h>

#define RECORD "perf record -qo /dev/null "

typedef struct Row {
    const char *name;
    Measurement *job;
} Row;

static void compare(const Workload *w, const Row *rows, size_t count)
{
    measure_all(ROUNDS);
    printf("%-44s %8s %14s\n", w->name, "seconds", "to the first");
    for (size_t i = 0; i < count; i++) {
        printf("%-44s %8.2f %14.2f\n", rows[i].name, seconds(rows[i].job),
               seconds(rows[i].job) / seconds(rows[0].job));
    }
}

static void bench_mix(void)
{
    const Workload w = workload_new("mix", "");
    const Row rows[] = {
        { "vpmu in plain QEMU", in_qemu(&w, LOCKSTEP) },
        { "vpmu run, exact events", under(&w, "$0 run " EXACT_EVENTS) },
        { "vpmu run, plain perf stat", under(&w, "$0 run perf stat") },
        { "stock TCG, counting nothing", in_qemu(&w, STOCK_TCG) },
        { "stock icount", in_qemu(&w, STOCK_ICOUNT) },
        { "cachegrind, instructions only",
          under(&w, CACHEGRIND " --cache-sim=no") },
        { "native", w.native },
    };

    compare(&w, rows, G_N_ELEMENTS(rows));
}

static void compare_models(const char *name)
{
    const Workload w = workload_new(name, "");
    const Row rows[] = {
        { "vpmu run, cache and branch events",
          under(&w, "$0 run " EXACT_EVENTS ",cache-misses,branch-misses") },
        { "cachegrind, cache and branch simulation",
          under(&w, CACHEGRIND " --cache-sim=yes --branch-sim=yes") },
        { "stock TCG with its cache plugin", in_qemu(&w, CACHE_PLUGIN) },
    };
    const Row *records;

    compare(&w, rows, G_N_ELEMENTS(rows));
    records = (const Row[]){
        { "vpmu run, perf record", under(&w, "$0 run " RECORD "-c 4000000") },
        { "vpmu run, perf record -b",
          under(&w, "$0 run " RECORD "-c 4000000 -b") },
    };
    compare(&w, records, 2);
}

static void bench_models(void)
{
    compare_models("mix");
    compare_models("walk");
}

/* The host's time for each instruction, be it the workload's or a handler's. */
static void compare_sampling(const char *name, const char *size)
{
    static const char instructions[] = "$.cpus[*].*.instructions";
    const Workload w = workload_new(name, size);
    const Measurement *rare = under(&w, "$0 run --report rare.json " RECORD
                                        "-e instructions -c 1000000000");
    const Measurement *often = under(&w, "$0 run --report often.json " RECORD
                                         "-e instructions -c 100000");
    double more;

    measure_all(ROUNDS);
    more = report_sum("often.json", instructions) /
           report_sum("rare.json", instructions);
    printf("%s: a PMI per 100,000 instructions adds %.1f%% instructions, "
           "%.1f%% host time beyond those, and %ld MB to %ld.\n",
           name, 100 * (more - 1),
           100 * (seconds(often) / seconds(rare) - more),
           often->megabytes - rare->megabytes, rare->megabytes);
}

static void bench_sampling(void)
{
    compare_sampling("mix", "");
    compare_sampling("compile", "20");
}

static const struct {
    const char *name;
    void (*run)(void);
} benchmarks[] = {
    { "wide", bench_wide },     { "mix", bench_mix },
    { "models", bench_models }, { "sampling", bench_sampling },
    { "boot", bench_boot },
};

int main(int argc, char **argv)
{
    int known = 0;

    setlinebuf(stdout);
    if (chdir(BENCH_DIR)) {
        err(1, BENCH_DIR);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(benchmarks); i++) {
        if (argc == 1 || g_strv_contains((const char *const *)argv + 1,
                                         benchmarks[i].name)) {
            benchmarks[i].run();
            printf("\n");
            known++;
        }
    }
    if (known < argc - 1) {
        errx(2, "the benchmarks are wide, mix, models, sampling and boot");
    }
    return 0;
}
