/*
 * A connection to libvirt
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_LIBVIRT_CONNECTION_H
#define TOOLS_VPMU_LIBVIRT_CONNECTION_H

#include <libvirt/libvirt.h>

#include "tools/vpmu/util.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(virConnect, virConnectClose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(virDomain, virDomainFree)

/*
 * Once in a process: it starts the thread that runs libvirt's event loop.  A
 * NULL @uri is libvirt's default.
 */
virConnect *connection_open(const char *uri, GError **error);

/* Set @error to @what and libvirt's reason, and return false. */
bool fail_libvirt(GError **error, const char *what);

#endif
