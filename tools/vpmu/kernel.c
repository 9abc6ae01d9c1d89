/*
 * Finding a user's kernel, and what it needs from us to run a command
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <elf.h>
#include <libkmod.h>
#include <stdlib.h>

#include "tools/vpmu/build.h"
#include "tools/vpmu/kernel.h"

/* From Linux's Documentation/arch/x86/boot.rst. */
#define SETUP_SECTORS_OFFSET 0x1f1
#define SETUP_START          0x200
#define SETUP_MAGIC_OFFSET   0x202
#define SETUP_MAGIC          "HdrS"
#define SETUP_VERSION_OFFSET 0x20e
#define SETUP_PAYLOAD_OFFSET 0x248
#define SETUP_MIN_SIZE       0x250
#define SECTOR_SIZE          512

#define BUILT_BZIMAGE "/arch/x86/boot/bzImage"

typedef struct kmod_ctx KmodContext;
typedef struct kmod_list KmodList;
typedef struct kmod_module KmodModule;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KmodContext, kmod_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KmodList, kmod_module_unref_list)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KmodModule, kmod_module_unref)

static const struct {
    const char *module, *option;
} drivers[] = {
    { "virtio_pci", "VIRTIO_PCI" },
    { "virtiofs", "VIRTIO_FS" },
};

/* Without these, PID 1 does not get as far as the command. */
static const char *const needed_options[] = {
    "64BIT",   "BINFMT_ELF", "BLK_DEV_INITRD", "DEVTMPFS",    "FUTEX",
    "PROC_FS", "SYSFS",      "TMPFS",          "UNIX98_PTYS",
};

static bool is_elf(const char *data, size_t size)
{
    return size > SETUP_MIN_SIZE && !memcmp(data, ELFMAG, SELFMAG);
}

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
    if (is_elf(data, size)) {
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
            return fail(error,
                        "the kernel lacks CONFIG_%s: %s has no module %s",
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

static Kconfig *load_config(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(Kconfig) config = kconfig_new();

    return kconfig_load(config, path, NULL) ? g_steal_pointer(&config) : NULL;
}

bool kernel_may_be_at(const char *path)
{
    g_autofree char *built = g_build_filename(path, "vmlinux", NULL);

    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
           g_file_test(built, G_FILE_TEST_EXISTS) || build_is_source_tree(path);
}

char *kernel_find(const char *path, GError **error)
{
    g_autoptr(Kconfig) config = NULL;

    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        return g_strdup(path);
    }
    if (build_is_source_tree(path)) {
        return build_kernel(path, NULL, NULL, error);
    }
    config = load_config(path, ".config");
    if (!config) {
        fail(error, "'%s' holds neither Linux's source nor a build of it",
             path);
        return NULL;
    }
    return g_build_filename(
        path, kconfig_has(config, "PVH") ? "vmlinux" : BUILT_BZIMAGE, NULL);
}

/* A bzImage is quicker to look beside than to decompress. */
static Kconfig *config_beside(const char *image, const char *release)
{
    g_autofree char *resolved = realpath(image, NULL);
    g_autofree char *directory = g_path_get_dirname(resolved ?: image);
    g_autofree char *name = g_strconcat("config-", release, NULL);

    return load_config(directory,
                       g_str_has_suffix(resolved ?: image, BUILT_BZIMAGE) ?
                           "../../../.config" :
                           name);
}

Kconfig *kernel_config(const char *image)
{
    g_autofree char *release = find_release(image, NULL);
    g_autoptr(GBytes) bytes = release ? map_file(image, NULL) : NULL;
    const char *data;
    Kconfig *config;
    uint32_t payload;
    size_t size, start;

    if (!bytes) {
        return NULL;
    }
    data = g_bytes_get_data(bytes, &size);
    if (is_elf(data, size)) {
        return kconfig_extract(data, size, false);
    }
    memcpy(&payload, data + SETUP_PAYLOAD_OFFSET, sizeof(payload));
    start = ((uint8_t)data[SETUP_SECTORS_OFFSET] + (size_t)1) * SECTOR_SIZE +
            GUINT32_FROM_LE(payload);
    start = MIN(start, size);
    config = config_beside(image, release);
    return config ?: kconfig_extract(data + start, size - start, true);
}

static void require(Kconfig *config, const char *name, GString *lacking)
{
    if (!g_str_equal(kconfig_get(config, name), "y")) {
        g_string_append_printf(lacking, " CONFIG_%s=y", name);
    }
}

static bool report_lack(const char *image, const GString *lacking,
                        GError **error)
{
    return !lacking->len ||
           fail(error, "the kernel '%s' lacks%s", image, lacking->str);
}

bool kernel_require(const char *image, GStrv options, GError **error)
{
    g_autoptr(Kconfig) config = kernel_config(image);
    g_autoptr(GString) lacking = g_string_new(NULL);

    for (char **name = options; config && *name; name++) {
        require(config, *name, lacking);
    }
    return report_lack(image, lacking, error);
}

bool kernel_check_options(const char *image, GStrv modules, GError **error)
{
    g_autoptr(Kconfig) config = kernel_config(image);
    g_autoptr(GBytes) bytes = config ? map_file(image, NULL) : NULL;
    g_autoptr(GString) lacking = g_string_new(NULL);

    if (!bytes) {
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(needed_options); i++) {
        require(config, needed_options[i], lacking);
    }
    for (size_t i = 0; !*modules && i < G_N_ELEMENTS(drivers); i++) {
        require(config, drivers[i].option, lacking);
    }
    if (is_elf(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))) {
        require(config, "PVH", lacking);
    }
    return report_lack(image, lacking, error);
}
