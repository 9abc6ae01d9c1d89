/*
 * A tree of links to a kernel's source, in which to patch and build
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/vpmu/mirror.h"
#include "tools/vpmu/tool.h"

/* A file as the last update's patches left it. */
typedef struct Patched {
    char *path;
    GBytes *contents;
    struct timespec mtime;
} Patched;

static void patched_clear(void *opaque)
{
    Patched *patched = opaque;

    g_free(patched->path);
    g_clear_pointer(&patched->contents, g_bytes_unref);
}

static GHashTable *list_visible(const char *directory, GHashTable *hidden,
                                GError **error)
{
    g_autoptr(GDir) dir = g_dir_open(directory, 0, error);
    GHashTable *names;

    if (!dir) {
        return NULL;
    }
    names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *name; (name = g_dir_read_name(dir));) {
        if (*name != '.') {
            g_hash_table_add(names, g_strdup(name));
        } else if (hidden && g_str_has_suffix(name, ".cmd") && name[4]) {
            g_hash_table_add(hidden, g_strndup(name + 1, strlen(name) - 5));
        }
    }
    return names;
}

/* Kbuild keeps a .NAME.cmd beside what it makes, but for these directories. */
static GHashTable *list_sources(const char *directory, GError **error)
{
    g_autoptr(GHashTable) made =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTable *names = list_visible(directory, made, error);
    GHashTableIter iter;
    void *name;

    if (g_str_has_suffix(directory, "/include")) {
        g_hash_table_add(made, g_strdup("config"));
        g_hash_table_add(made, g_strdup("generated"));
    }
    g_hash_table_iter_init(&iter, made);
    while (names && g_hash_table_iter_next(&iter, &name, NULL)) {
        g_hash_table_remove(names, name);
    }
    return names;
}

static bool remove_entry(const char *path, GArray *patched, GError **error)
{
    struct stat s;

    if (lstat(path, &s) < 0) {
        return true;
    }
    if (S_ISREG(s.st_mode)) {
        Patched old = { g_strdup(path), map_file(path, NULL), s.st_mtim };

        g_array_append_val(patched, old);
    } else if (S_ISDIR(s.st_mode)) {
        g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);

        for (const char *name; dir && (name = g_dir_read_name(dir));) {
            g_autofree char *child = g_build_filename(path, name, NULL);

            if (!remove_entry(child, patched, error)) {
                return false;
            }
        }
    }
    return remove(path) == 0 || fail_errno(error, "cannot remove '%s'", path);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static bool link_directory(const char *mirror, const char *source,
                           GArray *patched, GError **error);

static bool link_entry(const char *mirror, const char *source, GArray *patched,
                       GError **error)
{
    struct stat ours = { 0 }, theirs = { 0 };

    lstat(mirror, &ours);
    if (lstat(source, &theirs) == 0 && S_ISDIR(theirs.st_mode)) {
        return (S_ISDIR(ours.st_mode) ||
                remove_entry(mirror, patched, error)) &&
               link_directory(mirror, source, patched, error);
    }
    /* Unpacking an archive sets a file's mtime back, but not its ctime. */
    if (S_ISLNK(ours.st_mode) && is_later(ours.st_mtim, theirs.st_ctim)) {
        return true;
    }
    return remove_entry(mirror, patched, error) &&
           (symlink(source, mirror) == 0 ||
            fail_errno(error, "cannot create '%s'", mirror));
}

static bool link_directory(const char *mirror, const char *source,
                           GArray *patched, GError **error)
{
    g_autoptr(GHashTable) wanted = NULL;
    g_autoptr(GHashTable) present = NULL;
    GHashTableIter iter;
    void *name;

    if (mkdir(mirror, 0777) < 0 && errno != EEXIST) {
        return fail_errno(error, "cannot create '%s'", mirror);
    }
    wanted = list_sources(source, error);
    present = wanted ? list_visible(mirror, NULL, error) : NULL;
    if (!present) {
        return false;
    }
    g_hash_table_iter_init(&iter, present);
    while (g_hash_table_iter_next(&iter, &name, NULL)) {
        g_autofree char *path = g_build_filename(mirror, name, NULL);

        if (!g_hash_table_contains(wanted, name) &&
            !remove_entry(path, patched, error)) {
            return false;
        }
    }
    g_hash_table_iter_init(&iter, wanted);
    while (g_hash_table_iter_next(&iter, &name, NULL)) {
        g_autofree char *ours = g_build_filename(mirror, name, NULL);
        g_autofree char *theirs = g_build_filename(source, name, NULL);

        if (!link_entry(ours, theirs, patched, error)) {
            return false;
        }
    }
    return true;
}

/* patch(1) reads through a link, and then replaces the link itself. */
static bool apply(const char *mirror, char *patch, GError **error)
{
    g_autofree char *path = absolute_path(patch);
    struct stat s;

    if (stat(path, &s) < 0) {
        return fail_errno(error, "cannot read the patch '%s'", patch);
    }
    if (!S_ISREG(s.st_mode) || !s.st_size) {
        return fail(error, "the patch '%s' is empty, or not a file", patch);
    }
    if (!tool_run(mirror,
                  STRV("patch", "--strip=1", "--fuzz=0", "--force", "--silent",
                       "--follow-symlinks", "--no-backup-if-mismatch",
                       "--reject-file=-", "--input", path),
                  NULL, error)) {
        g_prefix_error(error, "cannot apply '%s': ", patch);
        return false;
    }
    return true;
}

static void keep_time_if_same(const Patched *old)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, old->mtime };
    g_autoptr(GBytes) contents = map_file(old->path, NULL);

    if (contents && old->contents && g_bytes_equal(contents, old->contents)) {
        utimensat(AT_FDCWD, old->path, times, AT_SYMLINK_NOFOLLOW);
    }
}

bool mirror_update(const char *mirror, const char *source, GStrv patches,
                   GError **error)
{
    g_autoptr(GArray) patched = g_array_new(false, false, sizeof(Patched));

    g_array_set_clear_func(patched, patched_clear);
    if (!link_directory(mirror, source, patched, error)) {
        return false;
    }
    for (char **patch = patches; patch && *patch; patch++) {
        if (!apply(mirror, *patch, error)) {
            return false;
        }
    }
    for (unsigned i = 0; i < patched->len; i++) {
        keep_time_if_same(&g_array_index(patched, Patched, i));
    }
    return true;
}
