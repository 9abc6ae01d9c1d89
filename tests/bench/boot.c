/*
 * The benchmark of booting, on few vCPUs and on many
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/bench.h"
#include "tests/system/bare.h"

#include <stdio.h>

#define SMP BUILD_DIR "/tests/guest/smp"

static Measurement *boot_and_work(Emulator emulator, unsigned cpus)
{
    BareSpec spec = { .job = "smp work", .cpus = cpus };

    return measurement_new(emulator_command(emulator, &spec), "status 0\n");
}

typedef struct BootRow {
    unsigned cpus;
    Measurement *stock, *ours, *runner, *cached;
} BootRow;

static void plan_boot(BootRow *row)
{
    g_autofree char *cpus = g_strdup_printf("%u", row->cpus);

    row->stock = boot_and_work(STOCK_ICOUNT, row->cpus);
    row->ours = boot_and_work(LOCKSTEP, row->cpus);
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

void bench_boot(void)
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
