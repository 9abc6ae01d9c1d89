/*
 * Handing a guest over to gdb
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_DEBUGGER_H
#define TOOLS_VPMU_DEBUGGER_H

#include "tools/vpmu/emulator.h"

#define GDB_HELP "Wait for gdb at this guest time, in seconds from power-on"

/* Parse the value of an @option that is a guest time; NULL leaves @ns alone. */
bool parse_guest_time(const char *option, const char *text, int64_t *ns,
                      GError **error);
char *format_guest_time(int64_t ns);

/*
 * Stop a guest that is held, and tell the user how to attach.  gdb can, for as
 * long as the descriptor that this returns is open.
 */
int debugger_invite(Emulator *emulator, const Machine *machine, GError **error);

#endif
