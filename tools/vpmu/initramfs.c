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
#include "tools/vpmu/kernel.h"
#include "tools/vpmu/root.h"
#include "tools/vpmu/signals.h"

static void append_padded(GString *archive, const void *data, size_t size)
{
    g_string_append_len(archive, data, (gssize)size);
    while (archive->len % 4) {
        g_string_append_c(archive, '\0');
    }
}

/* Entries with several links and the same @inode are one file. */
static void add_inode(GString *archive, const char *name, const RootFile *file,
                      uint32_t inode)
{
    enum {
        INODE,
        MODE,
        UID,
        GID,
        LINKS,
        SIZE = 6,
        NAME_SIZE = 11,
        FIELDS = 13
    };
    size_t size = 0;
    const void *data =
        file->contents ? g_bytes_get_data(file->contents, &size) : "";
    const uint32_t header[FIELDS] = {
        [INODE] = inode,
        [MODE] = file->mode,
        [UID] = file->uid,
        [GID] = file->gid,
        [LINKS] = file->links,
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

static void add_entry(GString *archive, const char *name, mode_t mode,
                      GBytes *contents)
{
    add_inode(archive, name,
              &(RootFile){ .mode = mode, .links = 1, .contents = contents }, 0);
}

static bool add_file(GString *archive, const char *name, mode_t mode,
                     const char *path, GError **error)
{
    g_autoptr(GBytes) contents = map_file(path, error);

    if (contents) {
        add_entry(archive, name, S_IFREG | mode, contents);
    }
    return contents != NULL;
}

/* The archive and its files must both fit in half the guest's memory. */
static bool add_root(GString *archive, const char *root, uint64_t memory,
                     GError **error)
{
    g_autoptr(GTree) files = root_read(root, MIN(memory / 4, GiB), error);
    g_autoptr(GHashTable) inodes = g_hash_table_new(NULL, NULL);

    for (GTreeNode *node = files ? g_tree_node_first(files) : NULL; node;
         node = g_tree_node_next(node)) {
        g_autofree char *name =
            g_strconcat(INITRAMFS_ROOT, g_tree_node_key(node), NULL);
        RootFile *file = g_tree_node_value(node), entry = *file;
        unsigned inode = GPOINTER_TO_UINT(g_hash_table_lookup(inodes, file));

        if (inode) {
            entry.contents = NULL;
        } else {
            inode = g_hash_table_size(inodes) + 1;
            g_hash_table_insert(inodes, file, GUINT_TO_POINTER(inode));
        }
        add_inode(archive, name, &entry, inode);
    }
    return files != NULL;
}

GBytes *initramfs_build(const Machine *machine, const char *root,
                        GError **error)
{
    static const struct {
        const char *name, *source;
        mode_t mode;
    } own[] = {
        { "init", "guest/init", 0755 },
        { INITRAMFS_TOOLS "/perf", "guest/bin/perf", 0755 },
        { INITRAMFS_TOOLS "/tips.txt", "guest/bin/tips.txt", 0644 },
        { INITRAMFS_TOOLS "/" GUEST_AGENT, "guest/bin/" GUEST_AGENT, 0755 },
    };
    g_auto(GStrv) modules = kernel_modules(machine->kernel, error);
    g_autoptr(GString) archive = g_string_new(NULL);

    if (!modules || (!machine->own_kernel &&
                     !kernel_check_options(machine->kernel, modules, error))) {
        return NULL;
    }
    add_entry(archive, INITRAMFS_MODULES, S_IFDIR | 0755, NULL);
    add_entry(archive, INITRAMFS_TOOLS, S_IFDIR | 0755, NULL);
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
    if (root && !add_root(archive, root, machine->memory, error)) {
        return NULL;
    }
    add_entry(archive, "TRAILER!!!", 0, NULL);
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
