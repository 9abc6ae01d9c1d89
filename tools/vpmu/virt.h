/*
 * The way into libvirt
 *
 * Loading its fifty libraries would slow every run, so all that uses it is in a
 * module: see libvirt/.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_VIRT_H
#define TOOLS_VPMU_VIRT_H

#include "tools/vpmu/emulator.h"

/*
 * The keeper of a run's domain is a child process.  It binds the sockets
 * @monitor and @streams, which the emulator connects to.  To @messages it
 * writes KEEPER_READY or the reason why not.  It destroys the domain and exits
 * at KEEPER_END, which it inherits blocked.
 */
typedef struct Keeper {
    const Launch *launch;
    int monitor, streams, messages;
} Keeper;

#define KEEPER_READY "ready"
#define KEEPER_END   SIGTERM

typedef struct VirtModule {
    int (*domain_main)(char **argv, GError **error);
    int (*stat_main)(char **argv, GError **error);
    char *(*describe)(const Machine *machine, const Share *share,
                      GError **error);
    void (*keep)(const Keeper *keeper);
} VirtModule;

extern const VirtModule virt_module;

/* The XML of a run's domain. */
char *virt_describe(const Machine *machine, const Share *share, GError **error);

/* What emulator_start() and emulator_await() do for a domain. */
bool virt_start(Emulator *emulator, const Launch *launch, int messages,
                GError **error);
bool virt_await(Emulator *emulator, GError **error);

#endif
