/*
 * Driving the emulator itself from a Criterion test, over QMP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/machine.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define TIME_LIMIT_SECONDS 900
#define MONITOR_FD         3

struct Machine {
    GSubprocess *process;
    FILE *monitor;
    int console;
    char *output;
    JsonNode *message;
    GHashTable *events; /* the names of those that have come */
};

/* The test takes "timeout" with it, and that the emulator. */
static void die_with_test(gpointer unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static GSubprocess *spawn(GSubprocessLauncher *launcher, const BareSpec *spec,
                          const char *const *more)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) bare = bare_arguments(spec);
    g_auto(GStrv) args = NULL;
    GError *error = NULL;
    GSubprocess *process;

    g_strv_builder_add_many(builder, "timeout", "--foreground", "-sKILL",
                            G_STRINGIFY(TIME_LIMIT_SECONDS), "setpriv",
                            "--pdeathsig=KILL", NULL);
    g_strv_builder_addv(builder, (const char **)bare);
    g_strv_builder_addv(builder, (const char **)more);
    args = g_strv_builder_end(builder);

    g_subprocess_launcher_set_cwd(launcher, scratch_directory());
    g_subprocess_launcher_set_child_setup(launcher, die_with_test, NULL, NULL);
    process = g_subprocess_launcher_spawnv(launcher, (const char *const *)args,
                                           &error);
    cr_assert(process, "%s", error->message);
    return process;
}

static JsonObject *receive(Machine *machine)
{
    g_autofree char *line = NULL;
    JsonObject *object;
    size_t size;

    cr_assert_gt(getline(&line, &size, machine->monitor), 0,
                 "the emulator has gone:\n%s", machine_output(machine));
    g_clear_pointer(&machine->message, json_node_unref);
    machine->message = json_from_string(line, NULL);
    object = json_node_get_object(machine->message);
    if (json_object_has_member(object, "event")) {
        g_hash_table_add(
            machine->events,
            g_strdup(json_object_get_string_member(object, "event")));
    }
    return object;
}

static JsonObject *execute(Machine *machine, const char *command,
                           const char *arguments)
{
    JsonObject *reply;

    dprintf(fileno(machine->monitor), "{'execute': '%s', 'arguments': {%s}}\n",
            command, arguments ?: "");
    do {
        reply = receive(machine);
    } while (json_object_has_member(reply, "event"));
    return reply;
}

JsonNode *qmp(Machine *machine, const char *command, const char *arguments)
{
    JsonObject *reply = execute(machine, command, arguments);

    cr_assert(json_object_has_member(reply, "return"), "%s: %s", command,
              json_to_string(machine->message, false));
    return json_object_get_member(reply, "return");
}

const char *qmp_error(Machine *machine, const char *command,
                      const char *arguments)
{
    JsonObject *reply = execute(machine, command, arguments);

    cr_assert(json_object_has_member(reply, "error"), "%s succeeded", command);
    return json_object_get_string_member(
        json_object_get_object_member(reply, "error"), "desc");
}

int64_t machine_query(Machine *machine, const char *path)
{
    Run run = { .report =
                    json_node_get_object(qmp(machine, "query-vpmu", NULL)) };

    return report_int(&run, path);
}

Machine *machine_new_spec(const BareSpec *spec)
{
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDERR_MERGE);
    Machine *machine = g_new0(Machine, 1);
    int ends[2];

    cr_assert(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    machine->monitor = fdopen(ends[0], "r");
    machine->console = memfd_create("console", MFD_CLOEXEC);
    machine->events =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_subprocess_launcher_take_fd(launcher, ends[1], MONITOR_FD);
    g_subprocess_launcher_take_stdout_fd(launcher, dup(machine->console));
    machine->process = spawn(launcher, spec,
                             ARGS("-S", "-action", "shutdown=pause", "-chardev",
                                  "socket,id=qmp,fd=" G_STRINGIFY(MONITOR_FD),
                                  "-mon", "qmp,mode=control"));
    g_subprocess_launcher_close(launcher);

    receive(machine);
    qmp(machine, "qmp_capabilities", NULL);
    return machine;
}

void machine_free(Machine *machine)
{
    g_subprocess_send_signal(machine->process, SIGTERM);
    g_subprocess_wait(machine->process, NULL, NULL);
    g_object_unref(machine->process);
    fclose(machine->monitor);
    close(machine->console);
    g_free(machine->output);
    json_node_unref(machine->message);
    g_hash_table_unref(machine->events);
    g_free(machine);
}

bool machine_is_on(Machine *machine)
{
    /* Any event that is due comes before a reply. */
    qmp(machine, "query-status", NULL);
    return !g_hash_table_contains(machine->events, "SHUTDOWN");
}

void machine_await_event(Machine *machine, const char *name)
{
    while (!g_hash_table_contains(machine->events, name)) {
        receive(machine);
    }
}

void machine_await_output(Machine *machine, const char *text)
{
    for (;;) {
        bool on = machine_is_on(machine);

        if (strstr(machine_output(machine), text)) {
            return;
        }
        cr_assert(on, "no \"%s\" in:\n%s", text, machine->output);
        g_usleep(1000);
    }
}

static void migrate(Machine *machine, const char *command)
{
    qmp(machine, "migrate-set-parameters", "'max-bandwidth': 0");
    qmp(machine, command, "'uri': 'file:state'");
    for (;;) {
        const char *status = json_object_get_string_member_with_default(
            json_node_get_object(qmp(machine, "query-migrate", NULL)), "status",
            "");

        if (g_str_equal(status, "completed")) {
            return;
        }
        cr_assert_str_neq(status, "failed", "%s", machine_output(machine));
        g_usleep(1000);
    }
}

void machine_save(Machine *machine)
{
    migrate(machine, "migrate");
}

void machine_load(Machine *machine)
{
    migrate(machine, "migrate-incoming");
}

const char *machine_output(Machine *machine)
{
    g_autoptr(GMappedFile) file =
        g_mapped_file_new_from_fd(machine->console, false, NULL);
    GString *text = g_string_new_len(g_mapped_file_get_contents(file),
                                     (gssize)g_mapped_file_get_length(file));

    g_string_replace(text, "\r", "", 0);
    g_free(machine->output);
    return machine->output = g_string_free(text, false);
}

const char *machine_finish(Machine *machine)
{
    machine_await_event(machine, "SHUTDOWN");
    assert_contains(machine_output(machine), "status 0\n");
    return machine->output;
}

char *machine_refusal_spec(const BareSpec *spec)
{
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(
        G_SUBPROCESS_FLAGS_STDOUT_SILENCE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
    g_autoptr(GSubprocess) process =
        spawn(launcher, spec, ARGS("-no-user-config"));
    char *reason;

    cr_assert(g_subprocess_communicate_utf8(process, NULL, NULL, NULL, &reason,
                                            NULL));
    cr_assert(g_subprocess_get_if_exited(process), "it crashed: %s", reason);
    cr_assert_eq(g_subprocess_get_exit_status(process), 1, "%s", reason);
    return reason;
}
