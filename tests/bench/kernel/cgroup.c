/*
 * Three ways to count for cgroups, side by side: see docs/cgroups.md
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/kernel/guest-run.h"

#include <err.h>
#include <math.h>
#include <stdio.h>

#define EVENTS "instructions,cycles,branches,r1c4,r2c4,r8c4,r81d0,r82d0"

typedef struct Method {
    const char *name;
    const char *kernel;
    const char *command;
} Method;

static const Method methods[] = {
    { "stock", "bperf", "../guest/perf-stock-bpf stat" },
    { "bperf", "bperf", "../guest/perf-stock-bpf stat --bpf-counters" },
    { "shared", "patched", "perf stat --share-counters" },
    { "shared, `-A`", "patched", "perf stat --share-counters -A" },
};
#define SWITCH_METHODS 3

/*
 * Returns NAN if the method has counted nothing.  The unpatched perf would take
 * minutes to print thousands of cgroups, so those are taken on trust.
 */
static double switch_cost(const Method *method, int count, int depth,
                          double *writes)
{
    bool print = count <= 200;
    g_autoptr(GuestRun) run = guest_run(
        method->kernel, 1,
        "set %d %d; list=$(cgroup-ring create $@);"
        "cgroup-ring run $@ | sed s/^/idle-/;"
        "%s %s -a -x, -o /run/counts -e " EVENTS " --for-each-cgroup $list "
        "cgroup-ring run $@;"
        "echo counted $(grep -sc '^[1-9].*,instructions,' /run/counts)",
        count, depth, method->command, print ? "" : "--quiet");

    *writes = figure(run->output, "msr-writes ");
    if (print && figure(run->output, "counted ") != count) {
        return NAN;
    }
    return figure(run->output, "instructions ") -
           figure(run->output, "idle-instructions ");
}

static void plot(const GString *data)
{
    g_autofree char *script = g_strconcat(
        "$costs <<END\n", data->str,
        "END\n"
        "set terminal svg size 640,360 background 'white'\n"
        "set output 'cgroup-switch.svg'\n"
        "set title 'Kernel instructions added to a cgroup switch, 8 events'\n"
        "set xlabel 'cgroups'\n"
        "set logscale x\n"
        "set xrange [2:2000]\n"
        "set xtics (2, 20, 200, 2000)\n"
        "set yrange [0:*]\n"
        "set grid\n"
        "set key below\n"
        "set style data linespoints\n"
        "plot $costs using 1:2 lw 2 pt 5 title 'stock cgroup events', "
        "'' using 1:3 lw 2 pt 9 title 'bperf', "
        "'' using 1:4 lw 2 pt 7 lc rgb '#d55e00' title 'shared counters'\n",
        NULL);

    if (!g_file_set_contents(RESULTS_DIR "/cgroup-switch.plt", script, -1,
                             NULL)) {
        errx(1, "cannot write to %s", RESULTS_DIR);
    }
    g_free(host_run("gnuplot", "cgroup-switch.plt"));
}

static void switches(void)
{
    static const struct {
        int count, depth;
    } cases[] = { { 2, 1 }, { 20, 1 }, { 200, 1 }, { 2000, 1 },
                  { 2, 5 }, { 2, 9 },  { 2, 20 } };
    g_autoptr(GString) data = g_string_new(NULL);

    puts("| Cgroups | Depth | Stock | bperf | Shared | MSR writes of each |\n"
         "|---|---|---|---|---|---|");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double costs[SWITCH_METHODS], writes[SWITCH_METHODS];

        printf("| %d | %d |", cases[i].count, cases[i].depth);
        for (int m = 0; m < SWITCH_METHODS; m++) {
            costs[m] = switch_cost(&methods[m], cases[i].count, cases[i].depth,
                                   &writes[m]);
            if (isnan(costs[m])) {
                printf(" counts nothing |");
            } else {
                printf(" %.0f |", costs[m]);
            }
        }
        printf(" %.3g, %.3g, %.3g |\n", writes[0], writes[1], writes[2]);
        fflush(stdout);
        if (cases[i].depth == 1) {
            g_string_append_printf(data, "%d %f %f %f\n", cases[i].count,
                                   costs[0], costs[1], costs[2]);
        }
    }
    plot(data);
}

/*
 * A first, small run takes out what the kernel allocates only once.  The counts
 * of /proc/meminfo are megabytes off until each CPU has handed in its part.
 */
static void memory(const Method *method, int count)
{
    g_autoptr(GuestRun) run = guest_run(
        method->kernel, 256,
        "%s list=$(cgroup-ring create %d 1);"
        "export kb='echo 1 >/proc/sys/vm/stat_refresh; echo $1 $(($(sed -nE "
        "\"s/^(Slab|Percpu|VmallocUsed):(.*)kB/\\2+/p\" /proc/meminfo) 0))';"
        "%s -a -o /dev/null -e cycles --for-each-cgroup g0 "
        "sh -c \"$kb\" - warm; sleep 2; sh -c \"$kb\" - before;"
        "%s -a --quiet -e " EVENTS " --for-each-cgroup $list sh -c '"
        "sh -c \"$kb\" - during;"
        "echo descriptors $(ls -f /proc/$PPID/fd | grep -c ^[0-9])'",
        g_str_equal(method->kernel, "patched") ? "ulimit -n 1024;" : "", count,
        method->command, method->command);

    printf("| %d | %s | %.0f | %.1f |\n", count, method->name,
           figure(run->output, "descriptors "),
           (figure(run->output, "during ") - figure(run->output, "before ")) *
               1024 / 1e6);
    fflush(stdout);
}

static void memories(void)
{
    puts("\n| Cgroups | Method | Descriptors | Kernel memory, MB |\n"
         "|---|---|---|---|");
    for (int count = 20; count <= 200; count *= 10) {
        for (size_t m = 0; m < G_N_ELEMENTS(methods); m++) {
            memory(&methods[m], count);
        }
    }
}

/* An argument picks one of the two tables. */
int main(int argc, char **argv)
{
    if (argc < 2 || !g_str_equal(argv[1], "memory")) {
        switches();
    }
    if (argc < 2 || !g_str_equal(argv[1], "switch")) {
        memories();
    }
    return 0;
}
