/*
 * A machine as QEMU's command line
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_QEMU_ARGS_H
#define TOOLS_VPMU_QEMU_ARGS_H

#include "tools/vpmu/machine.h"
#include "tools/vpmu/share.h"

/* The descriptors that the command line expects QEMU to inherit. */
enum {
    QEMU_FD_MONITOR = 3,
    QEMU_FD_STREAMS,
    QEMU_FD_INITRAMFS,
    QEMU_FD_SNAPSHOT,
};

#define QEMU_CONSOLE_ID   "console"
#define QEMU_CONSOLE_SIZE (1 << 20)
#define QEMU_ROOT_ID      "root"

char *qemu_path(void);
const char *qemu_firmware(const Machine *machine);

/* The machine starts paused.  A NULL @share gives just what shapes a boot. */
GStrv qemu_arguments(const Machine *machine, const Share *share);

/* @arguments as a shell would need them. */
char *shell_join(GStrv arguments);

#endif
