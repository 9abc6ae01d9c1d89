/*
 * Following what the host does to its files while the guest runs
 *
 * Somebody at a guest's shell goes on editing on the host.  A live tree lets
 * the guest cache only briefly, and looks at the host again whenever it is
 * asked about a name.  No such run is repeatable.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/host/fs/host.h"

/* What the guest has changed for itself alone stays as it left it. */
static bool follows_host(const FsEntry *entry)
{
    const FsNode *node = entry->node;

    return node->on_host &&
           (entry->dir->commit ||
            (!entry->made && (S_ISDIR(node->mode) || !node->changed)));
}

static bool has_new_contents(const FsNode *node, const struct statx *st)
{
    return st->stx_mtime.tv_sec != node->host_mtime.tv_sec ||
           st->stx_mtime.tv_nsec != node->host_mtime.tv_nsec ||
           (S_ISREG(node->mode) && st->stx_size != node->size);
}

/* A directory that was made anew stays itself, for whoever works in it. */
static bool is_replaced(const FsNode *node, const struct statx *st)
{
    if ((st->stx_mode ^ node->mode) & S_IFMT) {
        return true;
    }
    return !S_ISDIR(node->mode) &&
           (st->stx_ino != node->host_id.inode ||
            (S_ISLNK(node->mode) && has_new_contents(node, st)));
}

static void update(Fs *fs, FsNode *node, const struct statx *st)
{
    bool new_directory = st->stx_ino != node->host_id.inode;

    if (st->stx_mode != node->host_mode) {
        node->mode = st->stx_mode;
    }
    if (new_directory) {
        fs_host_close(fs, node);
        node->host_id.inode = st->stx_ino;
    }
    /* A new mtime makes the guest drop what it has cached. */
    if (S_ISDIR(node->mode) && (new_directory || has_new_contents(node, st))) {
        node->listed = false;
        node->mtime = node->ctime = fs_clock_stamp(&fs->clock);
    } else if (S_ISREG(node->mode) && has_new_contents(node, st)) {
        node->size = node->host_size = st->stx_size;
        node->mtime = node->ctime =
            fs_clock_from_host(&fs->clock, fs_host_mtime(st));
    }
    fs_host_note(node, st);
}

void fs_refresh(Fs *fs, FsEntry *entry)
{
    FsNode *node = entry ? entry->node : NULL;
    g_autofree char *target = NULL;
    struct statx st;
    int error;

    if (!fs->live || !node || !follows_host(entry)) {
        return;
    }
    error = fs_host_stat(fs, entry->dir, entry->name, &st, &target);
    if (error == -ENOENT || (!error && is_replaced(node, &st))) {
        fs_entry_unload(entry);
        /* A directory may still have entries, though no path leads to them. */
        if (!S_ISDIR(node->mode)) {
            fs_node_unlink(fs, node);
        }
    } else if (!error) {
        update(fs, node, &st);
    }
}
