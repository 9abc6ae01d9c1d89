/*
 * A run that nobody watches: what "check" and "compare" are made of
 *
 * It has no input, changes no file of the host, and is always in lockstep.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_TRIAL_H
#define TOOLS_VPMU_TRIAL_H

#include "tools/vpmu/guest.h"

/* The options that both commands have. */
typedef struct TrialOptions {
    MachineOptions machine;
    char *root;
    double timeout;
    GStrv words;   /* what is neither an option nor the command */
    GStrv command; /* what follows "--", or NULL */
} TrialOptions;

bool trial_options_parse(TrialOptions *options, GOptionContext *context,
                         char **argv, GError **error);
void trial_options_clear(TrialOptions *options);

/* A kernel, ready to be tried. */
typedef struct Subject {
    char *image;
    GBytes *initramfs;
    bool packed;
} Subject;

/*
 * @kernel is as for --kernel.  A user's command runs in their root or among the
 * host's files, and anything else in our root.
 */
bool subject_init(Subject *subject, const char *kernel,
                  const TrialOptions *options, GError **error);
void subject_clear(Subject *subject);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

/* A plan to run @command under the guest's agent, with its @mode. */
bool trial_plan(Plan *plan, const Subject *subject,
                const MachineOptions *machine, char *mode, GStrv command,
                GError **error);

/* A timeout says nothing of the kernel, and so is an error. */
bool trial_run(const Plan *plan, double timeout, Outcome *outcome,
               GError **error);

/* What the command wrote to a standard descriptor, made printable. */
char *trial_output(const Outcome *outcome, int fd);

#endif
