/*
 * The entry points of the module
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_LIBVIRT_MODULE_H
#define TOOLS_VPMU_LIBVIRT_MODULE_H

#include "tools/vpmu/virt.h"

int domain_command(char **argv, GError **error);
int stat_command(char **argv, GError **error);
char *keeper_describe(const Machine *machine, const Share *share,
                      GError **error);
void keeper_run(const Keeper *keeper);

#endif
