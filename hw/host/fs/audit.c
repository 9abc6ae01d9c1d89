/*
 * What the guest took from the host, and what it left behind
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <string.h>

#include "hw/host/fs/host.h"

/*
 * A file is hashed in chunks, each when the guest first touches it.  Most files
 * are one chunk, and so their digest does not depend on how they were read.
 */
#define CHUNK_SIZE (UINT64_C(64) << 20)

#define BUFFER_SIZE (64 * 1024)

struct FsInput {
    char *path; /* where it was before the guest moved anything */
    GChecksum *checksum;
    uint64_t size; /* how much of the file is still the host's own */
    GHashTable *hashed_chunks;
};

void fs_input_free(void *opaque)
{
    FsInput *input = opaque;

    g_clear_pointer(&input->hashed_chunks, g_hash_table_unref);
    g_checksum_free(input->checksum);
    g_free(input->path);
    g_free(input);
}

static void add_bytes(FsInput *input, const void *data, size_t size)
{
    g_checksum_update(input->checksum, data, size);
}

static void add_string(FsInput *input, const char *string)
{
    add_bytes(input, string, strlen(string) + 1);
}

void fs_input_see(Fs *fs, FsNode *node, const FsEntry *entry)
{
    const uint64_t attributes[] = {
        node->mode, node->uid,          node->gid,           node->nlink,
        node->size, node->mtime.tv_sec, node->mtime.tv_nsec,
    };
    FsInput *input;

    if (!fs->digest || node->input || node->made || !node->on_host ||
        (entry && !entry->dir->input)) {
        return;
    }
    input = node->input = g_new0(FsInput, 1);
    input->path =
        entry ? g_build_filename(entry->dir->input->path, entry->name, NULL) :
                g_strdup("/");
    input->checksum = g_checksum_new(G_CHECKSUM_SHA256);
    input->size = node->host_size;
    add_bytes(input, attributes, sizeof(attributes));
    add_string(input, node->target ?: "");
    g_ptr_array_add(fs->inputs, input);
}

static void add_name(void *entry, void *input)
{
    add_string(input, ((FsEntry *)entry)->name);
}

void fs_input_list(FsNode *dir)
{
    if (dir->input) {
        g_sequence_foreach(dir->order, add_name, dir->input);
    }
}

static void add_chunk(Fs *fs, FsNode *node, uint64_t offset)
{
    uint64_t end = MIN(offset + CHUNK_SIZE, node->input->size);
    char buffer[BUFFER_SIZE];

    add_bytes(node->input, &offset, sizeof(offset));
    while (offset < end) {
        ssize_t got = fs_host_read(fs, node, buffer,
                                   MIN(BUFFER_SIZE, end - offset), offset);

        if (got <= 0) {
            break; /* the guest will get no further either */
        }
        add_bytes(node->input, buffer, got);
        offset += got;
    }
}

void fs_input_touch(Fs *fs, FsNode *node, uint64_t offset, uint64_t size)
{
    FsInput *input = node->input;

    if (!input || !size || offset >= input->size) {
        return;
    }
    if (!input->hashed_chunks) {
        input->hashed_chunks = g_hash_table_new(NULL, NULL);
    }
    for (uint64_t chunk = offset / CHUNK_SIZE;
         chunk * CHUNK_SIZE < MIN(offset + size, input->size); chunk++) {
        if (g_hash_table_add(input->hashed_chunks, GSIZE_TO_POINTER(chunk))) {
            add_chunk(fs, node, chunk * CHUNK_SIZE);
        }
    }
}

void fs_input_truncate(FsNode *node, uint64_t size)
{
    if (node->input) {
        node->input->size = MIN(node->input->size, size);
    }
}

static GStrv to_strv(GPtrArray *strings)
{
    g_ptr_array_add(strings, NULL);
    return (GStrv)g_ptr_array_free(strings, false);
}

static int compare_inputs(const void *a, const void *b)
{
    return strcmp((*(FsInput *const *)a)->path, (*(FsInput *const *)b)->path);
}

GStrv fs_inputs(Fs *fs)
{
    GPtrArray *lines = g_ptr_array_new();

    g_ptr_array_sort(fs->inputs, compare_inputs);
    for (unsigned i = 0; i < fs->inputs->len; i++) {
        const FsInput *input = fs->inputs->pdata[i];
        /* Reading a checksum closes it. */
        g_autoptr(GChecksum) copy = g_checksum_copy(input->checksum);

        g_ptr_array_add(lines, g_strconcat(g_checksum_get_string(copy), " ",
                                           input->path, NULL));
    }
    return to_strv(lines);
}

static char *entry_path(const FsEntry *entry)
{
    GString *path = g_string_new(NULL);

    while (entry) {
        g_string_prepend(path, entry->name);
        g_string_prepend_c(path, '/');
        entry = g_queue_peek_head(&entry->dir->names);
    }
    return g_string_free(path, false);
}

GStrv fs_discarded(Fs *fs)
{
    GPtrArray *paths = g_ptr_array_new();
    GQueue dirs = G_QUEUE_INIT;

    g_queue_push_tail(&dirs, fs->root);
    while (dirs.length) {
        FsNode *dir = g_queue_pop_tail(&dirs);
        GHashTableIter iter;
        void *value;

        g_hash_table_iter_init(&iter, dir->entries);
        while (g_hash_table_iter_next(&iter, NULL, &value)) {
            const FsEntry *entry = value;
            FsNode *node = entry->node;

            if (entry->removed && !dir->writable) {
                g_ptr_array_add(paths, entry_path(entry));
            }
            if (!node || node->writable) {
                continue;
            }
            if (S_ISDIR(node->mode) && !entry->made) {
                g_queue_push_tail(&dirs, node);
            } else if (entry->made || node->changed) {
                g_ptr_array_add(paths, entry_path(entry));
            }
        }
    }
    g_ptr_array_sort(paths, fs_compare_strings);
    return to_strv(paths);
}
