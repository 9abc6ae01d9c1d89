/*
 * A kernel's configuration
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/vpmu/kconfig.h"
#include "tools/vpmu/unpack.h"

#define EMBEDDED_MAGIC  "IKCFG_ST\x1f\x8b"
#define GZIP_MAGIC_SIZE 2
#define MAX_UNPACKED    (256 * MiB)

Kconfig *kconfig_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static bool parse(Kconfig *config, const char *text, GError **error)
{
    g_autoptr(GRegex) setting = g_regex_new(
        "^(?|CONFIG_(\\w+)\\s*=\\s*(.+)|#\\s*CONFIG_(\\w+) is (n)ot set)$",
        G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) lines =
        g_regex_split_simple("\\r\\n?|\\n", text, G_REGEX_RAW, 0);

    for (unsigned i = 0; lines[i]; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        const char *line = g_strstrip(lines[i]);

        if (g_regex_match(setting, line, 0, &match)) {
            g_hash_table_insert(config, g_match_info_fetch(match, 1),
                                g_match_info_fetch(match, 2));
        } else if (*line && *line != '#') {
            return fail(error, "line %u is not CONFIG_NAME=VALUE: %.80s", i + 1,
                        line);
        }
    }
    return true;
}

bool kconfig_load(Kconfig *config, const char *path, GError **error)
{
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, error)) {
        return false;
    }
    if (!parse(config,
               text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0),
               error)) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    return true;
}

/* As much as can be had: no stream here says where it ends. */
static GString *unpack(const char *data, size_t size)
{
    g_autoptr(Archive) archive = archive_read_new();
    GString *result = g_string_new(NULL);
    ArchiveEntry *entry;
    char block[64 * KiB];
    ssize_t got;

    archive_read_support_filter_all(archive);
    archive_read_support_format_raw(archive);
    if (archive_read_open_memory(archive, data, size) == ARCHIVE_OK &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
        while (result->len < MAX_UNPACKED &&
               (got = archive_read_data(archive, block, sizeof(block))) > 0) {
            g_string_append_len(result, block, got);
        }
    }
    return result;
}

Kconfig *kconfig_extract(const char *image, size_t size, bool compressed)
{
    g_autoptr(Kconfig) config = kconfig_new();
    g_autoptr(GString) text = NULL;
    const char *start;

    if (compressed) {
        text = unpack(image, size);
        return kconfig_extract(text->str, text->len, false);
    }
    start = memmem(image, size, EMBEDDED_MAGIC, strlen(EMBEDDED_MAGIC));
    if (!start) {
        return NULL;
    }
    start += strlen(EMBEDDED_MAGIC) - GZIP_MAGIC_SIZE;
    text = unpack(start, image + size - start);
    return text->len && parse(config, text->str, NULL) ?
               g_steal_pointer(&config) :
               NULL;
}

const char *kconfig_get(Kconfig *config, const char *name)
{
    return g_hash_table_lookup(config, name) ?: "n";
}

bool kconfig_has(Kconfig *config, const char *name)
{
    return !g_str_equal(kconfig_get(config, name), "n");
}

char *kconfig_to_string(Kconfig *config)
{
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(config), (GCompareFunc)strcmp);
    GString *text = g_string_new(NULL);

    for (GList *item = names; item; item = item->next) {
        const char *name = item->data;

        if (kconfig_has(config, name)) {
            g_string_append_printf(text, "CONFIG_%s=%s\n", name,
                                   kconfig_get(config, name));
        } else {
            g_string_append_printf(text, "# CONFIG_%s is not set\n", name);
        }
    }
    return g_string_free(text, false);
}
