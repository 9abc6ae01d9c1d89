/*
 * Changes to names and attributes
 *
 * Each one is checked in full against the tree, then made on the host if it is
 * committed, and last made in the tree, where it can no longer fail.  A guest's
 * kernel has made most of these checks already, but is not trusted.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "hw/host/fs/host.h"

/* The limit of ext4, which is the lowest among common file systems. */
#define MAX_LINKS 65000

/* Each takes a descriptor of the host's. */
#define MAX_ORPHANS 3072

#define NANOSECONDS_PER_SECOND 1000000000

/*
 * The writable directories act as mounts.  No file moves across their edge, so
 * a node is committed or not for all its life.
 */
static bool same_mount(const FsNode *a, const FsNode *b)
{
    return a->writable == b->writable &&
           (!a->writable || a->host_id.mount == b->host_id.mount);
}

static void directory_changed(FsNode *dir, struct timespec now)
{
    dir->mtime = dir->ctime = now;
}

/* Whether @dir can take a name.  @entry is NULL unless it has it already. */
static int may_add(Fs *fs, FsNode *dir, const char *name, FsEntry **entry)
{
    int error = fs_lookup(fs, dir, name, entry);

    if (error == -ENOENT && dir->nlink) {
        *entry = NULL;
    } else if (error) {
        return error;
    }
    return fs_has_memory(fs) ? 0 : -ENOSPC;
}

static int may_create(Fs *fs, FsNode *dir, const char *name)
{
    FsEntry *entry;
    int error = may_add(fs, dir, name, &entry);

    if (error) {
        return error;
    }
    return entry ? -EEXIST : fs_host_may_write(fs, dir);
}

static int check_new_node(const FsNewNode *spec)
{
    switch (spec->mode & S_IFMT) {
    case S_IFREG:
    case S_IFDIR:
    case S_IFIFO:
    case S_IFSOCK:
        return 0;
    case S_IFLNK:
        if (!spec->target || !*spec->target) {
            return -EINVAL;
        }
        return strlen(spec->target) < PATH_MAX ? 0 : -ENAMETOOLONG;
    case S_IFCHR:
    case S_IFBLK:
        return -EPERM;
    default:
        return -EINVAL;
    }
}

int fs_create(Fs *fs, FsNode *dir, const char *name, const FsNewNode *spec,
              FsNode **result)
{
    int error = check_new_node(spec) ?: may_create(fs, dir, name);
    bool inherit = dir->mode & S_ISGID;
    struct timespec now;
    FsNode *node;

    if (error) {
        return error;
    }
    node = fs_node_make(fs, spec->mode & (S_IFMT | ALLPERMS), spec->target);
    error = fs_host_create(fs, dir, name, node);
    if (error) {
        fs_node_release(fs, node);
        return error;
    }

    now = fs_clock_stamp(&fs->clock);
    node->atime = node->mtime = node->ctime = now;
    node->nlink = 1;
    node->uid = spec->uid;
    node->gid = inherit ? dir->gid : spec->gid;
    if (inherit && S_ISDIR(node->mode)) {
        node->mode |= S_ISGID;
    }
    node->writable = dir->writable;
    node->host_id.mount = dir->host_id.mount;
    fs_entry_make(fs, dir, name, node);
    directory_changed(dir, now);
    fs_stamp_host(fs, node);
    *result = node;
    return 0;
}

int fs_link(Fs *fs, FsNode *node, FsNode *dir, const char *name)
{
    int error = may_create(fs, dir, name);

    if (error) {
        return error;
    }
    if (!same_mount(node, dir)) {
        return -EXDEV;
    }
    if (S_ISDIR(node->mode)) {
        return -EPERM;
    }
    if (!node->nlink || node->orphan) {
        return -ENOENT;
    }
    if (node->nlink >= MAX_LINKS) {
        return -EMLINK;
    }
    /* As with the host's fs.protected_hardlinks. */
    if (node->foreign && node->writable &&
        (!S_ISREG(node->mode) || fs_host_may_write(fs, node))) {
        return -EPERM;
    }
    error = fs_host_link(fs, node, dir, name);
    if (error) {
        return error;
    }

    node->nlink++;
    node->ctime = fs_clock_stamp(&fs->clock);
    fs_entry_make(fs, dir, name, node);
    directory_changed(dir, node->ctime);
    return 0;
}

/* Whether @entry may leave its directory. */
static int may_move(Fs *fs, const FsEntry *entry)
{
    const FsNode *node = entry->node;
    FsNode *dir = entry->dir;

    if (!same_mount(node, dir)) {
        return -EBUSY;
    }
    if (dir->writable && dir->mode & S_ISVTX && dir->foreign && node->foreign) {
        return -EPERM;
    }
    return fs_host_may_write(fs, dir);
}

/* We are not told of opens, so any file that the guest knows may be open. */
static bool would_orphan(const FsNode *node)
{
    return S_ISREG(node->mode) && node->writable && node->lookups &&
           node->names.length == 1;
}

/* Get ready for @entry to be removed, or replaced, by what may be @is_dir. */
static int prepare_unlink(Fs *fs, const FsEntry *entry, bool is_dir)
{
    FsNode *node = entry->node;
    int error;

    if (is_dir != S_ISDIR(node->mode)) {
        return is_dir ? -ENOTDIR : -EISDIR;
    }
    if (is_dir) {
        error = fs_list(fs, node);
        return error ?: node->entry_count ? -ENOTEMPTY : 0;
    }
    if (!would_orphan(node)) {
        return 0;
    }
    return fs->orphans < MAX_ORPHANS ? fs_host_hold(fs, node) : -ENFILE;
}

static void unlink_entry(Fs *fs, FsEntry *entry, struct timespec now)
{
    FsNode *node = entry->node;

    if (would_orphan(node)) {
        node->orphan = true;
        fs->orphans++;
    }
    directory_changed(entry->dir, now);
    fs_entry_remove(fs, entry);
    node->ctime = now;
    fs_node_unlink(fs, node);
}

/*
 * A file that moved out of the writable directories would be removed from the
 * host and then discarded.  EXDEV would have mv do just that, by copying.
 */
static int refuse_move(Fs *fs, FsNode *node, FsNode *dir, const char *name)
{
    g_free(node->refused_name);
    node->refused_name = g_strdup(name);
    node->refused_dir = fs_node_id(fs, dir);
    return -EROFS;
}

static bool was_copied_instead(Fs *fs, const FsNode *node)
{
    const FsNode *dir = node->refused_name ?
                            g_hash_table_lookup(fs->by_id, &node->refused_dir) :
                            NULL;
    const FsEntry *copy =
        dir ? g_hash_table_lookup(dir->entries, node->refused_name) : NULL;

    return copy && copy->node && (copy->made || copy->node->changed);
}

/* Python and Perl copy and remove after any error, so that is refused too. */
static int may_remove(Fs *fs, const FsEntry *entry)
{
    int error = may_move(fs, entry);
    bool copied = was_copied_instead(fs, entry->node);

    for (FsNode *dir = entry->dir; dir && !copied; dir = fs_parent(dir)) {
        copied = was_copied_instead(fs, dir);
    }
    return copied ? -EROFS : error;
}

int fs_remove(Fs *fs, FsNode *dir, const char *name, bool is_dir)
{
    FsEntry *entry;
    int error = fs_lookup(fs, dir, name, &entry);

    error = error ?: may_remove(fs, entry);
    error = error ?: prepare_unlink(fs, entry, is_dir);
    error = error ?: fs_host_remove(fs, entry);
    if (!error) {
        unlink_entry(fs, entry, fs_clock_stamp(&fs->clock));
    }
    return error;
}

static bool is_within(const FsNode *dir, const FsNode *ancestor)
{
    if (!S_ISDIR(ancestor->mode)) {
        return false;
    }
    while (dir && dir != ancestor) {
        dir = fs_parent(dir);
    }
    return dir;
}

/* @to is what @to_dir has under the new name, or NULL. */
static int prepare_rename(Fs *fs, const FsEntry *from, FsNode *to_dir,
                          const FsEntry *to, bool exchange)
{
    int error;

    if (is_within(to_dir, from->node)) {
        return -EINVAL;
    }
    if (to && is_within(from->dir, to->node)) {
        return exchange ? -EINVAL : -ENOTEMPTY;
    }
    error = may_move(fs, from);
    if (error) {
        return error;
    }
    if (!same_mount(from->dir, to_dir)) {
        return -EXDEV;
    }
    if (!to) {
        return fs_host_may_write(fs, to_dir);
    }
    error = may_move(fs, to);
    if (error || exchange) {
        return error;
    }
    return prepare_unlink(fs, to, S_ISDIR(from->node->mode));
}

int fs_rename(Fs *fs, FsNode *from_dir, const char *from_name, FsNode *to_dir,
              const char *to_name, unsigned flags)
{
    bool exchange = flags == RENAME_EXCHANGE;
    struct timespec now;
    FsEntry *from, *to;
    FsNode *node;
    int error;

    if (flags && flags != RENAME_NOREPLACE && !exchange) {
        return -EINVAL;
    }
    error = fs_lookup(fs, from_dir, from_name, &from);
    error = error ?: may_add(fs, to_dir, to_name, &to);
    if (error) {
        return error;
    }
    if (to ? flags == RENAME_NOREPLACE : exchange) {
        return to ? -EEXIST : -ENOENT;
    }
    node = from->node;
    if (to && to->node == node) {
        return 0;
    }
    error = prepare_rename(fs, from, to_dir, to, exchange);
    if (error == -EXDEV && !to_dir->writable && !exchange) {
        return refuse_move(fs, node, to_dir, to_name);
    }
    error = error ?: fs_host_rename(fs, from, to_dir, to_name, to, flags);
    if (error) {
        return error;
    }

    now = fs_clock_stamp(&fs->clock);
    fs_entry_remove(fs, from);
    if (exchange) {
        FsNode *other = to->node;

        fs_entry_remove(fs, to);
        fs_entry_make(fs, from_dir, from_name, other);
        other->ctime = now;
    } else if (to) {
        unlink_entry(fs, to, now);
    }
    fs_entry_make(fs, to_dir, to_name, node);
    node->ctime = now;
    directory_changed(from_dir, now);
    directory_changed(to_dir, now);
    return 0;
}

void fs_stamp_host(Fs *fs, FsNode *node)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, node->mtime };

    /* Where this fails, the host's own stamp is nearly the same. */
    fs_host_set_times(fs, node, times);
}

static bool sets_own_time(uint32_t valid)
{
    return (valid & FATTR_ATIME && !(valid & FATTR_ATIME_NOW)) ||
           (valid & FATTR_MTIME && !(valid & FATTR_MTIME_NOW));
}

static int may_setattr(Fs *fs, FsNode *node, const struct fuse_setattr_in *in)
{
    int error;

    if ((in->valid & FATTR_ATIME && in->atimensec >= NANOSECONDS_PER_SECOND) ||
        (in->valid & FATTR_MTIME && in->mtimensec >= NANOSECONDS_PER_SECOND)) {
        return -EINVAL;
    }
    if (in->valid & FATTR_SIZE && !S_ISREG(node->mode)) {
        return S_ISDIR(node->mode) ? -EISDIR : -EINVAL;
    }
    if (in->valid & FATTR_MODE && S_ISLNK(node->mode)) {
        return -EOPNOTSUPP;
    }
    if (!(in->valid & (FATTR_MODE | FATTR_MTIME)) &&
        !sets_own_time(in->valid)) {
        return 0; /* nothing for the host, unless fs_truncate() has */
    }
    if (node->writable && node->foreign &&
        (in->valid & FATTR_MODE || sets_own_time(in->valid))) {
        return -EPERM;
    }
    error = S_ISLNK(node->mode) ? 0 : fs_host_may_write(fs, node);
    return error ?: fs_host_unshare(fs, node);
}

static int set_times(Fs *fs, FsNode *node, const struct fuse_setattr_in *in,
                     struct timespec now)
{
    struct timespec atime = { in->atime, in->atimensec };
    struct timespec mtime = { in->mtime, in->mtimensec };
    const struct timespec omit = { .tv_nsec = UTIME_OMIT };

    atime = in->valid & FATTR_ATIME_NOW ? now : atime;
    mtime = in->valid & FATTR_MTIME_NOW ? now : mtime;
    if (in->valid & FATTR_MTIME || sets_own_time(in->valid)) {
        const struct timespec times[] = {
            in->valid & FATTR_ATIME ? atime : omit,
            in->valid & FATTR_MTIME ? mtime : omit,
        };
        int error = fs_host_set_times(fs, node, times);

        if (error) {
            return error;
        }
    }
    if (in->valid & FATTR_ATIME) {
        node->atime = atime;
    }
    if (in->valid & FATTR_MTIME) {
        node->mtime = mtime;
    }
    return 0;
}

int fs_setattr(Fs *fs, FsNode *node, const struct fuse_setattr_in *in)
{
    const uint32_t atime_now = FATTR_ATIME | FATTR_ATIME_NOW;
    int error = may_setattr(fs, node, in);

    if (!error && (in->valid & atime_now) == atime_now) {
        fs_clock_learn(&fs->clock,
                       (struct timespec){ in->atime, in->atimensec });
    }
    if (!error && in->valid & FATTR_SIZE) {
        error = fs_truncate(fs, node, in->size);
    }
    if (error) {
        return error;
    }
    if (in->valid & FATTR_MODE) {
        uint32_t mode = (node->mode & S_IFMT) | (in->mode & ALLPERMS);

        error = fs_host_chmod(fs, node, mode);
        if (error) {
            return error;
        }
        node->mode = mode;
    }
    /* On the host, a file stays with the user who ran the guest. */
    if (in->valid & FATTR_UID) {
        node->uid = in->uid;
    }
    if (in->valid & FATTR_GID) {
        node->gid = in->gid;
    }
    node->ctime = fs_clock_stamp(&fs->clock);
    node->changed = true;
    return set_times(fs, node, in, node->ctime);
}
