/*
 * The subcommands
 *
 * Each takes its own name and arguments, and returns the exit status.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_COMMANDS_H
#define TOOLS_VPMU_COMMANDS_H

#include <glib.h>

int run_main(char **argv, GError **error);
int domain_main(char **argv, GError **error);
int stat_main(char **argv, GError **error);
int build_main(char **argv, GError **error);
int check_main(char **argv, GError **error);
int compare_main(char **argv, GError **error);
int events_main(char **argv, GError **error);
int doctor_main(char **argv, GError **error);

#endif
