/*
 * "vpmu build": anyone's kernel tree, for our guests
 *
 * A tree and a configuration have one mirror in the cache, whatever the
 * patches, so that going from one patch to another compiles only what differs.
 * The objects lie directly inside it because Kbuild then uses relative paths:
 * those keep the directory out of the kernel, and let all trees share ccache.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "tools/vpmu/build.h"
#include "tools/vpmu/cache.h"
#include "tools/vpmu/commands.h"
#include "tools/vpmu/digest.h"
#include "tools/vpmu/kconfig.h"
#include "tools/vpmu/mirror.h"
#include "tools/vpmu/tool.h"

#define NAME_LENGTH   16
#define KERNELS_LIMIT (2 * GiB)

bool build_is_source_tree(const char *path)
{
    g_autofree char *core =
        g_build_filename(path, "kernel/events/core.c", NULL);

    return g_file_test(core, G_FILE_TEST_IS_REGULAR);
}

bool build_check_tools(GError **error)
{
    char *preprocess[] = { "gcc",       "-E", "-xc", "--include=gelf.h",
                           "/dev/null", NULL };
    g_autoptr(GString) missing = g_string_new(NULL);
    int status;

    for (char **name =
             STRV("bc", "bison", "ccache", "flex", "gcc", "make", "patch");
         *name; name++) {
        g_autofree char *path = g_find_program_in_path(*name);

        if (!path) {
            g_string_append_printf(missing, " %s", *name);
        }
    }
    if (!g_spawn_sync(NULL, preprocess, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
                          G_SPAWN_STDERR_TO_DEV_NULL,
                      NULL, NULL, NULL, NULL, &status, NULL) ||
        status) {
        g_string_append(missing, " libelf-dev");
    }
    return !missing->len ||
           fail(error, "a kernel cannot be built without:%s", missing->str);
}

static char *name_in_cache(const char *directory, const void *data, size_t size)
{
    g_autofree char *digest = digest_of(data, size);
    g_autofree char *name =
        g_strdup_printf("%s/%.*s", directory, NAME_LENGTH, digest);

    return cache_path(name);
}

/* With no trace of who, where or when, nor of a Rust that is not used. */
static bool make(const char *mirror, char *target, GError **error)
{
    g_autofree char *jobs = g_strdup_printf("-j%u", g_get_num_processors());
    g_autofree char *ccache = cache_path("ccache");
    g_autofree char *cache = g_strconcat("CCACHE_DIR=", ccache, NULL);
    g_autofree char *base = g_strconcat("CCACHE_BASEDIR=", mirror, NULL);

    return tool_run(mirror,
                    STRV("make", "--silent", "--check-symlink-times", jobs,
                         "O=" MIRROR_OBJECTS, "CC=ccache gcc",
                         "LOCALVERSION=", "RUSTC=false", "BINDGEN=false",
                         "KCONFIG_ALLCONFIG=wanted.config", target),
                    STRV("KBUILD_BUILD_TIMESTAMP=Thu Jan  1 00:00:00 UTC 1970",
                         "KBUILD_BUILD_USER=vpmu", "KBUILD_BUILD_HOST=vpmu",
                         "KBUILD_BUILD_VERSION=1", "PYTHONDONTWRITEBYTECODE=1",
                         "CCACHE_NOHASHDIR=1", cache, base),
                    error);
}

static bool load_fragments(Kconfig *config, GStrv fragments, GError **error)
{
    for (char **path = fragments; path && *path; path++) {
        if (!kconfig_load(config, *path, error)) {
            return false;
        }
    }
    return true;
}

/*
 * Kconfig drops an option without a word if it does not know it or its
 * dependencies are unmet.  That is right for ours, which serve all releases.
 */
static bool check_obeyed(const char *objects, GStrv fragments, GError **error)
{
    g_autofree char *path = g_build_filename(objects, ".config", NULL);
    g_autoptr(Kconfig) asked = kconfig_new();
    g_autoptr(Kconfig) got = kconfig_new();
    GHashTableIter iter;
    void *name, *value;

    if (!load_fragments(asked, fragments, error) ||
        !kconfig_load(got, path, error)) {
        return false;
    }
    g_hash_table_iter_init(&iter, asked);
    while (g_hash_table_iter_next(&iter, &name, &value)) {
        if (!g_str_equal(kconfig_get(got, name), value)) {
            return fail(error,
                        "CONFIG_%s came out as %s, not %s: the tree lacks it, "
                        "or it depends on other options",
                        (char *)name, kconfig_get(got, name), (char *)value);
        }
    }
    return true;
}

static bool make_directory(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 ||
           fail_errno(error, "cannot create '%s'", path);
}

static int lock_directory(const char *path, GError **error)
{
    int fd = make_directory(path, error) ? open(path, O_RDONLY) : -2;

    if (fd == -1) {
        fail_errno(error, "cannot open '%s'", path);
    } else if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        notice("waiting for another build in %s", path);
        flock(fd, LOCK_EX);
    }
    return fd;
}

static bool write_kernel(const char *path, GBytes *kernel, GError **error)
{
    return g_file_set_contents_full(
        path, g_bytes_get_data(kernel, NULL), (gssize)g_bytes_get_size(kernel),
        G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
}

static char *keep_kernel(const char *objects, GError **error)
{
    g_autofree char *built = g_build_filename(objects, "vmlinux", NULL);
    g_autofree char *directory = cache_path("kernels");
    g_autoptr(GBytes) kernel = map_file(built, error);
    g_autofree char *path = NULL;

    if (!kernel) {
        return NULL;
    }
    path = name_in_cache("kernels", g_bytes_get_data(kernel, NULL),
                         g_bytes_get_size(kernel));
    /* Writing it again would orphan the snapshots of its boots. */
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        if (!make_directory(directory, error) ||
            !write_kernel(path, kernel, error)) {
            return NULL;
        }
        cache_trim(directory, KERNELS_LIMIT);
    }
    return g_steal_pointer(&path);
}

static char *wanted_options(GStrv fragments, GError **error)
{
    g_autofree char *base = installed_path("share/base.config");
    g_autofree char *newer = installed_path("share/newer.config");
    g_autoptr(Kconfig) config = kconfig_new();

    return load_fragments(config, STRV(base, newer), error) &&
                   load_fragments(config, fragments, error) ?
               kconfig_to_string(config) :
               NULL;
}

char *build_kernel(const char *tree, GStrv patches, GStrv fragments,
                   GError **error)
{
    g_autofree char *source = realpath(tree, NULL);
    g_autofree char *options = NULL;
    g_autofree char *key = NULL;
    g_autofree char *mirror = NULL;
    g_autofree char *objects = NULL;
    g_autofree char *wanted = NULL;
    auto_fd lock = -1;

    if (!source || !build_is_source_tree(source)) {
        fail(error, "'%s' is not the top of a Linux source tree", tree);
        return NULL;
    }
    options = wanted_options(fragments, error);
    if (!options || !build_check_tools(error)) {
        return NULL;
    }
    key = g_strconcat(source, "\n", options, NULL);
    mirror = name_in_cache("builds", key, strlen(key));
    objects = g_build_filename(mirror, MIRROR_OBJECTS, NULL);
    wanted = g_build_filename(objects, "wanted.config", NULL);
    if (!g_file_test(objects, G_FILE_TEST_EXISTS)) {
        notice("building '%s' in %s; the first time takes minutes", tree,
               objects);
    }
    lock = lock_directory(objects, error);
    if (lock < 0 || !mirror_update(mirror, source, patches, error) ||
        !g_file_set_contents(wanted, options, -1, error) ||
        !make(mirror, "allnoconfig", error) ||
        !check_obeyed(objects, fragments, error) ||
        !make(mirror, "vmlinux", error)) {
        return NULL;
    }
    return keep_kernel(objects, error);
}

static bool copy_kernel(const char *from, const char *to, GError **error)
{
    g_autoptr(GBytes) kernel = map_file(from, error);

    return kernel && write_kernel(to, kernel, error);
}

int build_main(char **argv, GError **error)
{
    g_auto(GStrv) patches = NULL;
    g_auto(GStrv) fragments = NULL;
    g_auto(GStrv) words = NULL;
    g_autofree char *output = NULL;
    const GOptionEntry entries[] = {
        { "patch", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &patches,
          "Apply this patch, and those that follow it", "FILE" },
        { "config", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &fragments,
          "Lay these options over vpmu's", "FILE" },
        { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
          "Copy the kernel here", "FILE" },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL,
          "TREE [--patch FILE...]" },
        { NULL },
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) rest = g_strdupv(argv);
    g_auto(GStrv) series = NULL;
    g_autofree char *kernel = NULL;

    g_option_context_set_summary(
        context, "Build the Linux source in TREE for vpmu's guests, and print "
                 "the kernel's path.\nTREE is left as it is.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse_strv(context, &rest, error)) {
        return STATUS_ERROR;
    }
    /* With several --patch, the place of the other files would be lost. */
    if (!words || (words[1] && (!patches || patches[1]))) {
        fail(error, "give one TREE, and then any patches after one --patch");
        return STATUS_ERROR;
    }
    if (patches) {
        g_strv_builder_addv(builder, (const char **)patches);
        g_strv_builder_addv(builder, (const char **)words + 1);
    }
    series = g_strv_builder_end(builder);
    kernel = build_kernel(words[0], series, fragments, error);
    if (!kernel || (output && !copy_kernel(kernel, output, error))) {
        return STATUS_ERROR;
    }
    puts(output ?: kernel);
    return 0;
}
