/*
 * "vpmu run": from the options to the exit status
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <unistd.h>

#include "tools/vpmu/commands.h"
#include "tools/vpmu/compare.h"
#include "tools/vpmu/debugger.h"
#include "tools/vpmu/initramfs.h"
#include "tools/vpmu/job.h"
#include "tools/vpmu/notices.h"
#include "tools/vpmu/qemu-args.h"
#include "tools/vpmu/report.h"
#include "tools/vpmu/signals.h"
#include "tools/vpmu/virt.h"

typedef struct RunOptions {
    MachineOptions machine;
    GStrv command;
    GStrv env;
    GStrv rwdirs;
    char *report;
    char *connect;
    char *root, *gdb;
    double timeout;
    gboolean tty, verify, no_cache, dry_run, verbose;
} RunOptions;

static void run_options_clear(RunOptions *o)
{
    machine_options_clear(&o->machine);
    g_strfreev(o->command);
    g_strfreev(o->env);
    g_strfreev(o->rwdirs);
    g_free(o->report);
    g_free(o->connect);
    g_free(o->root);
    g_free(o->gdb);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunOptions, run_options_clear)

static void choose_shell(RunOptions *o)
{
    const char *shell = g_getenv("SHELL");

    o->tty = o->tty || isatty(STDIN_FILENO);
    /* A script must mean the same whoever runs it. */
    if (!o->tty || !shell || !*shell) {
        shell = "/bin/sh";
    }
    g_strfreev(o->command);
    o->command = g_strdupv(STRV((char *)shell));
}

static bool parse_options(RunOptions *o, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        { "rwdir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->rwdirs,
          "Let the command change the host's DIR", "DIR" },
        { "root", 0, 0, G_OPTION_ARG_FILENAME, &o->root, ROOT_HELP, "ROOT" },
        { "env", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->env,
          "Set a variable of the command's environment", "NAME=VALUE" },
        { "timeout", 0, 0, G_OPTION_ARG_DOUBLE, &o->timeout,
          "Give up after this much host time", "SECONDS" },
        { "tty", 0, 0, G_OPTION_ARG_NONE, &o->tty,
          "Give the command a terminal; not repeatable", NULL },
        { "report", 0, 0, G_OPTION_ARG_FILENAME, &o->report,
          "Describe the run in JSON", "FILE" },
        { "verify", 0, 0, G_OPTION_ARG_NONE, &o->verify,
          "Run twice, and say where the runs differ", NULL },
        { "connect", 0, 0, G_OPTION_ARG_FILENAME, &o->connect,
          "Run in a transient domain of this libvirt", "URI" },
        { "gdb", 0, 0, G_OPTION_ARG_FILENAME, &o->gdb, GDB_HELP, "SECONDS" },
        { "no-cache", 0, 0, G_OPTION_ARG_NONE, &o->no_cache,
          "Neither use nor save a snapshot of the boot", NULL },
        { "dry-run", 0, 0, G_OPTION_ARG_NONE, &o->dry_run,
          "Only print QEMU's command line, or the domain's XML", NULL },
        { "verbose", 'v', 0, G_OPTION_ARG_NONE, &o->verbose,
          "Show that command line and the guest's console", NULL },
        { NULL },
    };
    g_autoptr(GOptionContext) context =
        g_option_context_new("[--] [COMMAND [ARGUMENT...]]");
    g_auto(GStrv) rest = g_strdupv(argv);

    g_option_context_set_summary(
        context, "Run COMMAND, or a shell, among the host's files, in a guest "
                 "that has an exact PMU.");
    g_option_context_set_description(
        context, "The exit status is the command's; or 124 on a timeout, 125 "
                 "for an error of\nvpmu's, 126 or 127 if the command cannot be "
                 "run, 255 if the guest dies.");
    g_option_context_set_strict_posix(context, true);
    machine_options_add(&o->machine, context);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse_strv(context, &rest, error)) {
        return false;
    }
    /* GLib leaves the separator in if something like an option follows it. */
    o->command = g_strdupv(rest + (g_strcmp0(rest[1], "--") ? 1 : 2));
    if (!o->command[0]) {
        choose_shell(o);
    }
    return true;
}

static bool check_options(const RunOptions *o, const Machine *machine,
                          GError **error)
{
    if (!check_timeout(o->timeout, error)) {
        return false;
    }
    if (o->root && o->rwdirs) {
        return fail(error,
                    "--rwdir needs the host's files, which --root hides");
    }
    if (o->gdb && (o->verify || o->connect || !machine->lockstep)) {
        return fail(
            error,
            "--gdb needs --mode lockstep, and neither --verify nor --connect");
    }
    if (o->tty && !isatty(STDIN_FILENO)) {
        return fail(error, "--tty needs a terminal on standard input");
    }
    if (o->verify && (o->tty || !machine->lockstep)) {
        return fail(error, "--verify needs a repeatable run, which %s%s is not",
                    o->tty ? "a terminal session" : "--mode ",
                    o->tty ? "" : machine_mode(machine));
    }
    return true;
}

static bool plan_job(Plan *plan, const RunOptions *o, GError **error)
{
    g_autofree char *directory =
        o->root ? g_strdup("/") : share_working_directory(error);
    g_auto(GStrv) environment = NULL;

    if (!directory) {
        return false;
    }
    environment = job_environment(directory, o->tty, o->env, error);
    if (!environment) {
        return false;
    }
    plan->job = job_encode(o->command, environment, directory, o->tty,
                           plan->machine.lockstep);
    plan->share = (Share){
        .writable = share_writable_directories(directory, o->rwdirs, error),
        .commit = true,
        .digest = o->report || o->verify,
        .live = o->tty,
    };
    return plan->share.writable != NULL;
}

static bool make_plan(Plan *plan, const RunOptions *o, GError **error)
{
    if (!machine_init(&plan->machine, &o->machine, error) ||
        !check_options(o, &plan->machine, error) || !plan_job(plan, o, error) ||
        !parse_guest_time("--gdb", o->gdb, &plan->gdb_time, error)) {
        return false;
    }
    plan->machine.pace = o->tty;
    plan->machine.uri = g_strdup(o->connect);
    plan->machine.packed = o->root;
    plan->terminal = o->tty;
    plan->use_cache = !o->no_cache;
    plan->verbose = o->verbose;
    plan->keep_output = o->verify;
    plan->input = input_new(STDIN_FILENO);

    plan->initramfs = initramfs_build(&plan->machine, o->root, error);
    return plan->initramfs != NULL;
}

/* The same run, but for its effects on the host. */
static bool rehearse(const Plan *plan, Outcome *outcome, GError **error)
{
    Plan rehearsal = *plan;

    rehearsal.share.commit = false;
    rehearsal.mute = true;
    input_keep(plan->input);
    if (!guest_run(&rehearsal, outcome, error)) {
        return false;
    }
    input_rewind(plan->input);
    return true;
}

static bool verify(const Outcome *rehearsal, const Outcome *outcome)
{
    g_auto(GStrv) differences = compare_outcomes(rehearsal, outcome);

    for (char **line = differences; *line; line++) {
        notice("verify: %s", *line);
    }
    if (!*differences) {
        notice("verify: the two runs are identical");
    }
    return !*differences;
}

static int execute(const RunOptions *o, const Plan *plan, GError **error)
{
    g_autoptr(ReportFile) report_file = NULL;
    g_autoptr(JsonObject) report = NULL;
    g_auto(Outcome) rehearsal = { 0 };
    g_auto(Outcome) real = { 0 };
    const Outcome *outcome = &real;
    bool verified = true;

    if (o->report) {
        report_file = report_file_new(o->report, error);
        report = report_file ? report_begin(plan, o->command, error) : NULL;
        if (!report) {
            return STATUS_ERROR;
        }
    }
    signals_init(o->timeout);
    if (o->verify && !rehearse(plan, &rehearsal, error)) {
        return STATUS_ERROR;
    }
    if (rehearsal.ending == ENDING_TIMEOUT) {
        outcome = &rehearsal;
    } else if (!guest_run(plan, &real, error)) {
        return STATUS_ERROR;
    }

    print_notices(plan, outcome);
    if (o->verify && outcome->ending != ENDING_TIMEOUT) {
        verified = verify(&rehearsal, outcome);
        if (report) {
            json_object_set_boolean_member(report, "verified", verified);
        }
    }
    if (report) {
        report_finish(report, plan, outcome);
        if (!report_file_write(report_file, report, error)) {
            return STATUS_ERROR;
        }
    }
    return verified ? outcome->status : STATUS_ERROR;
}

static char *describe(const Plan *plan, GError **error)
{
    g_auto(GStrv) arguments = NULL;

    if (plan->machine.uri) {
        return virt_describe(&plan->machine, &plan->share, error);
    }
    arguments = qemu_arguments(&plan->machine, &plan->share);
    return shell_join(arguments);
}

int run_main(char **argv, GError **error)
{
    g_auto(RunOptions) options = { 0 };
    g_auto(Plan) plan = { 0 };

    if (!parse_options(&options, argv, error) ||
        !make_plan(&plan, &options, error)) {
        return STATUS_ERROR;
    }
    if (options.dry_run || options.verbose) {
        g_autofree char *text = describe(&plan, error);
        g_auto(GStrv) lines = NULL;

        if (!text) {
            return STATUS_ERROR;
        }
        if (options.dry_run) {
            puts(text);
            return 0;
        }
        lines =
            options.connect ? g_strsplit(text, "\n", 0) : g_strdupv(STRV(text));
        for (char **line = lines; *line; line++) {
            notice("%s", *line);
        }
    }
    return execute(&options, &plan, error);
}
