/*
 * What a guest may do to the host's files
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdlib.h>

#include "tools/vpmu/share.h"

static char *resolve_directory(const char *path, const char *role,
                               GError **error)
{
    static const char *const hidden[] = { "/dev", "/proc", "/run", "/sys" };
    g_autofree char *inside = g_strconcat(path, *path ? "/." : "", NULL);
    g_autofree char *resolved = realpath(inside, NULL);

    if (!resolved) {
        fail_errno(error, "cannot use %s '%s'", role, path);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(hidden); i++) {
        if (path_is_within(resolved, hidden[i])) {
            fail(error, "cannot use %s '%s': the guest has a %s of its own",
                 role, resolved, hidden[i]);
            return NULL;
        }
    }
    return g_steal_pointer(&resolved);
}

char *share_working_directory(GError **error)
{
    return resolve_directory(".", "the working directory", error);
}

/*
 * Whether a guest that writes @directory could change what @path leads to.
 * It could create the path, or replace any link on the way.
 */
static bool leads_through(const char *path, const char *directory)
{
    g_autofree char *prefix = g_canonicalize_filename(path, NULL);

    for (;;) {
        g_autofree char *resolved = realpath(prefix, NULL);
        char *parent;

        if (resolved && path_is_within(resolved, directory)) {
            return true;
        }
        if (g_str_equal(prefix, "/")) {
            return false;
        }
        parent = g_path_get_dirname(prefix);
        g_free(prefix);
        prefix = parent;
    }
}

/* Dot files and boot snapshots both decide what later runs on the host do. */
static bool is_precious(const char *directory)
{
    g_autofree char *boots = cache_path("boots");

    return leads_through(g_get_home_dir(), directory) ||
           leads_through(boots, directory);
}

GStrv share_writable_directories(const char *working, GStrv requested,
                                 GError **error)
{
    g_autoptr(GStrvBuilder) writable = g_strv_builder_new();

    if (!is_precious(working)) {
        g_strv_builder_add(writable, working);
    }
    for (char **path = requested; path && *path; path++) {
        g_autofree char *resolved = resolve_directory(*path, "--rwdir", error);

        if (!resolved) {
            return NULL;
        }
        g_strv_builder_add(writable, resolved);
    }
    return g_strv_builder_end(writable);
}
