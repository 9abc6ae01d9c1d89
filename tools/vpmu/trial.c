/*
 * A run that nobody watches: what "check" and "compare" are made of
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <unistd.h>

#include "tools/init/job.h"
#include "tools/vpmu/initramfs.h"
#include "tools/vpmu/job.h"
#include "tools/vpmu/kernel.h"
#include "tools/vpmu/signals.h"
#include "tools/vpmu/trial.h"

#define DEFAULT_TIMEOUT 1800

bool trial_options_parse(TrialOptions *o, GOptionContext *context, char **argv,
                         GError **error)
{
    const GOptionEntry entries[] = {
        { "root", 0, 0, G_OPTION_ARG_FILENAME, &o->root, ROOT_HELP, "ROOT" },
        { "timeout", 0, 0, G_OPTION_ARG_DOUBLE, &o->timeout,
          "Give up if one run takes this much host time (" G_STRINGIFY(
              DEFAULT_TIMEOUT) ")",
          "SECONDS" },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->words,
          NULL, NULL },
        { NULL },
    };
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) rest = NULL;

    for (; *argv && !g_str_equal(*argv, "--"); argv++) {
        /* GOption does not take -j8 as make does. */
        if (g_regex_match_simple("^-j\\d+$", *argv, G_REGEX_RAW, 0)) {
            g_strv_builder_add_many(builder, "-j", *argv + strlen("-j"), NULL);
        } else {
            g_strv_builder_add(builder, *argv);
        }
    }
    rest = g_strv_builder_end(builder);
    o->command = *argv ? g_strdupv(argv + 1) : NULL;
    o->timeout = DEFAULT_TIMEOUT;
    machine_options_add(&o->machine, context);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse_strv(context, &rest, error)) {
        return false;
    }
    o->words = o->words ?: g_new0(char *, 1);
    if (o->command && !*o->command) {
        return fail(error, "a command must follow --");
    }
    if (o->root && !o->command) {
        return fail(error, "--root is for a command of your own, after --");
    }
    if (o->machine.mode && !g_str_equal(o->machine.mode, "lockstep")) {
        return fail(error, "--mode must be lockstep, for the result to repeat");
    }
    return check_timeout(o->timeout, error);
}

void trial_options_clear(TrialOptions *o)
{
    machine_options_clear(&o->machine);
    g_free(o->root);
    g_strfreev(o->words);
    g_strfreev(o->command);
}

bool subject_init(Subject *subject, const char *kernel,
                  const TrialOptions *options, GError **error)
{
    static char *for_the_agent[] = { "PRINTK", NULL };
    static char *for_our_programs[] = {
        "CPU_SUP_INTEL", "HIGH_RES_TIMERS", "PERF_EVENTS", "PRINTK",

        "SMP",           "SYSCTL",          NULL,
    };
    g_autofree char *ours = installed_path("guest/check-root.cpio");
    const char *root = options->command ? options->root : ours;
    MachineOptions wanted = options->machine;
    g_auto(Machine) machine = { 0 };

    wanted.kernel = (char *)kernel;
    if (!machine_init(&machine, &wanted, error) ||
        !kernel_require(machine.kernel,
                        options->command ? for_the_agent : for_our_programs,
                        error)) {
        return false;
    }
    *subject = (Subject){ .image = g_strdup(machine.kernel),
                          .initramfs = initramfs_build(&machine, root, error),
                          .packed = root };
    return subject->initramfs != NULL;
}

void subject_clear(Subject *subject)
{
    g_free(subject->image);
    g_clear_pointer(&subject->initramfs, g_bytes_unref);
}

bool trial_plan(Plan *plan, const Subject *subject,
                const MachineOptions *machine, char *mode, GStrv command,
                GError **error)
{
    g_autofree char *directory =
        subject->packed ? g_strdup("/") : share_working_directory(error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) environment = NULL;
    g_auto(GStrv) words = NULL;
    MachineOptions wanted = *machine;

    /* By its path, a kernel of ours boots just as a copy of it would. */
    wanted.kernel = subject->image;
    if (!directory || !machine_init(&plan->machine, &wanted, error)) {
        return false;
    }
    g_strv_builder_add_many(builder, GUEST_TOOLS "/" GUEST_AGENT, mode, NULL);
    g_strv_builder_addv(builder, (const char **)command);
    words = g_strv_builder_end(builder);
    environment = job_environment(directory, false, NULL, NULL);

    plan->machine.packed = subject->packed;
    plan->share = (Share){ .writable = g_new0(char *, 1), .digest = true };
    plan->initramfs = g_bytes_ref(subject->initramfs);
    plan->job = job_encode(words, environment, directory, false, true);
    plan->input = input_new(STDIN_FILENO);
    plan->use_cache = plan->mute = plan->keep_output = true;
    return true;
}

bool trial_run(const Plan *plan, double timeout, Outcome *outcome,
               GError **error)
{
    signals_init(plan->gdb_time ? 0 : timeout);
    return guest_run(plan, outcome, error) &&
           (outcome->ending != ENDING_TIMEOUT ||
            fail(error, "a run took more than the --timeout of %g s", timeout));
}

char *trial_output(const Outcome *outcome, int fd)
{
    const GByteArray *text = outcome->records[fd].start;

    return printable((const char *)text->data, text->len, "\n\t");
}
