/*
 * The command line of a guest that starts without the runner
 *
 * Its root is an initramfs from scripts/make-initramfs, and its console is
 * the emulator's stdout.  Unpatched QEMU takes the same arguments.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_BARE_H
#define TESTS_SYSTEM_BARE_H

#include <glib.h>

typedef struct BareSpec {
    const char *job;         /* a shell command, without double quotes */
    unsigned cpus;           /* default: 1 */
    const char *const *args; /* more for the emulator, such as the device */
    const char *emulator;    /* in the build directory; default: ours */
    const char *initramfs;   /* likewise; default: the tests' */
    const char *firmware;    /* a file to run instead of Linux and a job */
} BareSpec;

GStrv bare_arguments(const BareSpec *spec);

#endif
