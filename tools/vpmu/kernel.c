/*
 * What a kernel needs from us to reach the host's files
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <elf.h>
#include <libkmod.h>
#include <stdlib.h>

#include "tools/vpmu/kernel.h"

/* From Linux's Documentation/arch/x86/boot.rst. */
#define SETUP_START          0x200
#define SETUP_MAGIC_OFFSET   0x202
#define SETUP_MAGIC          "HdrS"
#define SETUP_VERSION_OFFSET 0x20e
#define SETUP_MIN_SIZE       0x210

typedef struct kmod_ctx KmodContext;
typedef struct kmod_list KmodList;
typedef struct kmod_module KmodModule;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KmodContext, kmod_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KmodList, kmod_module_unref_list)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KmodModule, kmod_module_unref)

static const struct {
    const char *module, *option;
} drivers[] = {
    { "virtio_pci", "CONFIG_VIRTIO_PCI" },
    { "virtiofs", "CONFIG_VIRTIO_FS" },
};

/* A bzImage tells its release; of a vmlinux we have only the file's name. */
static char *find_release(const char *image, GError **error)
{
    g_autoptr(GBytes) bytes = NULL;
    const char *data;
    size_t size;

    if (!g_file_test(image, G_FILE_TEST_IS_REGULAR)) {
        fail(error, "there is no kernel at '%s'", image);
        return NULL;
    }
    bytes = map_file(image, error);
    if (!bytes) {
        return NULL;
    }
    data = g_bytes_get_data(bytes, &size);
    if (size > SETUP_MIN_SIZE && !memcmp(data, ELFMAG, SELFMAG)) {
        g_autofree char *name = g_path_get_basename(image);

        return g_strdup(strchr(name, '-') ? strchr(name, '-') + 1 : name);
    }
    if (size > SETUP_MIN_SIZE &&
        !memcmp(data + SETUP_MAGIC_OFFSET, SETUP_MAGIC, strlen(SETUP_MAGIC))) {
        uint16_t version;
        size_t start;
        char *release;

        memcpy(&version, data + SETUP_VERSION_OFFSET, sizeof(version));
        start = MIN(size, (size_t)SETUP_START + GUINT16_FROM_LE(version));
        release = g_strndup(data + start, MIN(size - start, NAME_MAX));
        return g_strdelimit(release, " ", '\0');
    }
    fail(error, "'%s' is neither a bzImage nor a vmlinux", image);
    return NULL;
}

static void add_path(KmodModule *module, GPtrArray *paths)
{
    const char *path = kmod_module_get_path(module); /* NULL if built in */

    if (path &&
        !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL)) {
        g_ptr_array_add(paths, g_strdup(path));
    }
}

static void add_module(KmodModule *module, GPtrArray *paths)
{
    g_autoptr(KmodList) needed = kmod_module_get_dependencies(module);

    /* In the order in which modprobe would load them. */
    for (KmodList *item = needed; item; item = kmod_list_next(needed, item)) {
        g_autoptr(KmodModule) dependency = kmod_module_get_module(item);

        add_path(dependency, paths);
    }
    add_path(module, paths);
}

static bool add_drivers(const char *directory, GPtrArray *paths, GError **error)
{
    static const char *const no_configuration[] = { NULL };
    g_autoptr(KmodContext) kmod = kmod_new(directory, no_configuration);
    g_autofree char *index =
        g_build_filename(directory, "modules.dep.bin", NULL);

    if (!kmod || !g_file_test(index, G_FILE_TEST_EXISTS)) {
        return fail(error, "%s is missing; depmod makes it", index);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(drivers); i++) {
        g_autoptr(KmodList) found = NULL;
        g_autoptr(KmodModule) module = NULL;

        kmod_module_new_from_lookup(kmod, drivers[i].module, &found);
        if (!found) {
            return fail(error, "the kernel lacks %s: %s has no module %s",
                        drivers[i].option, directory, drivers[i].module);
        }
        module = kmod_module_get_module(found);
        add_module(module, paths);
    }
    return true;
}

GStrv kernel_modules(const char *image, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *release = find_release(image, error);
    g_autofree char *resolved = realpath(image, NULL);
    g_autofree char *boot = g_path_get_dirname(resolved ? resolved : image);
    g_autofree char *prefix = g_path_get_dirname(boot);
    g_autofree char *directory = NULL;

    if (!release) {
        return NULL;
    }
    directory = g_build_filename(prefix, "lib", "modules", release, NULL);
    if (*release && g_str_has_suffix(boot, "/boot") &&
        g_file_test(directory, G_FILE_TEST_IS_DIR) &&
        !add_drivers(directory, paths, error)) {
        return NULL;
    }
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&paths), false);
}
