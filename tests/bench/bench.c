/*
 * vpmu beside its peers: "bench [mix|boot]..."
 *
 * docs/performance.md describes the workloads.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/measure.h"
#include "tests/system/bare.h"

#include <err.h>
#include <stdio.h>

#define ROUNDS 3

#define VPMU          BUILD_DIR "/vpmu"
#define SMP           BUILD_DIR "/tests/guest/smp"
#define MIX           BUILD_DIR "/tests/bench/mix"
#define JOB_SUCCEEDED "status 0\n"

typedef enum Emulator {
    LOCKSTEP,
    STOCK_TCG,
    STOCK_ICOUNT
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
    };
    BareSpec spec = {
        .job = job,
        .cpus = cpus,
        .args = args[emulator],
        .emulator = emulator == LOCKSTEP ? NULL : "bench/qemu-stock",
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

typedef struct MixRow {
    const char *name;
    Measurement *job;
    Measurement *start; /* what is subtracted from it, if anything */
} MixRow;

static MixRow mix_in_qemu(const char *name, Emulator emulator, const char *sums)
{
    return (MixRow){ name, in_qemu(emulator, 1, "mix /bin/mix.txt", sums),
                     in_qemu(emulator, 1, "true", JOB_SUCCEEDED) };
}

static double net_seconds(const MixRow *row)
{
    return seconds(row->job) - (row->start ? seconds(row->start) : 0);
}

static void bench_mix(void)
{
    Measurement *native = on_host(ARGS(MIX, MIX ".txt"), "  -\n");

    /* Every runner has to print the first two checksums of this. */
    measure_all(ROUNDS);
    const char *sums = g_strndup(native->output, 64 + 4 + 32);
    const MixRow rows[] = {
        mix_in_qemu("vpmu in plain QEMU", LOCKSTEP, sums),
        { "vpmu run -- perf stat",
          on_host(ARGS(VPMU, "run", "perf", "stat", MIX, MIX ".txt"), sums),
          on_host(ARGS(VPMU, "run", "true"), "") },
        mix_in_qemu("stock icount", STOCK_ICOUNT, sums),
        { "cachegrind, instructions only",
          on_host(ARGS("valgrind", "--tool=cachegrind", "--cache-sim=no",
                       "--trace-children=yes", "--log-file=/dev/null",
                       "--cachegrind-out-file=/dev/null", MIX, MIX ".txt"),
                  sums),
          NULL },
        mix_in_qemu("stock TCG, counting nothing", STOCK_TCG, sums),
        { "native", native, NULL },
    };

    measure_all(ROUNDS);
    printf("%-32s %8s %14s\n", "mix, less the boot", "seconds", "times vpmu's");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        printf("%-32s %8.2f %14.2f\n", rows[i].name, net_seconds(&rows[i]),
               net_seconds(&rows[i]) / net_seconds(&rows[0]));
    }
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
    const char *const *names =
        argc > 1 ? (const char *const *)argv + 1 : ARGS("mix", "boot");

    setlinebuf(stdout);
    for (; *names; names++) {
        if (g_str_equal(*names, "mix")) {
            bench_mix();
        } else if (g_str_equal(*names, "boot")) {
            bench_boot();
        } else {
            errx(2, "'%s' is neither mix nor boot", *names);
        }
        printf("\n");
    }
    return 0;
}
