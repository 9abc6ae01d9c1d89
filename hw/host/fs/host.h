/*
 * Every access to the host's files
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_HOST_FS_HOST_H
#define HW_HOST_FS_HOST_H

#include "hw/host/fs/tree.h"

/* Looking: for nodes that are on the host. */

int fs_host_open_root(FsNode *root, const char *path, struct statx *st);
/* @target is set for a symbolic link. */
int fs_host_stat(Fs *fs, FsNode *dir, const char *name, struct statx *st,
                 char **target);
FsHostId fs_host_id(const struct statx *st);
struct timespec fs_host_mtime(const struct statx *st);
/* Remember @st, to tell later whether the host has changed @node. */
void fs_host_note(FsNode *node, const struct statx *st);
/* Whether @dir shows the state of the host's kernel, as /proc and /sys do. */
bool fs_host_is_kernel(Fs *fs, FsNode *dir);
int fs_host_list(Fs *fs, FsNode *dir, GPtrArray *names);
ssize_t fs_host_read(Fs *fs, FsNode *node, void *data, size_t size,
                     uint64_t offset);

/*
 * Whether the host would let us write to a file or a directory.  The answer
 * does not depend on whether we are going to.
 */
int fs_host_may_write(Fs *fs, FsNode *node);

/* Changing: each of these does nothing unless its nodes are committed. */

int fs_host_create(Fs *fs, FsNode *dir, const char *name, FsNode *node);
int fs_host_link(Fs *fs, FsNode *node, FsNode *dir, const char *name);
int fs_host_remove(Fs *fs, const FsEntry *entry);
int fs_host_rename(Fs *fs, const FsEntry *from, FsNode *dir, const char *name,
                   const FsEntry *to, unsigned flags);
int fs_host_chmod(Fs *fs, FsNode *node, uint32_t mode);
/* @times are the guest's, and as for utimensat(). */
int fs_host_set_times(Fs *fs, FsNode *node, const struct timespec times[2]);
int fs_host_sync(Fs *fs, FsNode *node);

/*
 * Call this before changing @node's data or attributes, and only then see
 * whether it is committed.  It parts the file from any name that it has
 * outside the writable directories.
 */
int fs_host_unshare(Fs *fs, FsNode *node);

/* For committed files. */
ssize_t fs_host_write(Fs *fs, FsNode *node, const void *data, size_t size,
                      uint64_t offset, bool append);
int fs_host_truncate(Fs *fs, FsNode *node, uint64_t size);

/* Descriptors stay open until one of these closes them. */

void fs_host_close(Fs *fs, FsNode *node);
/* Close the least recently used, but none that is a file's last trace. */
void fs_host_trim(Fs *fs);
/* Open @node, which is about to lose a name. */
int fs_host_hold(Fs *fs, FsNode *node);

#endif
