/*
 * vpmu beside its peers: "bench [mix|models|boot]..."
 *
 * docs/performance.md describes the workloads.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/measure.h"
#include "tests/system/bare.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define ROUNDS 3

#define VPMU          BUILD_DIR "/vpmu"
#define SMP           BUILD_DIR "/tests/guest/smp"
#define INPUT         BUILD_DIR "/tests/bench/mix.txt"
#define JOB_SUCCEEDED "status 0\n"

typedef enum Emulator {
    LOCKSTEP,
    STOCK_TCG,
    STOCK_ICOUNT,
    CACHE_PLUGIN,
} Emulator;

static Measurement *on_host(const char *const *command, const char *expected)
{
    return measurement_new(g_strdupv((GStrv)command), expected);
}

static Measurement *in_qemu(Emulator emulator, unsigned cpus, const char *job,
                            const char *expected)
{
    const char *const *args[] = {
        [LOCKSTEP] = ARGS("-device", "vpmu,lockstep=on"),
        [STOCK_ICOUNT] = ARGS("-icount", "shift=0,sleep=off"),
        [CACHE_PLUGIN] =
            ARGS("-plugin", BUILD_DIR
                 "/bench/qemu-plugins.build/contrib/plugins/libcache.so"),
    };
    BareSpec spec = {
        .job = job,
        .cpus = cpus,
        .args = args[emulator],
        .emulator = emulator == LOCKSTEP     ? NULL :
                    emulator == CACHE_PLUGIN ? "bench/qemu-plugins" :
                                               "bench/qemu-stock",
        .initramfs =
            g_str_has_prefix(job, "smp") ? NULL : "tests/bench/initramfs",
    };

    return measurement_new(bare_arguments(&spec), expected);
}

static double seconds(const Measurement *m)
{
    if (m->failed) {
        errx(1, "%s failed:\n%s", g_strjoinv(" ", m->command), m->output);
    }
    return m->seconds;
}

typedef struct Row {
    const char *name;
    Measurement *job;
    Measurement *start; /* what is subtracted from it, if anything */
} Row;

typedef struct Workload {
    const char *name;
    char *path;
    Measurement *native;
    char *digest; /* its first line, which every runner has to print too */
} Workload;

static Workload workload_new(const char *name)
{
    Workload w = { .name = name };

    w.path = g_strconcat(BUILD_DIR "/tests/bench/", name, NULL);
    w.native = on_host(ARGS(w.path, INPUT), "  -\n");
    measure_all(ROUNDS);
    w.digest = g_strndup(w.native->output, strcspn(w.native->output, "\n"));
    return w;
}

static Row row_in_qemu(const char *name, const Workload *w, Emulator emulator)
{
    g_autofree char *job = g_strconcat(w->name, " /bin/mix.txt", NULL);

    return (Row){ name, in_qemu(emulator, 1, job, w->digest),
                  in_qemu(emulator, 1, "true", JOB_SUCCEEDED) };
}

/* @prefix is a command line that takes the workload's as its arguments. */
static Row row_under(const char *name, const Workload *w, const char *prefix)
{
    g_autofree char *script = g_strconcat(prefix, " \"$@\"", NULL);
    bool in_guest = g_str_has_prefix(prefix, "$0");

    return (Row){ name,
                  on_host(ARGS("sh", "-c", script, VPMU, w->path, INPUT),
                          w->digest),
                  in_guest ? on_host(ARGS(VPMU, "run", "true"), "") : NULL };
}

static double net_seconds(const Row *row)
{
    return seconds(row->job) - (row->start ? seconds(row->start) : 0);
}

static void compare(const Workload *w, const Row *rows, size_t count)
{
    measure_all(ROUNDS);
    printf("%-44s %8s %14s\n", w->name, "seconds", "to the first");
    for (size_t i = 0; i < count; i++) {
        printf("%-44s %8.2f %14.2f\n", rows[i].name, net_seconds(&rows[i]),
               net_seconds(&rows[i]) / net_seconds(&rows[0]));
    }
}

#define PERF_STAT   "$0 run perf stat -e instructions,cycles,branches"
#define PERF_RECORD "$0 run perf record -qo /dev/null -c 4000000"

#define CACHEGRIND                                                          \
    "valgrind --tool=cachegrind --trace-children=yes --log-file=/dev/null " \
    "--cachegrind-out-file=/dev/null"

static void bench_mix(void)
{
    const Workload w = workload_new("mix");
    const Row rows[] = {
        row_in_qemu("vpmu in plain QEMU", &w, LOCKSTEP),
        row_under("vpmu run, exact events", &w, PERF_STAT),
        row_under("vpmu run, plain perf stat", &w, "$0 run perf stat"),
        row_in_qemu("stock icount", &w, STOCK_ICOUNT),
        row_under("cachegrind, instructions only", &w,
                  CACHEGRIND " --cache-sim=no"),
        row_in_qemu("stock TCG, counting nothing", &w, STOCK_TCG),
        { "native", w.native, NULL },
    };

    compare(&w, rows, G_N_ELEMENTS(rows));
}

static void bench_models(const char *name)
{
    const Workload w = workload_new(name);
    const Row rows[] = {
        row_under("vpmu run, cache and branch events", &w,
                  PERF_STAT ",cache-misses,branch-misses"),
        row_under("cachegrind, cache and branch simulation", &w,
                  CACHEGRIND " --cache-sim=yes --branch-sim=yes"),
        row_in_qemu("stock TCG with its cache plugin", &w, CACHE_PLUGIN),
    };
    const Row *records;

    compare(&w, rows, G_N_ELEMENTS(rows));
    records = (const Row[]){
        row_under("vpmu run, perf record", &w, PERF_RECORD),
        row_under("vpmu run, perf record -b", &w, PERF_RECORD " -b"),
    };
    compare(&w, records, 2);
}

typedef struct BootRow {
    unsigned cpus;
    Measurement *stock, *ours, *runner, *cached;
} BootRow;

static void plan_boot(BootRow *row)
{
    g_autofree char *cpus = g_strdup_printf("%u", row->cpus);

    row->stock = in_qemu(STOCK_ICOUNT, row->cpus, "smp work", JOB_SUCCEEDED);
    row->ours = in_qemu(LOCKSTEP, row->cpus, "smp work", JOB_SUCCEEDED);
    row->runner = on_host(
        ARGS(VPMU, "run", "--no-cache", "--cpus", cpus, SMP, "work"), "");
    row->cached = on_host(ARGS(VPMU, "run", "--cpus", cpus, "true"), "");
}

static void print_cell(const Measurement *m, const Measurement *stock)
{
    printf(" | %6.2f s %4ld MB", seconds(m), m->megabytes);
    if (stock->failed) {
        printf(" %7s", "-");
    } else {
        printf(" %6.1fx", stock->seconds / m->seconds);
    }
}

static void print_boot(const BootRow *row)
{
    printf("%5u", row->cpus);
    if (row->stock->failed) {
        printf(" | %12s", "fails");
    } else {
        printf(" | %10.2f s", row->stock->seconds);
    }
    print_cell(row->ours, row->stock);
    print_cell(row->runner, row->stock);
    print_cell(row->cached, row->stock);
    printf("\n");
}

static void bench_boot(void)
{
    BootRow rows[] = {
        { .cpus = 1 }, { .cpus = 16 }, { .cpus = 64 }, { .cpus = 272 }
    };
    Measurement *uncached, *alone, *among_idle;

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        plan_boot(&rows[i]);
    }
    uncached =
        on_host(ARGS(VPMU, "run", "--no-cache", "--cpus", "272", "true"), "");
    alone = on_host(ARGS(VPMU, "run", SMP, "alone"), "");
    among_idle = on_host(ARGS(VPMU, "run", "--cpus", "272", SMP, "alone"), "");
    measure_all(ROUNDS);

    printf("boot\nvCPUs | stock icount | %-24s | %-24s | %s\n",
           "vpmu in plain QEMU", "vpmu run --no-cache", "vpmu run -- true");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        print_boot(&rows[i]);
    }
    printf("272 vCPUs take %.1f times as long as 64 (%.1f with vpmu run).\n",
           rows[3].ours->seconds / rows[2].ours->seconds,
           rows[3].runner->seconds / rows[2].runner->seconds);
    printf("The cache starts 272 vCPUs %.1f times as fast.\n",
           seconds(uncached) / rows[3].cached->seconds);
    printf("One busy thread takes %.2f times as long among 272 vCPUs.\n",
           (seconds(among_idle) - rows[3].cached->seconds) /
               (seconds(alone) - rows[0].cached->seconds));
}

int main(int argc, char **argv)
{
    const char *const *names = argc > 1 ? (const char *const *)argv + 1 :
                                          ARGS("mix", "models", "boot");

    setlinebuf(stdout);
    for (; *names; names++) {
        if (g_str_equal(*names, "mix")) {
            bench_mix();
        } else if (g_str_equal(*names, "models")) {
            bench_models("mix");
            bench_models("walk");
        } else if (g_str_equal(*names, "boot")) {
            bench_boot();
        } else {
            errx(2, "'%s' is not mix, models or boot", *names);
        }
        printf("\n");
    }
    return 0;
}
