/*
 * The entry points of the module
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/vpmu/libvirt/module.h"

const VirtModule virt_module = {
    .domain_main = domain_command,
    .stat_main = stat_command,
    .describe = keeper_describe,
    .keep = keeper_run,
};
