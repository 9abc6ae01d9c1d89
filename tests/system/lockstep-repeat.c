/*
 * A racy guest does the same whatever the host does to its emulator
 *
 * Built twice: for small machines, and with LONG for large ones.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/machine.h"

#include <unistd.h>

#define RACE      "racy /dev/vda"
#define DISK_SIZE (4 << 20)

typedef struct Trial {
    unsigned cpus;
    const char *device;
    const char *job;
    const char *emulator;
    const char *accel;
    Machine *machine;
    GString *console; /* of the emulators before the current one */
    int64_t distance; /* the progress() of a whole run */
    unsigned saves_in_race;
    bool flushed; /* its translation cache */
} Trial;

static void start(Trial *trial, bool incoming)
{
    trial->machine =
        machine_new(.job = trial->job, .cpus = trial->cpus,
                    .emulator = trial->emulator,
                    .args = ARGS("-device", trial->device, "-accel",
                                 trial->accel ?: "tcg", "-drive",
                                 "file=disk,format=raw,if=virtio",
                                 incoming ? "-incoming" : NULL, "defer"));
    if (incoming) {
        machine_load(trial->machine);
    }
    qmp(trial->machine, "cont", NULL);
}

/* How far the race has come: the last vCPU does little else in user mode. */
static int64_t progress(Trial *trial)
{
    g_autofree char *path =
        g_strdup_printf("$.cpus[%u].user.instructions", trial->cpus - 1);

    return machine_query(trial->machine, path);
}

/* Returns the console, every tally, the clock and a digest of the disk. */
static char *outcome(Trial *trial, void (*disturb)(Trial *trial))
{
    g_autofree char *disk = g_build_filename(scratch_directory(), "disk", NULL);
    g_autofree char *truth = NULL;
    g_autoptr(Run) sum = NULL;

    scratch_write("disk", "");
    cr_assert_eq(truncate(disk, DISK_SIZE), 0);
    trial->console = g_string_new(NULL);
    start(trial, false);
    if (disturb) {
        disturb(trial);
    }
    g_string_append(trial->console, machine_finish(trial->machine));
    trial->distance = progress(trial);
    trial->flushed = g_regex_match_simple(
        "TB flush count +[1-9]",
        json_node_get_string(qmp(trial->machine, "human-monitor-command",
                                 "'command-line': 'info jit'")),
        0, 0);
    truth = json_to_string(qmp(trial->machine, "query-vpmu", NULL), true);
    machine_free(trial->machine);

    sum = host_shell("sha256sum disk");
    g_string_append_printf(trial->console, "%s%s", sum->out, truth);
    return g_string_free(trial->console, false);
}

static void burn(gpointer done, gpointer unused)
{
    while (!g_atomic_int_get((int *)done)) {
        g_thread_self();
    }
}

static void load_the_host(Trial *trial)
{
    GThreadPool *pool = g_thread_pool_new(burn, NULL, -1, false, NULL);
    int done = false;

    for (unsigned i = 0; i < g_get_num_processors(); i++) {
        g_thread_pool_push(pool, &done, NULL);
    }
    machine_await_event(trial->machine, "SHUTDOWN");
    g_atomic_int_set(&done, true);
    g_thread_pool_free(pool, false, true);
}

static void poll_the_monitor(Trial *trial)
{
    while (machine_is_on(trial->machine)) {
        qmp(trial->machine, "query-vpmu", NULL);
        qmp(trial->machine, "human-monitor-command",
            "'command-line': 'info registers'");
    }
}

/* Returns false if it is too late. */
static bool stop(Trial *trial)
{
    qmp(trial->machine, "stop", NULL);
    return machine_is_on(trial->machine);
}

static void stop_and_continue(Trial *trial)
{
    while (stop(trial)) {
        qmp(trial->machine, "cont", NULL);
        g_usleep(2000);
    }
}

static void move_to_a_new_emulator(Trial *trial)
{
    machine_save(trial->machine);
    g_string_append(trial->console, machine_output(trial->machine));
    machine_free(trial->machine);
    start(trial, true);
}

/* Once in the boot, and then at each quarter of the race. */
static void save_and_restore(Trial *trial)
{
    int64_t next = 0;

    for (g_usleep(200000); stop(trial); g_usleep(1000)) {
        if (progress(trial) >= next) {
            trial->saves_in_race += next && progress(trial) < trial->distance;
            next += trial->distance / 4 + 1;
            move_to_a_new_emulator(trial);
        } else {
            qmp(trial->machine, "cont", NULL);
        }
    }
}

static void assert_same(const char *expected, char *found, const char *when)
{
    cr_assert(g_str_equal(expected, found),
              "%s:\n%.1500s\ninstead of:\n%.1500s", when, found, expected);
    g_free(found);
}

static void check_repeats(unsigned cpus, const char *device, const char *job)
{
    Trial trial = { .cpus = cpus, .device = device, .job = job };
    Trial tiny = {
        .cpus = cpus, .device = device, .job = job, .accel = "tcg,tb-size=4"
    };
    g_autofree char *calm = outcome(&trial, NULL);

    assert_contains(calm, " updates lost");
    cr_assert(!strstr(calm, " 0 updates lost"), "the workload has no race");

    assert_same(calm, outcome(&trial, load_the_host), "under load");
    assert_same(calm, outcome(&trial, poll_the_monitor), "when polled");
    assert_same(calm, outcome(&trial, stop_and_continue), "when stopped");
    /* A busy host may keep this test waiting until the race is over. */
    for (int tries = 0; !trial.saves_in_race; tries++) {
        cr_assert_lt(tries, 10, "no save fell within the race");
        assert_same(calm, outcome(&trial, save_and_restore), "when restored");
    }
    assert_same(calm, outcome(&tiny, NULL), "with a tiny translation cache");
    cr_assert(tiny.flushed);
#ifdef LONG
    trial.emulator = "tests/qemu-clang";
    assert_same(calm, outcome(&trial, NULL), "when built by Clang");
#endif
}

Test(repeat, on_2_vcpus)
{
    check_repeats(2, "vpmu,lockstep=on", RACE);
}

Test(repeat, on_8_vcpus_with_a_seed)
{
    check_repeats(8, "vpmu,lockstep=on,seed=5", RACE);
}

Test(repeat, with_models_that_start_late)
{
    check_repeats(3, "vpmu,lockstep=on,llc=512K", RACE " models");
}

#ifdef LONG
Test(repeat, with_detailed_timing)
{
    check_repeats(3, "vpmu,lockstep=on,timing=detailed,llc=512K,quantum=1000",
                  RACE " models");
}

Test(repeat, on_64_vcpus)
{
    check_repeats(64, "vpmu,lockstep=on", RACE);
}

Test(repeat, on_272_vcpus)
{
    check_repeats(272, "vpmu,lockstep=on", RACE);
}
#endif
