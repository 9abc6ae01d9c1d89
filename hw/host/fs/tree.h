/*
 * The tree of nodes behind fs.h
 *
 * The tree is the only authority on what the guest sees.  A node copies its
 * attributes from the host once, when it is first needed, and every change is
 * made to the tree.  Where changes are committed, the host gets them first, and
 * all that it can say back is that one failed.  That is why the guest cannot
 * tell whether they are.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_HOST_FS_TREE_H
#define HW_HOST_FS_TREE_H

#include <errno.h>
#include <sys/stat.h>

#include "hw/host/fs/clock.h"
#include "hw/host/fs/fs.h"

typedef struct FsNode FsNode;
typedef struct FsInput FsInput;

/* A name in a directory. */
typedef struct FsEntry {
    FsNode *dir;
    FsNode *node;         /* NULL until it is needed, and once it is removed */
    GList link;           /* in the node's names */
    GSequenceIter *place; /* in the directory's order, if it has one */
    uint64_t cookie;      /* the offset at which READDIR goes on after it */
    bool made;            /* by the guest */
    bool masks;           /* the host has this name, and is going to keep it */
    bool removed;         /* it is only here to mask */
    char name[];
} FsEntry;

typedef struct FsHostId {
    uint64_t mount;
    uint64_t device;
    uint64_t inode;
} FsHostId;

struct FsNode {
    uint64_t id;      /* the inode number; 0 until the guest is told of it */
    uint64_t lookups; /* the guest's references */
    GQueue names;     /* the FsEntries known to lead here */

    uint32_t mode, uid, gid, nlink;
    uint64_t size;
    struct timespec atime, mtime, ctime;

    bool made;     /* by the guest */
    bool changed;  /* in data or attributes, by the guest */
    bool writable; /* it is, or is in, a writable directory */
    bool commit;   /* changes go to the host */
    bool orphan;   /* a writable file that the guest holds by no known name */

    /* A committed node is found on the host by its names, others by origin. */
    bool on_host;
    FsNode *origin_dir;
    char *origin_name;
    FsHostId host_id;
    struct timespec host_mtime; /* these two as we last saw or left them */
    uint32_t host_mode;
    bool foreign;   /* the host will not let us act as its owner */
    bool linked;    /* it may have names outside the writable directories */
    bool may_write; /* fs_host_may_write() has said so */

    /* Where it was last refused a move to: a directory's id, and a name. */
    uint64_t refused_dir;
    char *refused_name;

    /* Owned by host.c. */
    int path_fd, data_fd;
    bool data_fd_writes;
    GList open_link;

    /* Directories. */
    GHashTable *entries; /* name -> FsEntry */
    GSequence *order;    /* of FsEntries, from the first READDIR on */
    uint64_t last_cookie;
    size_t entry_count; /* not counting removed ones */
    bool listed;        /* it has an entry for each of the host's names */

    /* Regular files. */
    GHashTable *blocks; /* what is kept aside; see data.c */
    uint64_t host_size; /* how much of the host's file shows between those */

    char *target; /* of a symbolic link */
    FsInput *input;
};

struct Fs {
    bool commit;
    bool digest;
    bool live;
    uint32_t host_uid, host_gid;
    FsClock clock;

    FsNode *root;
    GPtrArray *found;    /* owns the nodes that the guest did not make */
    GPtrArray *writable; /* the outermost writable directories */
    GHashTable *by_id;
    GHashTable *by_host_id; /* writable files that have several names */
    uint64_t last_id;
    uint64_t memory_left;
    unsigned orphans;
    bool names_known; /* fs_find_all_names() has run */

    GQueue open_nodes; /* the most recently used comes first */

    int aside_fd;
    uint64_t max_aside;
    uint32_t slot_count;
    GArray *free_slots;

    GPtrArray *inputs;
};

/* The offsets that follow "." and "..". */
enum {
    FS_COOKIE_DOT = 1,
    FS_COOKIE_DOT_DOT,
};

/* tree.c */

/* A node with no name, for the guest.  It counts against max_memory. */
FsNode *fs_node_make(Fs *fs, uint32_t mode, const char *target);
/* Free whatever @node no longer needs, which may be @node itself. */
void fs_node_release(Fs *fs, FsNode *node);
/* Count one name less, and release @node. */
void fs_node_unlink(Fs *fs, FsNode *node);
uint64_t fs_node_id(Fs *fs, FsNode *node);
/* The directory that holds @dir; NULL for the root and once it is removed. */
FsNode *fs_parent(const FsNode *dir);
/* Whether max_memory has room for one more name and its node. */
bool fs_has_memory(const Fs *fs);

/* Find @name in @dir, along with its node. */
int fs_lookup(Fs *fs, FsNode *dir, const char *name, FsEntry **entry);
int fs_entry_load(Fs *fs, FsEntry *entry);
void fs_entry_unload(FsEntry *entry);
/* Give @node a name that is free.  Neither of these changes a link count. */
void fs_entry_make(Fs *fs, FsNode *dir, const char *name, FsNode *node);
void fs_entry_remove(Fs *fs, FsEntry *entry);

int fs_list(Fs *fs, FsNode *dir);
/* Find where READDIR goes on after @cookie. */
int fs_seek(Fs *fs, FsNode *dir, uint64_t cookie, GSequenceIter **place);
/* Load everything in the writable directories, once. */
void fs_find_all_names(Fs *fs);

/* For g_ptr_array_sort(). */
int fs_compare_strings(const void *a, const void *b);

/* change.c */

typedef struct FsNewNode {
    uint32_t mode, uid, gid;
    const char *target;
} FsNewNode;

int fs_create(Fs *fs, FsNode *dir, const char *name, const FsNewNode *spec,
              FsNode **result);
int fs_link(Fs *fs, FsNode *node, FsNode *dir, const char *name);
int fs_remove(Fs *fs, FsNode *dir, const char *name, bool is_dir);
int fs_rename(Fs *fs, FsNode *from_dir, const char *from_name, FsNode *to_dir,
              const char *to_name, unsigned flags);
int fs_setattr(Fs *fs, FsNode *node, const struct fuse_setattr_in *in);
/* Give the host's file the time that stands for the mtime of @node. */
void fs_stamp_host(Fs *fs, FsNode *node);

/* live.c */

/* Catch up with the host.  This may unload @entry, and so free its node. */
void fs_refresh(Fs *fs, FsEntry *entry);

/* data.c: @node is a regular file. */

ssize_t fs_read(Fs *fs, FsNode *node, char *data, size_t size, uint64_t offset);
ssize_t fs_write(Fs *fs, FsNode *node, const char *data, size_t size,
                 uint64_t offset, bool append);
int fs_truncate(Fs *fs, FsNode *node, uint64_t size);
/* Forget what is kept aside beyond @size. */
void fs_drop_blocks(Fs *fs, FsNode *node, uint64_t size);

/* audit.c: these do nothing unless there is a digest to keep. */

/* The guest is about to see the attributes of @node, in @entry or as root. */
void fs_input_see(Fs *fs, FsNode *node, const FsEntry *entry);
void fs_input_list(FsNode *dir);
/* The guest is about to read or change these bytes. */
void fs_input_touch(Fs *fs, FsNode *node, uint64_t offset, uint64_t size);
void fs_input_truncate(FsNode *node, uint64_t size);
void fs_input_free(void *opaque);

#endif
