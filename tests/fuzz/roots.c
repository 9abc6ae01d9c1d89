/*
 * The archive of a packed root, with any names, types and links
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"
#include "tools/vpmu/root.h"
#include "tools/vpmu/unpack.h"

static const char *const names[] = { "a",    "b", "a/b", "./a/", "/b",
                                     "../a", ".", "/",   "tmp",  "a/b/c" };
static const mode_t types[] = { AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFIFO };

static void write_archive(Bytes *in, int file)
{
    Archive *archive = archive_write_new();

    archive_write_set_format(archive, take(in, 1) & 1 ?
                                          ARCHIVE_FORMAT_CPIO_SVR4_NOCRC :
                                          ARCHIVE_FORMAT_TAR_GNUTAR);
    g_assert(archive_write_open_fd(archive, file) == ARCHIVE_OK);
    while (in->size) {
        ArchiveEntry *entry = archive_entry_new();
        unsigned choice = take(in, 1);

        archive_entry_set_pathname(entry, PICK(in, names));
        archive_entry_set_mode(entry, PICK(in, types) | 0644);
        archive_entry_set_size(entry, choice & 1);
        archive_entry_set_ino(entry, choice >> 1 & 1);
        archive_entry_set_nlink(entry, 1 + (choice >> 2 & 1));
        archive_entry_set_hardlink(entry, choice & 8 ? PICK(in, names) : NULL);
        archive_entry_set_symlink(entry, choice & 16 ? PICK(in, names) : NULL);
        if (archive_write_header(archive, entry) == ARCHIVE_OK) {
            archive_write_data(archive, "x", 1);
        }
        archive_entry_free(entry);
    }
    archive_write_free(archive);
}

static int check_parent(void *path, void *file, void *files)
{
    g_autofree char *parent = g_path_get_dirname(path);

    g_assert(*(char *)path == '/' && !strstr(path, ".."));
    g_assert(g_tree_lookup(files, parent) && ((RootFile *)file)->links);
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Bytes input = { data, size };
    auto_fd file = memfd_create("root", 0);
    g_autofree char *path = fd_path(file);
    g_autoptr(GError) error = NULL;
    g_autoptr(GTree) files = NULL;

    write_archive(&input, file);
    files = root_read(path, 64 * KiB, &error);
    g_assert(!files != !error);
    if (files) {
        g_tree_foreach(files, check_parent, files);
    }
    return 0;
}
