/*
 * The JSON report of a run; docs/running.md describes it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/vpmu/json.h"
#include "tools/vpmu/qemu-args.h"
#include "tools/vpmu/report.h"
#include "tools/vpmu/signals.h"

struct ReportFile {
    char *path;
    /*
     * The file's directory, held open because the guest may put links where
     * it was; or, with no name, a pipe or device to write to.
     */
    int fd;
    char *name;
};

static bool open_destination(ReportFile *file)
{
    g_autofree char *resolved = realpath(file->path, NULL);
    const char *path = resolved ? resolved : file->path;
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat s;

    if (g_str_has_prefix(file->path, "/dev/fd/") ||
        g_str_has_prefix(file->path, "/dev/std") || !*path ||
        g_str_has_suffix(path, "/") ||
        (stat(path, &s) == 0 && !S_ISREG(s.st_mode))) {
        file->fd = open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC);
        return file->fd >= 0;
    }
    file->name = g_path_get_basename(path);
    file->fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return file->fd >= 0 && access(directory, W_OK | X_OK) == 0;
}

ReportFile *report_file_new(const char *path, GError **error)
{
    ReportFile *file = g_new(ReportFile, 1);

    *file = (ReportFile){ .path = g_strdup(path), .fd = -1 };
    if (!open_destination(file)) {
        fail_errno(error, "cannot write the report '%s'", path);
        report_file_free(file);
        return NULL;
    }
    return file;
}

void report_file_free(ReportFile *file)
{
    close_fd(&file->fd);
    g_free(file->path);
    g_free(file->name);
    g_free(file);
}

bool report_file_write(ReportFile *file, JsonObject *report, GError **error)
{
    g_autofree char *json = json_object_to_string(report, true);
    g_autofree char *text = g_strconcat(json, "\n", NULL);

    return report_file_write_text(file, text, error);
}

bool report_file_write_text(ReportFile *file, const char *text, GError **error)
{
    g_autofree char *directory = fd_path(file->fd);
    g_autofree char *path = g_build_filename(directory, file->name, NULL);
    bool written = file->name ? replace_file(path, text, error) :
                                write_fully(file->fd, text, strlen(text)) ||
                                    fail_errno(error, "write failed");

    if (!written) {
        g_prefix_error(error, "cannot write the report '%s': ", file->path);
    }
    return written;
}

static void add_digest(JsonObject *parent, const char *name, GBytes *bytes)
{
    g_autofree char *digest =
        digest_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

    json_object_set_string_member(parent, name, digest);
}

static bool add_file_digest(JsonObject *parent, const char *name,
                            const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = map_file(path, error);

    if (bytes) {
        add_digest(parent, name, bytes);
    }
    return bytes != NULL;
}

static void add_record(JsonObject *parent, const char *name,
                       const Record *record)
{
    JsonObject *object = json_add_object(parent, name);
    g_autofree char *digest = digest_to_string(record->digest);

    json_object_set_int_member(object, "size", (int64_t)record->size);
    json_object_set_string_member(object, "digest", digest);
}

static void add_machine(JsonObject *report, const Machine *machine)
{
    JsonObject *object = json_add_object(report, "machine");
    g_autofree char *arguments = machine_kernel_arguments(machine);

    json_object_set_int_member(object, "cpus", machine->cpus);
    json_object_set_int_member(object, "memory", (int64_t)machine->memory);
    json_add_text(object, "kernel-arguments", arguments);
    json_add_text(object, "properties",
                  machine->properties + !!*machine->properties);
    json_add_text(object, "mode", machine_mode(machine));
    if (machine->lockstep) {
        json_object_set_int_member(object, "quantum", machine->quantum);
        json_object_set_int_member(object, "seed", (int64_t)machine->seed);
    }
}

JsonObject *report_begin(const Plan *plan, GStrv command, GError **error)
{
    g_autoptr(JsonObject) report = json_object_new();
    g_autofree char *qemu = qemu_path();
    JsonObject *inputs;

    json_object_set_int_member(report, "version", REPORT_VERSION);
    json_add_strings(report, "command", command);
    add_machine(report, &plan->machine);
    inputs = json_add_object(report, "inputs");
    if (!add_file_digest(inputs, "emulator", qemu, error) ||
        !add_file_digest(inputs, "kernel", plan->machine.kernel, error)) {
        return NULL;
    }
    add_digest(inputs, "initramfs", plan->initramfs);
    add_digest(inputs, "job", plan->job);
    return g_steal_pointer(&report);
}

static void copy_members(JsonObject *to, JsonObject *from, GStrv names)
{
    for (; *names; names++) {
        json_object_set_member(to, *names,
                               json_object_dup_member(from, *names));
    }
}

#define COPY_MEMBERS(to, from, ...) copy_members(to, from, STRV(__VA_ARGS__))

static void add_inputs(JsonObject *inputs, const Outcome *outcome)
{
    JsonObject *files;

    add_record(inputs, "stdin", &outcome->records[STDIN_FILENO]);
    files = json_add_object(inputs, "files");
    for (char **input = outcome->inputs; *input; input++) {
        g_auto(GStrv) fields = g_strsplit(*input, " ", 2);

        json_object_set_string_member(files, fields[1], fields[0]);
    }
}

/* What a run is told from another by. */
static void add_essence(JsonObject *report, const Outcome *outcome)
{
    json_add_text(report, "ending", ending_name(outcome->ending));
    json_object_set_int_member(report, "status", outcome->status);
    add_record(report, "stdout", &outcome->records[STDOUT_FILENO]);
    add_record(report, "stderr", &outcome->records[STDERR_FILENO]);
    COPY_MEMBERS(report, outcome->pmu, "guest-time", "cpus");
}

char *report_run_digest(const Outcome *outcome)
{
    g_autoptr(JsonObject) essence = json_object_new();
    g_autofree char *text = NULL;

    add_essence(essence, outcome);
    text = json_object_to_string(essence, false);
    return digest_of(text, strlen(text));
}

void report_finish(JsonObject *report, const Plan *plan, const Outcome *outcome)
{
    JsonObject *machine = json_object_get_object_member(report, "machine");
    g_autofree char *digest = report_run_digest(outcome);

    COPY_MEMBERS(machine, outcome->pmu, "profile", "counters", "width",
                 "models");
    add_inputs(json_object_get_object_member(report, "inputs"), outcome);
    json_object_set_boolean_member(report, "repeatable",
                                   plan->machine.lockstep && !plan->terminal &&
                                       outcome->ending != ENDING_TIMEOUT);
    json_object_set_boolean_member(report, "cached-boot", outcome->from_cache);
    json_add_strings(report, "discarded", outcome->discarded);
    COPY_MEMBERS(report, outcome->pmu, "absent-events");
    add_essence(report, outcome);
    json_object_set_string_member(report, "digest", digest);
}
