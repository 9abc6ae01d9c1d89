/*
 * One guest, from power-on to the end of its command
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <stdio.h>

#include "tools/vpmu/boot.h"
#include "tools/vpmu/debugger.h"
#include "tools/vpmu/json.h"
#include "tools/vpmu/signals.h"

#define CONSOLE_KEPT    (64 * KiB)
#define CONSOLE_POLL_US (200 * G_TIME_SPAN_MILLISECOND)

/* Unlike a pvpanic device, these need no driver in the guest. */
#define PANIC_BEGINS "Kernel panic - not syncing"
/* A kernel that spins instead of rebooting: told to, or too early to know. */
#define PANIC_ENDS "---[ end " PANIC_BEGINS

typedef struct Guest {
    const Plan *plan;
    Outcome *outcome;
    Boot *boot;
    Emulator *emulator;
    Streams *streams;
    int64_t next_console_poll;
    bool panicked;
    int *debugger; /* its socket, once it has been invited */
} Guest;

void plan_clear(Plan *plan)
{
    machine_clear(&plan->machine);
    g_strfreev(plan->share.writable);
    g_clear_pointer(&plan->initramfs, g_bytes_unref);
    g_clear_pointer(&plan->job, g_bytes_unref);
    g_clear_pointer(&plan->input, input_free);
}

static void outcome_init(Outcome *outcome, const Plan *plan)
{
    *outcome = (Outcome){ .console = g_string_new(NULL) };
    for (size_t i = 0; i < G_N_ELEMENTS(outcome->records); i++) {
        if (plan->share.digest) {
            outcome->records[i].digest = digest_new();
        }
        if (plan->keep_output) {
            outcome->records[i].start = g_byte_array_new();
        }
    }
}

void outcome_clear(Outcome *outcome)
{
    for (size_t i = 0; i < G_N_ELEMENTS(outcome->records); i++) {
        g_free(outcome->records[i].digest);
        g_clear_pointer(&outcome->records[i].start, g_byte_array_unref);
    }
    g_clear_pointer(&outcome->pmu, json_object_unref);
    g_strfreev(outcome->discarded);
    g_strfreev(outcome->inputs);
    if (outcome->console) {
        g_string_free(outcome->console, true);
    }
}

const char *ending_name(Ending ending)
{
    static const char *const names[] = {
        [ENDING_EXIT] = "exit",
        [ENDING_TIMEOUT] = "timeout",
        [ENDING_PANIC] = "panic",
        [ENDING_REBOOT] = "reboot",
        [ENDING_POWER_OFF] = "power-off",
        [ENDING_STUCK] = "stuck",
        [ENDING_DEADLOCK] = "deadlock",
        [ENDING_GUEST_TIMEOUT] = "guest-timeout",
    };

    return names[ending];
}

static bool read_console(Guest *g, GError **error)
{
    g_autofree char *text = emulator_read_console(g->emulator, error);
    GString *console = g->outcome->console;

    if (!text) {
        return false;
    }
    if (g->plan->verbose) {
        fputs(text, stderr);
    }
    g_string_append(console, text);
    if (console->len > CONSOLE_KEPT) {
        size_t excess = console->len - CONSOLE_KEPT;

        g_string_erase(console, 0, (gssize)excess);
        g->outcome->boot_console -= MIN(g->outcome->boot_console, excess);
    }
    g->panicked = g->panicked || strstr(console->str, PANIC_ENDS);
    g->next_console_poll = g_get_monotonic_time() + CONSOLE_POLL_US;
    return !g->plan->machine.kvm || emulator_check_kvm(g->emulator, error);
}

static bool awaits_debugger(const Guest *g)
{
    return g->plan->gdb_time && *g->debugger < 0;
}

static bool invite_debugger(Guest *g, GError **error)
{
    *g->debugger = debugger_invite(g->emulator, &g->plan->machine, error);
    return *g->debugger >= 0 &&
           emulator_hold_at(g->emulator, g->plan->time_limit, error);
}

static bool has_stopped(const Guest *g)
{
    return g->emulator->shutdown_reason || g->emulator->stuck || g->panicked ||
           (g->emulator->held_at && !awaits_debugger(g));
}

static bool start_command(Guest *g, GError **error)
{
    if (!read_console(g, error)) {
        return false;
    }
    g->outcome->booted = true;
    g->outcome->boot_console = g->outcome->console->len;
    return boot_complete(g->boot, g->emulator, error) &&
           streams_start(g->streams, error);
}

static bool serve(Guest *g, GError **error)
{
    while (streams_phase(g->streams) != STREAMS_FINISHED && !timed_out()) {
        struct pollfd fds[1 + STREAMS_POLL_FDS] = {
            { .fd = g->emulator->monitor, .events = POLLIN },
        };
        bool stopped = has_stopped(g);
        int ready;

        streams_prepare(g->streams, fds + 1);
        ready =
            poll(fds, G_N_ELEMENTS(fds), stopped ? 0 : CONSOLE_POLL_US / 1000);
        if (ready < 0 && errno != EINTR) {
            return fail_errno(error, "cannot wait for the guest");
        }
        if (stopped && ready == 0) {
            break; /* its last output has been shown */
        }
        if (!streams_dispatch(g->streams, fds + 1, error) ||
            (fds[0].revents && !emulator_receive(g->emulator, error))) {
            return false;
        }
        if (g_get_monotonic_time() >= g->next_console_poll &&
            !read_console(g, error)) {
            return false;
        }
        if (g->emulator->held_at && awaits_debugger(g) &&
            !invite_debugger(g, error)) {
            return false;
        }
        if (streams_phase(g->streams) == STREAMS_BOOTED &&
            !start_command(g, error)) {
            return false;
        }
    }
    return true;
}

static bool read_paths(Guest *g, const char *property, GStrv *paths,
                       GError **error)
{
    g_autofree char *arguments = g_strdup_printf(
        "{\"path\":\"/machine/peripheral/%s\",\"property\":\"%s\"}",
        QEMU_ROOT_ID, property);
    g_autoptr(JsonNode) result = NULL;

    if (g->plan->machine.packed) {
        *paths = g_new0(char *, 1);
        return true;
    }
    if (!emulator_call(g->emulator, "qom-get", arguments, &result, error)) {
        return false;
    }
    *paths = json_array_to_strv(json_node_get_array(result));
    return true;
}

static bool collect(Guest *g, GError **error)
{
    g_autoptr(JsonNode) pmu = NULL;

    if (!emulator_call(g->emulator, "stop", NULL, NULL, error) ||
        !emulator_call(g->emulator, "query-vpmu", NULL, &pmu, error)) {
        return false;
    }
    g->outcome->pmu = json_node_dup_object(pmu);
    return read_console(g, error) &&
           read_paths(g, "discarded", &g->outcome->discarded, error) &&
           read_paths(g, "inputs", &g->outcome->inputs, error);
}

static bool conclude(Guest *g, GError **error)
{
    Outcome *outcome = g->outcome;

    if (streams_phase(g->streams) == STREAMS_FINISHED) {
        const JobResult *result = streams_result(g->streams);

        if (!result) {
            return fail(error, "the guest sent a malformed result");
        }
        if (result->error[0]) {
            return fail(error, "in the guest: %s", result->error);
        }
        outcome->ending = result->deadlocked ? ENDING_DEADLOCK : ENDING_EXIT;
        outcome->status =
            result->deadlocked ? STATUS_GUEST_DIED : result->status;
        outcome->cut_short = result->cut_short;
        return true;
    }

    outcome->status = STATUS_GUEST_DIED;
    if (!has_stopped(g)) {
        outcome->ending = ENDING_TIMEOUT;
        outcome->status = STATUS_TIMEOUT;
        outcome->awaited_stdin = streams_await_stdin(g->streams);
    } else if (!g_strcmp0(g->emulator->shutdown_reason, "host-signal")) {
        return fail(error, "the emulator was ended by a signal");
    } else if (strstr(outcome->console->str, PANIC_BEGINS)) {
        outcome->ending = ENDING_PANIC;
    } else if (g->emulator->held_at) {
        outcome->ending = ENDING_GUEST_TIMEOUT;
    } else if (g->emulator->stuck) {
        outcome->ending = ENDING_STUCK;
    } else if (g_str_equal(g->emulator->shutdown_reason, "guest-shutdown")) {
        outcome->ending = ENDING_POWER_OFF;
    } else {
        outcome->ending = ENDING_REBOOT;
    }
    return true;
}

bool guest_run(const Plan *plan, Outcome *outcome, GError **error)
{
    const StreamsConfig config = { .job = plan->job,
                                   .input = plan->input,
                                   .terminal = plan->terminal,
                                   .mute = plan->mute,
                                   .records = outcome->records };
    g_autoptr(Boot) boot = boot_new(plan);
    g_autoptr(Emulator) emulator = NULL;
    g_autoptr(Streams) streams = NULL;
    g_autofree char *messages = NULL;
    auto_fd debugger = -1;
    Guest guest;

    outcome_init(outcome, plan);
    emulator = boot_start(boot, &outcome->from_cache, error);
    if (!emulator) {
        return false;
    }
    streams = streams_new(emulator->streams, &config);
    guest = (Guest){ .plan = plan,
                     .outcome = outcome,
                     .boot = boot,
                     .emulator = emulator,
                     .streams = streams,
                     .debugger = &debugger,
                     .next_console_poll =
                         g_get_monotonic_time() + CONSOLE_POLL_US };
    if (!serve(&guest, error) || !collect(&guest, error)) {
        return false;
    }
    if (awaits_debugger(&guest)) {
        notice("the run has ended before the time of --gdb");
    }
    messages = emulator_read_messages(emulator);
    if (*messages) {
        notice("%s", g_strdelimit(messages, "\n", ' '));
    }
    return conclude(&guest, error);
}
