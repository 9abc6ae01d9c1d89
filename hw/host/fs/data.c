/*
 * The contents of regular files
 *
 * A committed file is simply the host's.  Any other is the host's file, if it
 * has one, with the blocks that the guest has written laid over it.  Those are
 * kept aside in the slots of one temporary file that has no name.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "hw/host/fs/host.h"

#define BLOCK_SIZE (UINT64_C(64) * 1024)

/* Below the limit of ext4, so that it is the same whether committed or not. */
#define MAX_FILE_SIZE (UINT64_C(8) << 40)

typedef struct Block {
    uint32_t slot;
    uint32_t length; /* zeros follow, whatever the slot holds */
} Block;

static Block *find_block(const FsNode *node, uint64_t offset)
{
    return node->blocks ?
               g_hash_table_lookup(node->blocks,
                                   GSIZE_TO_POINTER(offset / BLOCK_SIZE)) :
               NULL;
}

/* How much of @size bytes at @offset lies before @end. */
static size_t part_before(uint64_t end, uint64_t offset, size_t size)
{
    return offset < end ? MIN(size, end - offset) : 0;
}

static ssize_t read_block(Fs *fs, const Block *block, char *data, size_t size,
                          size_t start)
{
    size_t stored = part_before(block->length, start, size);

    if (pread(fs->aside_fd, data, stored, block->slot * BLOCK_SIZE + start) !=
        (ssize_t)stored) {
        return -EIO;
    }
    memset(data + stored, 0, size - stored);
    return size;
}

/* This falls short only if the host's file has shrunk. */
static ssize_t read_host(Fs *fs, FsNode *node, char *data, size_t size,
                         uint64_t offset)
{
    size_t stored = part_before(node->host_size, offset, size);
    ssize_t got = stored ? fs_host_read(fs, node, data, stored, offset) : 0;

    if (got != (ssize_t)stored) {
        return got;
    }
    memset(data + stored, 0, size - stored);
    return size;
}

ssize_t fs_read(Fs *fs, FsNode *node, char *data, size_t size, uint64_t offset)
{
    size_t done = 0;

    size = part_before(node->size, offset, size);
    fs_input_touch(fs, node, offset, size);
    while (done < size) {
        const Block *block = find_block(node, offset + done);
        size_t start = (offset + done) % BLOCK_SIZE;
        size_t part = MIN(size - done, BLOCK_SIZE - start);
        ssize_t got = block ?
                          read_block(fs, block, data + done, part, start) :
                          read_host(fs, node, data + done, part, offset + done);

        if (got != (ssize_t)part) {
            return got < 0 ? got : (ssize_t)done + got;
        }
        done += part;
    }
    return done;
}

static int open_aside(Fs *fs)
{
    g_autofree char *path =
        g_build_filename(g_get_tmp_dir(), "vpmu-XXXXXX", NULL);

    fs->aside_fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fs->aside_fd < 0) {
        return -ENOSPC;
    }
    unlink(path);
    return 0;
}

static int take_slot(Fs *fs, uint32_t *slot)
{
    GArray *slots = fs->free_slots;

    if (slots->len) {
        *slot = g_array_index(slots, uint32_t, slots->len - 1);
        g_array_set_size(slots, slots->len - 1);
        return 0;
    }
    if (fs->slot_count >= fs->max_aside / BLOCK_SIZE) {
        return -ENOSPC;
    }
    if (fs->aside_fd < 0 && open_aside(fs)) {
        return -ENOSPC;
    }
    *slot = fs->slot_count++;
    return 0;
}

static int store(Fs *fs, Block *block, const char *data, size_t size,
                 size_t start)
{
    ssize_t written =
        pwrite(fs->aside_fd, data, size, block->slot * BLOCK_SIZE + start);

    if (written != (ssize_t)size) {
        return written < 0 ? -errno : -ENOSPC;
    }
    block->length = MAX(block->length, start + size);
    return 0;
}

static int write_block(Fs *fs, Block *block, const char *data, size_t size,
                       size_t start)
{
    static char zeros[BLOCK_SIZE];
    int error = 0;

    if (start > block->length) {
        error = store(fs, block, zeros, start - block->length, block->length);
    }
    return error ?: store(fs, block, data, size, start);
}

static int copy_from_host(Fs *fs, FsNode *node, Block *block, uint64_t offset)
{
    size_t size = part_before(node->host_size, offset, BLOCK_SIZE);
    char data[BLOCK_SIZE];
    ssize_t got = fs_host_read(fs, node, data, size, offset);

    return got <= 0 ? got : store(fs, block, data, got, 0);
}

static int write_new_block(Fs *fs, FsNode *node, const char *data, size_t size,
                           uint64_t offset)
{
    size_t start = offset % BLOCK_SIZE;
    uint32_t slot;
    int error = take_slot(fs, &slot);
    Block *block;

    if (error) {
        return error;
    }
    block = g_new0(Block, 1);
    block->slot = slot;
    if (size < BLOCK_SIZE && offset - start < node->host_size) {
        error = copy_from_host(fs, node, block, offset - start);
    }
    error = error ?: write_block(fs, block, data, size, start);
    if (error) {
        g_array_append_val(fs->free_slots, slot);
        g_free(block);
        return error;
    }
    if (!node->blocks) {
        node->blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    g_hash_table_insert(node->blocks, GSIZE_TO_POINTER(offset / BLOCK_SIZE),
                        block);
    return 0;
}

static ssize_t write_aside(Fs *fs, FsNode *node, const char *data, size_t size,
                           uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        Block *block = find_block(node, offset + done);
        size_t start = (offset + done) % BLOCK_SIZE;
        size_t part = MIN(size - done, BLOCK_SIZE - start);
        int error =
            block ? write_block(fs, block, data + done, part, start) :
                    write_new_block(fs, node, data + done, part, offset + done);

        if (error) {
            return done ? (ssize_t)done : error;
        }
        done += part;
    }
    return done;
}

void fs_drop_blocks(Fs *fs, FsNode *node, uint64_t size)
{
    GHashTableIter iter;
    void *key, *value;

    if (!node->blocks) {
        return;
    }
    g_hash_table_iter_init(&iter, node->blocks);
    while (g_hash_table_iter_next(&iter, &key, &value)) {
        Block *block = value;

        block->length = part_before(size, GPOINTER_TO_SIZE(key) * BLOCK_SIZE,
                                    block->length);
        if (!block->length) {
            g_array_append_val(fs->free_slots, block->slot);
            g_hash_table_iter_remove(&iter);
        }
    }
    if (!g_hash_table_size(node->blocks)) {
        g_clear_pointer(&node->blocks, g_hash_table_unref);
    }
}

static int prepare_change(Fs *fs, FsNode *node, uint64_t offset, size_t size)
{
    if (offset > MAX_FILE_SIZE - size) {
        return -EFBIG;
    }
    return fs_host_may_write(fs, node) ?: fs_host_unshare(fs, node);
}

static void finish_change(Fs *fs, FsNode *node, uint64_t size)
{
    node->size = size;
    node->host_size = node->commit ? size : MIN(node->host_size, size);
    node->mtime = node->ctime = fs_clock_stamp(&fs->clock);
    node->changed = true;
    fs_stamp_host(fs, node);
}

ssize_t fs_write(Fs *fs, FsNode *node, const char *data, size_t size,
                 uint64_t offset, bool append)
{
    ssize_t result = size ? prepare_change(fs, node, offset, size) : 0;

    if (result || !size) {
        return result;
    }
    fs_input_touch(fs, node, offset, size);
    result = node->commit ? fs_host_write(fs, node, data, size, offset,
                                          append && offset == node->size) :
                            write_aside(fs, node, data, size, offset);
    if (result > 0) {
        finish_change(fs, node, MAX(node->size, offset + result));
    }
    return result;
}

int fs_truncate(Fs *fs, FsNode *node, uint64_t size)
{
    int error = prepare_change(fs, node, size, 0);

    if (error) {
        return error;
    }
    fs_input_truncate(node, size);
    error = node->commit ? fs_host_truncate(fs, node, size) : 0;
    if (error) {
        return error;
    }
    if (size < node->size) {
        fs_drop_blocks(fs, node, size);
    }
    finish_change(fs, node, size);
    return 0;
}
