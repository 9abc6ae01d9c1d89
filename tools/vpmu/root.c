/*
 * The files of a packed root, from a directory or an archive
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/stat.h>

#include "tools/vpmu/root.h"
#include "tools/vpmu/unpack.h"

/* About what a name takes in the guest, with its inode and its last page. */
#define BYTES_PER_NAME 4096
/* Linux would skip a longer one without a word. */
#define MAX_PATH_LENGTH 4000

typedef struct Root {
    GTree *files;
    uint64_t size, limit;
} Root;

static void file_unlink(void *opaque)
{
    RootFile *file = opaque;

    if (!--file->links) {
        g_clear_pointer(&file->contents, g_bytes_unref);
        g_free(file);
    }
}

static RootFile *add_file(Root *root, const char *path, uint32_t mode);

static void add_name(Root *root, const char *path, RootFile *file)
{
    g_autofree char *parent = g_path_get_dirname(path);

    file->links++;
    g_tree_replace(root->files, g_strdup(path), file);
    if (!g_tree_lookup(root->files, parent)) {
        add_file(root, parent, S_IFDIR | 0755);
    }
}

static RootFile *add_file(Root *root, const char *path, uint32_t mode)
{
    RootFile *file = g_new(RootFile, 1);

    *file = (RootFile){ .mode = mode };
    add_name(root, path, file);
    return file;
}

static bool reserve(Root *root, uint64_t size, GError **error)
{
    root->size += MIN(size, root->limit) + BYTES_PER_NAME;
    return root->size <= root->limit ||
           fail(error,
                "it takes over %u MiB; a root may have a quarter of --memory, "
                "up to 1 GiB",
                (unsigned)(root->limit / MiB));
}

/* Of a mode we keep what git does, since the rest depends on the umask. */
static bool read_directory(Root *root, const char *top, const char *path,
                           GError **error)
{
    g_autofree char *directory = g_build_filename(top, path, NULL);
    g_autoptr(GDir) dir = g_dir_open(directory, 0, error);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *inside = g_build_filename(path, name, NULL);
        g_autofree char *source = g_build_filename(directory, name, NULL);
        char *data = NULL;
        struct stat s;
        RootFile *file;
        size_t size;

        if (lstat(source, &s) < 0) {
            return fail_errno(error, "cannot read '%s'", source);
        }
        if (!reserve(root, S_ISDIR(s.st_mode) ? 0 : s.st_size, error)) {
            return false;
        }
        if (S_ISDIR(s.st_mode)) {
            add_file(root, inside,
                     S_IFDIR | (s.st_mode & S_ISVTX ? 01777 : 0755));
            if (!read_directory(root, top, inside, error)) {
                return false;
            }
            continue;
        }
        if (S_ISLNK(s.st_mode)) {
            data = g_file_read_link(source, error);
            size = data ? strlen(data) : 0;
        } else if (S_ISREG(s.st_mode)) {
            g_file_get_contents(source, &data, &size, error);
        } else {
            continue;
        }
        if (!data) {
            return false;
        }
        file = add_file(root, inside,
                        (s.st_mode & S_IFMT) |
                            (s.st_mode & S_IXUSR ? 0755 : 0644));
        file->contents = g_bytes_new_take(data, size);
    }
    return dir != NULL;
}

static bool fail_archive(Archive *archive, GError **error)
{
    return fail(error, "%s", archive_error_string(archive) ?: "it is damaged");
}

static RootFile *add_entry(Root *root, ArchiveEntry *entry, GError **error)
{
    const char *original = archive_entry_hardlink(entry);
    g_autofree char *path =
        g_canonicalize_filename(archive_entry_pathname(entry) ?: "", "/");
    RootFile *file;

    if (strlen(path) > MAX_PATH_LENGTH) {
        fail(error, "it has a path of over %d bytes", MAX_PATH_LENGTH);
        return NULL;
    }
    if (original) {
        g_autofree char *other = g_canonicalize_filename(original, "/");

        file = g_tree_lookup(root->files, other);
        if (!file || !S_ISREG(file->mode)) {
            fail(error, "'%s' is a link to a file that it lacks", path);
            return NULL;
        }
        add_name(root, path, file);
        return file;
    }
    file = add_file(root, path, archive_entry_mode(entry));
    file->uid = archive_entry_uid(entry);
    file->gid = archive_entry_gid(entry);
    return file;
}

static bool read_entry(Root *root, Archive *archive, ArchiveEntry *entry,
                       GError **error)
{
    const char *target = archive_entry_symlink(entry);
    mode_t type = archive_entry_filetype(entry);
    int64_t size = archive_entry_size(entry);
    RootFile *file;

    if (type != AE_IFDIR && type != AE_IFREG && !target &&
        !archive_entry_hardlink(entry)) {
        return true;
    }
    file = reserve(root, size, error) ? add_entry(root, entry, error) : NULL;
    if (file && target) {
        file->contents = g_bytes_new(target, strlen(target));
    } else if (file && S_ISREG(file->mode) && size) {
        /* In cpio, the last of a file's names brings its contents. */
        void *data = g_malloc(size);

        g_clear_pointer(&file->contents, g_bytes_unref);
        file->contents = g_bytes_new_take(data, size);
        return archive_read_data(archive, data, size) == size ||
               fail_archive(archive, error);
    }
    return file != NULL;
}

static bool read_archive(Root *root, const char *path, GError **error)
{
    g_autoptr(Archive) archive = archive_read_new();
    ArchiveEntry *entry;
    int status;

    archive_read_support_filter_all(archive);
    archive_read_support_format_cpio(archive);
    archive_read_support_format_tar(archive);
    if (archive_read_open_filename(archive, path, MiB) != ARCHIVE_OK) {
        return fail(error, "it is no directory, tar or cpio archive (%s)",
                    archive_error_string(archive));
    }
    /* A warning is about a name's encoding, and we take its bytes. */
    while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        if (!read_entry(root, archive, entry, error)) {
            return false;
        }
    }
    return status == ARCHIVE_EOF || fail_archive(archive, error);
}

static int compare_paths(const void *a, const void *b, void *unused)
{
    return strcmp(a, b);
}

GTree *root_read(const char *path, uint64_t limit, GError **error)
{
    g_autoptr(GTree) files =
        g_tree_new_full(compare_paths, NULL, g_free, file_unlink);
    Root root = { .files = files, .limit = limit };

    add_file(&root, "/tmp", S_IFDIR | 01777);
    if (g_file_test(path, G_FILE_TEST_IS_DIR) ?
            !read_directory(&root, path, "/", error) :
            !read_archive(&root, path, error)) {
        g_prefix_error(error, "cannot use the root '%s': ", path);
        return NULL;
    }
    /* An archive of a private directory would lock other users out. */
    add_file(&root, "/", S_IFDIR | 0755);
    return g_steal_pointer(&files);
}
