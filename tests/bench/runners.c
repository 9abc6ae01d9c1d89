/*
 * The ways to run a workload
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/bench/bench.h"

#include <err.h>

#define PLUGINS BENCH_DIR "/qemu-plugins.build"
#define ICOUNT  "-icount", "shift=0,sleep=off"
#define BOOTED  "booted"

Measurement *on_host(const char *const *command, const char *expected)
{
    return measurement_new(g_strdupv((GStrv)command), expected);
}

Measurement *under(const Workload *w, const char *prefix)
{
    g_autofree char *script = g_strdup_printf(
        "%s root/workloads/%s root/inputs %s", prefix, w->name, w->size);

    return on_host(ARGS("sh", "-c", script, VPMU), w->digest);
}

Workload workload_new(const char *name, const char *size)
{
    Workload w = { .name = name, .size = size, .digest = "  -\n" };

    w.native = under(&w, "");
    measure_all(ROUNDS);
    seconds(w.native);
    w.digest = g_strdup(w.native->output);
    return w;
}

GStrv emulator_command(Emulator emulator, const BareSpec *spec)
{
    const struct {
        const char *program;
        const char *const *args;
    } emulators[] = {
        [LOCKSTEP] = { NULL, ARGS("-device", "vpmu,lockstep=on") },
        [STOCK_TCG] = { "bench/qemu-stock", ARGS("-accel", "tcg") },
        [STOCK_ICOUNT] = { "bench/qemu-stock", ARGS(ICOUNT) },
        [INSN_PLUGIN] = { "bench/qemu-plugins",
                          ARGS(ICOUNT, "-plugin",
                               PLUGINS
                               "/tests/tcg/plugins/libinsn.so,inline=on") },
        [CACHE_PLUGIN] = { "bench/qemu-plugins",
                           ARGS("-plugin",
                                PLUGINS "/contrib/plugins/libcache.so") },
    };
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    BareSpec chosen = *spec;
    g_auto(GStrv) machine = NULL;

    chosen.emulator = emulators[emulator].program;
    machine = bare_arguments(&chosen);
    g_strv_builder_addv(command, (const char **)machine);
    g_strv_builder_addv(command, (const char **)emulators[emulator].args);
    return g_strv_builder_end(command);
}

Measurement *in_qemu(const Workload *w, Emulator emulator)
{
    g_autofree char *job = g_strdup_printf(
        "mount -r /dev/vda /tmp && mount --bind /dev /tmp/dev && "
        "mount -t tmpfs tmp /tmp/tmp && echo " BOOTED
        " && PATH=/usr/bin:$PATH chroot /tmp /workloads/%s /inputs %s",
        w->name, w->size);
    BareSpec spec = {
        .job = job,
        .args = ARGS("-m", "1G", "-drive",
                     "file=root.img,format=raw,if=virtio,readonly=on"),
    };
    Measurement *m =
        measurement_new(emulator_command(emulator, &spec), w->digest);

    m->start = BOOTED;
    m->end = "status 0";
    return m;
}

double seconds(const Measurement *m)
{
    if (m->failed) {
        errx(1, "%s failed:\n%s", g_strjoinv(" ", m->command), m->output);
    }
    return m->seconds;
}
