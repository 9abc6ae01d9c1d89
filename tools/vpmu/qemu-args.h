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
};

/* An emulator that inherits nothing finds them in a directory, so named. */
#define QEMU_MONITOR   "monitor"
#define QEMU_STREAMS   "streams"
#define QEMU_INITRAMFS "initramfs"

#define QEMU_BOARD       "q35"
#define QEMU_CPU_FEATURE "x2apic" /* which some of the models lack */
#define QEMU_PMU         "vpmu"

#define QEMU_CONSOLE_ID   "console"
#define QEMU_CONSOLE_SIZE (1 << 20)
#define QEMU_ROOT_ID      "root"

char *qemu_path(void);
const char *qemu_firmware(const Machine *machine);

/* The machine starts paused.  A NULL @share gives just what shapes a boot. */
GStrv qemu_arguments(const Machine *machine, const Share *share);

/* Its part that libvirt has no elements for.  @directory may be NULL. */
void qemu_add_runner(GStrvBuilder *args, const Machine *machine,
                     const Share *share, const char *directory);
/* What makes it wait for a snapshot. */
void qemu_add_incoming(GStrvBuilder *args);

/* The value of the PMU's -device. */
char *qemu_pmu_device(const Machine *machine);

/* @arguments as a shell would need them. */
char *shell_join(GStrv arguments);

#endif
