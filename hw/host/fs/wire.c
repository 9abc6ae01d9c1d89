/*
 * FUSE requests and replies
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <dirent.h>
#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <string.h>

#include "hw/host/fs/wire.h"

/* The protocol of Linux 5.4, the first with virtio-fs. */
#define MINOR_VERSION 31

#define GUEST_PAGE_SIZE 4096

/* The guest's kernel refuses a reply with a larger error number. */
#define MAX_ERRNO 511

int wire_begin(WireCall *call, size_t size, size_t room)
{
    const size_t header = sizeof(call->request.header);

    call->size = call->taken = call->put = 0;
    call->room = CLAMP(room, sizeof(call->reply.header), sizeof(call->reply)) -
                 sizeof(call->reply.header);
    if (size < header) {
        memset(&call->request.header, 0, header);
        return -EINVAL;
    }
    if (size > sizeof(call->request) || size != call->request.header.len) {
        return -EINVAL;
    }
    call->size = size - header;
    return 0;
}

const void *wire_take(WireCall *call, size_t size)
{
    const char *start = call->request.body + call->taken;

    if (size > call->size - call->taken) {
        return NULL;
    }
    call->taken += size;
    return start;
}

const char *wire_take_string(WireCall *call)
{
    size_t length =
        strnlen(call->request.body + call->taken, call->size - call->taken);

    return wire_take(call, length + 1);
}

void *wire_put(WireCall *call, size_t size)
{
    char *start = call->reply.body + call->put;

    g_assert(size <= sizeof(call->reply.body) - call->put);
    call->put += size;
    return memset(start, 0, size);
}

size_t wire_dirent_size(const char *name)
{
    return FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + strlen(name));
}

void wire_put_dirent(WireCall *call, const char *name, uint64_t inode,
                     uint32_t mode, uint64_t next)
{
    struct fuse_dirent *dirent = wire_put(call, wire_dirent_size(name));

    dirent->ino = inode;
    dirent->off = next;
    dirent->namelen = strlen(name);
    dirent->type = IFTODT(mode);
    memcpy(dirent->name, name, dirent->namelen);
}

int wire_init(WireCall *call, uint32_t features)
{
    const struct fuse_init_in *in = wire_take(
        call, offsetof(struct fuse_init_in, flags) + sizeof(in->flags));
    struct fuse_init_out *out;

    if (!in) {
        return -EINVAL;
    }
    if (in->major != FUSE_KERNEL_VERSION || in->minor < MINOR_VERSION) {
        return -EPROTO;
    }
    out = wire_put(call, sizeof(*out));
    out->major = FUSE_KERNEL_VERSION;
    out->minor = MINOR_VERSION;
    out->flags = in->flags & (features | FUSE_BIG_WRITES | FUSE_MAX_PAGES);
    out->max_readahead = in->max_readahead;
    out->max_write = WIRE_MAX_DATA;
    out->max_pages = WIRE_MAX_DATA / GUEST_PAGE_SIZE;
    out->time_gran = 1;
    return 0;
}

int wire_statfs(WireCall *call)
{
    const uint64_t blocks = (UINT64_C(1) << 40) / GUEST_PAGE_SIZE;
    struct fuse_statfs_out *out = wire_put(call, sizeof(*out));

    out->st.bsize = out->st.frsize = GUEST_PAGE_SIZE;
    out->st.blocks = out->st.files = blocks;
    out->st.bfree = out->st.bavail = out->st.ffree = blocks / 2;
    out->st.namelen = NAME_MAX;
    return 0;
}

size_t wire_end(WireCall *call, int error)
{
    if (!error && call->put > call->room) {
        error = -EINVAL;
    }
    call->reply.header = (struct fuse_out_header){
        .len = sizeof(call->reply.header) + (error ? 0 : call->put),
        .error = error < -MAX_ERRNO ? -EIO : error,
        .unique = call->request.header.unique,
    };
    return call->reply.header.len;
}
