/*
 * A connection to libvirt
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <libvirt/virterror.h>

#include "tools/vpmu/libvirt/connection.h"

static void keep_quiet(void *unused, virError *error)
{
}

static void *run_events(void *unused)
{
    for (;;) {
        virEventRunDefaultImpl();
    }
    return NULL;
}

virConnect *connection_open(const char *uri, GError **error)
{
    virConnect *connection = NULL;

    virSetErrorFunc(NULL, keep_quiet);
    if (virEventRegisterDefaultImpl() == 0) {
        g_thread_unref(g_thread_new("events", run_events, NULL));
        connection = virConnectOpenAuth(uri, virConnectAuthPtrDefault, 0);
    }
    if (!connection) {
        fail_libvirt(error, "cannot connect to libvirt");
    }
    return connection;
}

bool fail_libvirt(GError **error, const char *what)
{
    return fail(error, "%s: %s", what, virGetLastErrorMessage());
}
