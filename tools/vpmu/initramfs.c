/*
 * The generated initramfs
 *
 * The format is in Linux's
 * Documentation/driver-api/early-userspace/buffer-format.rst.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/mman.h>
#include <sys/stat.h>

#include "tools/init/job.h"
#include "tools/vpmu/initramfs.h"
#include "tools/vpmu/signals.h"

static void append_padded(GString *archive, const void *data, size_t size)
{
    g_string_append_len(archive, data, (gssize)size);
    while (archive->len % 4) {
        g_string_append_c(archive, '\0');
    }
}

static void add_entry(GString *archive, const char *name, mode_t mode,
                      const void *data, size_t size)
{
    enum {
        MODE = 1,
        LINKS = 4,
        SIZE = 6,
        NAME_SIZE = 11,
        FIELDS = 13
    };
    const uint32_t header[FIELDS] = {
        [MODE] = mode,
        [LINKS] = 1,
        [SIZE] = size,
        [NAME_SIZE] = strlen(name) + 1,
    };

    g_string_append(archive, "070701");
    for (int i = 0; i < FIELDS; i++) {
        g_string_append_printf(archive, "%08x", header[i]);
    }
    append_padded(archive, name, header[NAME_SIZE]);
    append_padded(archive, data, size);
}

static bool add_file(GString *archive, const char *name, mode_t mode,
                     const char *path, GError **error)
{
    g_autoptr(GBytes) contents = map_file(path, error);

    if (contents) {
        add_entry(archive, name, S_IFREG | mode,
                  g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
    }
    return contents != NULL;
}

GBytes *initramfs_build(GStrv modules, GError **error)
{
    static const struct {
        const char *name, *source;
        mode_t mode;
    } own[] = {
        { "init", "guest/init", 0755 },
        { INITRAMFS_TOOLS "/perf", "guest/bin/perf", 0755 },
        { INITRAMFS_TOOLS "/tips.txt", "guest/bin/tips.txt", 0644 },
    };
    g_autoptr(GString) archive = g_string_new(NULL);

    add_entry(archive, INITRAMFS_MODULES, S_IFDIR | 0755, "", 0);
    add_entry(archive, INITRAMFS_TOOLS, S_IFDIR | 0755, "", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++) {
        g_autofree char *path = installed_path(own[i].source);

        if (!add_file(archive, own[i].name, own[i].mode, path, error)) {
            return NULL;
        }
    }
    for (unsigned i = 0; modules[i]; i++) {
        g_autofree char *base = g_path_get_basename(modules[i]);
        g_autofree char *name =
            g_strdup_printf(INITRAMFS_MODULES "/%03u-%s", i, base);

        if (!add_file(archive, name, 0644, modules[i], error)) {
            return NULL;
        }
    }
    add_entry(archive, "TRAILER!!!", 0, "", 0);
    return g_string_free_to_bytes(g_steal_pointer(&archive));
}

int initramfs_open(GBytes *initramfs, GError **error)
{
    int fd = memfd_create("initramfs", MFD_CLOEXEC);

    if (fd < 0 || !write_fully(fd, g_bytes_get_data(initramfs, NULL),
                               g_bytes_get_size(initramfs))) {
        fail_errno(error, "cannot create the initramfs");
        close_fd(&fd);
    }
    return fd;
}
