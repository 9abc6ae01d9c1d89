/*
 * A running QEMU and its monitor
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_EMULATOR_H
#define TOOLS_VPMU_EMULATOR_H

#include <json-glib/json-glib.h>

#include "tools/vpmu/qemu-args.h"

typedef struct Emulator {
    int monitor;
    int streams;
    int messages; /* QEMU's own stdout and stderr */
    int snapshot; /* once it is ready, QEMU's number for that file */
    bool in_domain;
    int lifeline; /* an emulator in a domain quits when this is closed */

    /* What its events have said so far. */
    char *shutdown_reason;
    char *migration_status;
    bool stuck;
    int64_t held_at; /* or 0 */

    GString *partial_line;
    JsonNode *reply;
} Emulator;

typedef struct Launch {
    const Machine *machine;
    const Share *share;
    int initramfs;
    bool incoming;
} Launch;

/*
 * Start QEMU, paused; with @incoming, ready to load a snapshot.  The file
 * @snapshot, unless it is -1, must stay open until QEMU is ready.
 */
Emulator *emulator_start(const Machine *machine, const Share *share,
                         int initramfs, int snapshot, bool incoming,
                         GError **error);
/* Wait until it is ready for commands. */
bool emulator_await(Emulator *emulator, GError **error);
/* Kills it. */
void emulator_free(Emulator *emulator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Emulator, emulator_free)

/* Wait for the monitor to say something, and take note of it. */
bool emulator_receive(Emulator *emulator, GError **error);

/* Run a QMP command.  @arguments is JSON text or NULL; @result is optional. */
bool emulator_call(Emulator *emulator, const char *command,
                   const char *arguments, JsonNode **result, GError **error);

/* Fails if KVM has given up, which leaves QEMU paused. */
bool emulator_check_kvm(Emulator *emulator, GError **error);

/* Let the guest run up to this time of its own; with 0, for good. */
bool emulator_hold_at(Emulator *emulator, int64_t ns, GError **error);

/* What the console has shown since the last call, made printable. */
char *emulator_read_console(Emulator *emulator, GError **error);

/* What QEMU itself has printed since the last call; normally nothing. */
char *emulator_read_messages(Emulator *emulator);

#endif
