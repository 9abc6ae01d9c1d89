/*
 * FUSE requests, carried out on the tree
 *
 * Every request costs the guest thousands of instructions, so it is asked to
 * send few.  It caches names, attributes, data and listings for long, and
 * learns from ENOSYS not to report an open, a close or a flush.  Writes alone
 * are not cached, so that they outlast a guest that panics.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>

#include "hw/host/fs/host.h"

#define FEATURES                                                    \
    (FUSE_ASYNC_READ | FUSE_PARALLEL_DIROPS | FUSE_CACHE_SYMLINKS | \
     FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO)

/* For how long the guest may cache what it is told of a live tree. */
#define LIVE_CACHE_NS (250 * 1000 * 1000)

#define BLOCK_SIZE  4096
#define SECTOR_SIZE 512

/* For a name that can be listed but not looked up. */
#define UNKNOWN_INODE UINT32_MAX

typedef struct Request {
    Fs *fs;
    WireCall *call;
    FsNode *node;
    const void *in;       /* the fixed part of the arguments */
    const char *names[2]; /* the strings that follow it */
} Request;

static FsNode *find_node(Fs *fs, uint64_t id)
{
    return g_hash_table_lookup(fs->by_id, &id);
}

static struct fuse_attr attributes(const FsNode *node)
{
    return (struct fuse_attr){
        .ino = node->id,
        .size = node->size,
        .blocks = (node->size + BLOCK_SIZE - 1) / BLOCK_SIZE *
                  (BLOCK_SIZE / SECTOR_SIZE),
        .atime = node->atime.tv_sec,
        .mtime = node->mtime.tv_sec,
        .ctime = node->ctime.tv_sec,
        .atimensec = node->atime.tv_nsec,
        .mtimensec = node->mtime.tv_nsec,
        .ctimensec = node->ctime.tv_nsec,
        .mode = node->mode,
        .nlink = node->nlink,
        .uid = node->uid,
        .gid = node->gid,
        .blksize = BLOCK_SIZE,
    };
}

static void put_lifetime(const Fs *fs, uint64_t *seconds, uint32_t *nanoseconds)
{
    *seconds = fs->live ? 0 : WIRE_FOREVER;
    *nanoseconds = fs->live ? LIVE_CACHE_NS : 0;
}

/* Give the guest a reference to @node, or tell it that there is none. */
static int put_node(Request *r, FsNode *node)
{
    struct fuse_entry_out *out = wire_put(r->call, sizeof(*out));

    put_lifetime(r->fs, &out->entry_valid, &out->entry_valid_nsec);
    put_lifetime(r->fs, &out->attr_valid, &out->attr_valid_nsec);
    if (node) {
        node->lookups++;
        out->nodeid = fs_node_id(r->fs, node);
        out->attr = attributes(node);
    }
    return 0;
}

static int put_entry(Request *r, const FsEntry *entry)
{
    fs_input_see(r->fs, entry->node, entry);
    return put_node(r, entry->node);
}

static int do_lookup(Request *r)
{
    FsEntry *entry;
    int error = fs_lookup(r->fs, r->node, r->names[0], &entry);

    if (!error) {
        fs_refresh(r->fs, entry);
        error =
            entry->node ? 0 : fs_lookup(r->fs, r->node, r->names[0], &entry);
    }
    if (error == -ENOENT) {
        return put_node(r, NULL);
    }
    return error ?: put_entry(r, entry);
}

static int do_forget(Request *r)
{
    const struct fuse_forget_in *in = r->in;

    r->node->lookups -= MIN(in->nlookup, r->node->lookups);
    fs_node_release(r->fs, r->node);
    return 0;
}

static int put_attributes(Request *r)
{
    struct fuse_attr_out *out = wire_put(r->call, sizeof(*out));

    put_lifetime(r->fs, &out->attr_valid, &out->attr_valid_nsec);
    out->attr = attributes(r->node);
    return 0;
}

static int do_getattr(Request *r)
{
    /* The guest's reference keeps the node, whatever becomes of its name. */
    if (r->node->lookups) {
        fs_refresh(r->fs, g_queue_peek_head(&r->node->names));
    }
    return put_attributes(r);
}

static int do_setattr(Request *r)
{
    return fs_setattr(r->fs, r->node, r->in) ?: put_attributes(r);
}

static int do_readlink(Request *r)
{
    if (!r->node->target) {
        return -EINVAL;
    }
    memcpy(wire_put(r->call, r->node->size), r->node->target, r->node->size);
    return 0;
}

static int create(Request *r, uint32_t mode, const char *target)
{
    const struct fuse_in_header *header = &r->call->request.header;
    const FsNewNode spec = { mode, header->uid, header->gid, target };
    FsNode *node;
    int error = fs_create(r->fs, r->node, r->names[0], &spec, &node);

    return error ?: put_node(r, node);
}

static int do_symlink(Request *r)
{
    return create(r, S_IFLNK | ACCESSPERMS, r->names[1]);
}

static int do_mknod(Request *r)
{
    const struct fuse_mknod_in *in = r->in;

    return create(r, in->mode, NULL);
}

static int do_mkdir(Request *r)
{
    const struct fuse_mkdir_in *in = r->in;

    return create(r, S_IFDIR | (in->mode & ALLPERMS), NULL);
}

/* The host has made the file since the guest was told that there is none. */
static int open_existing(Request *r, uint32_t flags)
{
    FsEntry *entry;
    int error;

    if (flags & O_EXCL || fs_lookup(r->fs, r->node, r->names[0], &entry) ||
        !S_ISREG(entry->node->mode)) {
        return -EEXIST;
    }
    error = flags & O_TRUNC ? fs_truncate(r->fs, entry->node, 0) : 0;
    return error ?: put_entry(r, entry);
}

static int do_create(Request *r)
{
    const struct fuse_create_in *in = r->in;
    int error = create(r, S_IFREG | (in->mode & ALLPERMS), NULL);
    struct fuse_open_out *out;

    if (error == -EEXIST) {
        error = open_existing(r, in->flags);
    }
    out = wire_put(r->call, sizeof(*out));
    out->open_flags = FOPEN_KEEP_CACHE;
    return error;
}

static int do_unlink(Request *r)
{
    return fs_remove(r->fs, r->node, r->names[0], false);
}

static int do_rmdir(Request *r)
{
    return fs_remove(r->fs, r->node, r->names[0], true);
}

static int rename_to(Request *r, uint64_t dir_id, unsigned flags)
{
    FsNode *dir = find_node(r->fs, dir_id);

    if (!dir) {
        return -ESTALE;
    }
    return fs_rename(r->fs, r->node, r->names[0], dir, r->names[1], flags);
}

static int do_rename(Request *r)
{
    const struct fuse_rename_in *in = r->in;

    return rename_to(r, in->newdir, 0);
}

static int do_rename2(Request *r)
{
    const struct fuse_rename2_in *in = r->in;

    return rename_to(r, in->newdir, in->flags);
}

static int do_link(Request *r)
{
    const struct fuse_link_in *in = r->in;
    FsNode *node = find_node(r->fs, in->oldnodeid);

    if (!node) {
        return -ESTALE;
    }
    return fs_link(r->fs, node, r->node, r->names[0]) ?: put_node(r, node);
}

static int do_read(Request *r)
{
    const struct fuse_read_in *in = r->in;
    ssize_t got;

    if (!S_ISREG(r->node->mode) || in->size > r->call->room) {
        return -EINVAL;
    }
    got = fs_read(r->fs, r->node, r->call->reply.body, in->size, in->offset);
    r->call->put = MAX(got, 0);
    return MIN(got, 0);
}

static int do_write(Request *r)
{
    const struct fuse_write_in *in = r->in;
    const char *data = wire_take(r->call, in->size);
    struct fuse_write_out *out = wire_put(r->call, sizeof(*out));
    ssize_t written;

    if (!S_ISREG(r->node->mode) || !data) {
        return -EINVAL;
    }
    written = fs_write(r->fs, r->node, data, in->size, in->offset,
                       in->flags & O_APPEND);
    out->size = written;
    return MIN(written, 0);
}

/* No space is reserved: the guest is never told how much the host has. */
static int do_fallocate(Request *r)
{
    const struct fuse_fallocate_in *in = r->in;
    uint64_t end = in->offset + in->length;

    if (!S_ISREG(r->node->mode) || end < in->offset) {
        return -EINVAL;
    }
    if (in->mode & ~FALLOC_FL_KEEP_SIZE) {
        return -EOPNOTSUPP;
    }
    return in->mode || end <= r->node->size ? 0 :
                                              fs_truncate(r->fs, r->node, end);
}

static int do_fsync(Request *r)
{
    return fs_host_sync(r->fs, r->node);
}

/* Add a name to a listing, if it fits.  "." and ".." have no @entry. */
static bool put_name(Request *r, const char *name, FsNode *node,
                     const FsEntry *entry, uint64_t cookie)
{
    const struct fuse_read_in *in = r->in;
    bool plus = r->call->request.header.opcode == FUSE_READDIRPLUS;
    size_t size =
        wire_dirent_size(name) + (plus ? sizeof(struct fuse_entry_out) : 0);

    if (r->call->put + size > MIN(in->size, r->call->room)) {
        return false;
    }
    if (plus && entry && node) {
        put_entry(r, entry);
    } else if (plus) {
        put_node(r, NULL);
    }
    wire_put_dirent(r->call, name,
                    node ? fs_node_id(r->fs, node) : UNKNOWN_INODE,
                    node ? node->mode : 0, cookie);
    return true;
}

static int do_readdir(Request *r)
{
    const struct fuse_read_in *in = r->in;
    FsNode *dir = r->node;
    GSequenceIter *place;
    int error = fs_seek(r->fs, dir, in->offset, &place);

    if (error) {
        return error;
    }
    if ((in->offset < FS_COOKIE_DOT &&
         !put_name(r, ".", dir, NULL, FS_COOKIE_DOT)) ||
        (in->offset < FS_COOKIE_DOT_DOT &&
         !put_name(r, "..", fs_parent(dir) ?: dir, NULL, FS_COOKIE_DOT_DOT))) {
        return 0;
    }
    for (; !g_sequence_iter_is_end(place);
         place = g_sequence_iter_next(place)) {
        FsEntry *entry = g_sequence_get(place);

        fs_refresh(r->fs, entry);
        if (fs_entry_load(r->fs, entry) != -ENOENT &&
            !put_name(r, entry->name, entry->node, entry, entry->cookie)) {
            break;
        }
    }
    return 0;
}

static int do_statfs(Request *r)
{
    return wire_statfs(r->call);
}

static int do_ioctl(Request *r)
{
    return -ENOTTY;
}

static const struct {
    int (*run)(Request *r);
    size_t size;
    unsigned names;
} operations[] = {
    [FUSE_LOOKUP] = { do_lookup, 0, 1 },
    [FUSE_FORGET] = { do_forget, sizeof(struct fuse_forget_in), 0 },
    [FUSE_GETATTR] = { do_getattr, 0, 0 },
    [FUSE_SETATTR] = { do_setattr, sizeof(struct fuse_setattr_in), 0 },
    [FUSE_READLINK] = { do_readlink, 0, 0 },
    [FUSE_SYMLINK] = { do_symlink, 0, 2 },
    [FUSE_MKNOD] = { do_mknod, sizeof(struct fuse_mknod_in), 1 },
    [FUSE_MKDIR] = { do_mkdir, sizeof(struct fuse_mkdir_in), 1 },
    [FUSE_CREATE] = { do_create, sizeof(struct fuse_create_in), 1 },
    [FUSE_UNLINK] = { do_unlink, 0, 1 },
    [FUSE_RMDIR] = { do_rmdir, 0, 1 },
    [FUSE_RENAME] = { do_rename, sizeof(struct fuse_rename_in), 2 },
    [FUSE_RENAME2] = { do_rename2, sizeof(struct fuse_rename2_in), 2 },
    [FUSE_LINK] = { do_link, sizeof(struct fuse_link_in), 1 },
    [FUSE_READ] = { do_read, sizeof(struct fuse_read_in), 0 },
    [FUSE_WRITE] = { do_write, sizeof(struct fuse_write_in), 0 },
    [FUSE_FALLOCATE] = { do_fallocate, sizeof(struct fuse_fallocate_in), 0 },
    [FUSE_FSYNC] = { do_fsync, 0, 0 },
    [FUSE_FSYNCDIR] = { do_fsync, 0, 0 },
    [FUSE_READDIR] = { do_readdir, sizeof(struct fuse_read_in), 0 },
    [FUSE_READDIRPLUS] = { do_readdir, sizeof(struct fuse_read_in), 0 },
    [FUSE_STATFS] = { do_statfs, 0, 0 },
    [FUSE_IOCTL] = { do_ioctl, 0, 0 },
};

int fs_serve(Fs *fs, WireCall *call, int64_t uptime)
{
    const struct fuse_in_header *header = &call->request.header;
    uint32_t opcode = header->opcode;
    Request request = { .fs = fs, .call = call };
    int error;

    if (opcode == FUSE_INIT) {
        return wire_init(call,
                         FEATURES | (fs->live ? FUSE_AUTO_INVAL_DATA :
                                                FUSE_EXPLICIT_INVAL_DATA));
    }
    if (opcode >= G_N_ELEMENTS(operations) || !operations[opcode].run) {
        return -ENOSYS;
    }
    request.in = wire_take(call, operations[opcode].size);
    if (!request.in) {
        return -EINVAL;
    }
    for (unsigned i = 0; i < operations[opcode].names; i++) {
        request.names[i] = wire_take_string(call);
        if (!request.names[i]) {
            return -EINVAL;
        }
    }
    request.node = find_node(fs, header->nodeid);
    if (!request.node) {
        return -ESTALE;
    }
    fs->clock.uptime = uptime;
    error = operations[opcode].run(&request);
    fs_host_trim(fs);
    return error;
}
