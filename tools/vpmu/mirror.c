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

/*
 * In each directory, a link that names the inode of the one that it mirrors.
 * Moving another into that place changes no time of the files in it.
 */
#define ORIGIN ".origin"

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

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static GHashTable *list_names(const char *directory, GError **error)
{
    g_autoptr(GDir) dir = g_dir_open(directory, 0, error);
    GHashTable *names = dir ? new_set() : NULL;

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_hash_table_add(names, g_strdup(name));
    }
    return names;
}

/* Kbuild keeps a .NAME.cmd beside what it makes, but for these. */
static bool is_made(GHashTable *names, const char *directory, const char *name)
{
    static const char *const files[] = { "config_data",
                                         "crc32table.h",
                                         "parser.tab.c",
                                         "utsversion-tmp.h",
                                         "devicetable-offsets.h",
                                         "inat-tables.c",
                                         NULL };
    g_autofree char *command = g_strconcat(".", name, ".cmd", NULL);

    return g_hash_table_contains(names, command) ||
           g_strv_contains(files, name) ||
           (g_str_has_suffix(directory, "/include") &&
            (g_str_equal(name, "config") || g_str_equal(name, "generated")));
}

/* Of hidden names, only such files as .gitignore are source. */
static bool is_hidden_state(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);

    return g_str_has_suffix(name, ".cmd") ||
           g_regex_match_simple(
               "^\\.(config|tmp|version$|vmlinux|git$|.*\\.d$)", name,
               G_REGEX_RAW, 0) ||
           g_str_equal(name, ORIGIN) || g_file_test(path, G_FILE_TEST_IS_DIR);
}

static GHashTable *list_sources(const char *directory, GError **error)
{
    g_autoptr(GHashTable) names = list_names(directory, error);
    GHashTable *sources;
    GHashTableIter iter;
    void *name;

    if (!names) {
        return NULL;
    }
    sources = new_set();
    g_hash_table_iter_init(&iter, names);
    while (g_hash_table_iter_next(&iter, &name, NULL)) {
        if (*(char *)name == '.' ? !is_hidden_state(directory, name) :
                                   !is_made(names, directory, name)) {
            g_hash_table_add(sources, g_strdup(name));
        }
    }
    return sources;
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

static char *identify(const char *directory)
{
    struct stat s = { 0 };

    stat(directory, &s);
    return g_strdup_printf("%lu:%lu", s.st_dev, s.st_ino);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static bool link_directory(const char *mirror, const char *source,
                           GArray *patched, GError **error);

static bool link_entry(const char *mirror, const char *source, bool moved,
                       GArray *patched, GError **error)
{
    struct stat ours = { 0 }, theirs = { 0 };

    lstat(mirror, &ours);
    if (lstat(source, &theirs) == 0 && S_ISDIR(theirs.st_mode)) {
        return (S_ISDIR(ours.st_mode) ||
                remove_entry(mirror, patched, error)) &&
               link_directory(mirror, source, patched, error);
    }
    /* Unpacking an archive sets a file's mtime back, but not its ctime. */
    if (!moved && S_ISLNK(ours.st_mode) &&
        is_later(ours.st_mtim, theirs.st_ctim)) {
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
    g_autofree char *origin = g_build_filename(mirror, ORIGIN, NULL);
    g_autofree char *before = g_file_read_link(origin, NULL);
    g_autofree char *now = identify(source);
    bool moved = g_strcmp0(before, now) != 0;
    GHashTableIter iter;
    void *name;

    if (mkdir(mirror, 0777) < 0 && errno != EEXIST) {
        return fail_errno(error, "cannot create '%s'", mirror);
    }
    wanted = list_sources(source, error);
    present = wanted ? list_names(mirror, error) : NULL;
    if (!present) {
        return false;
    }
    g_hash_table_remove(present, MIRROR_OBJECTS);
    if (!moved) {
        g_hash_table_remove(present, ORIGIN);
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

        if (!link_entry(ours, theirs, moved, patched, error)) {
            return false;
        }
    }
    return !moved || symlink(now, origin) == 0 ||
           fail_errno(error, "cannot create '%s'", origin);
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
