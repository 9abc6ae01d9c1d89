/*
 * FUSE requests and replies
 *
 * Both are flat buffers in the server's own memory, which a guest cannot change
 * under it.  Errors are negative errno values, here and in all of hw/host/.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_HOST_FS_WIRE_H
#define HW_HOST_FS_WIRE_H

#include <linux/fuse.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that one request reads or writes. */
#define WIRE_MAX_DATA (1 << 20)

/* For how many seconds the guest may cache an answer: it never goes stale. */
#define WIRE_FOREVER INT32_MAX

typedef struct WireRequest {
    struct fuse_in_header header;
    char body[sizeof(struct fuse_write_in) + WIRE_MAX_DATA];
} WireRequest;

typedef struct WireReply {
    struct fuse_out_header header;
    char body[WIRE_MAX_DATA];
} WireReply;

/* One exchange.  It is too large for a stack. */
typedef struct WireCall {
    WireRequest request;
    WireReply reply;
    size_t size;  /* of the request's body */
    size_t taken; /* how much of that has been parsed */
    size_t room;  /* how large a reply's body the guest can take */
    size_t put;   /* how large that body is so far */
} WireCall;

/*
 * Start on a request of @size bytes, whose reply may have @room bytes.  Both
 * count the header.  Fails if the request is not as long as it says.
 */
int wire_begin(WireCall *call, size_t size, size_t room);

/* The request's next @size bytes, or its next string; NULL if it has none. */
const void *wire_take(WireCall *call, size_t size);
const char *wire_take_string(WireCall *call);

/* Add @size zero bytes to the reply. */
void *wire_put(WireCall *call, size_t size);

/* Add an entry to a reply to READDIR.  @next is the offset that follows it. */
void wire_put_dirent(WireCall *call, const char *name, uint64_t inode,
                     uint32_t mode, uint64_t next);
size_t wire_dirent_size(const char *name);

/* Answer FUSE_INIT, with those of the FUSE_* @features that the guest has. */
int wire_init(WireCall *call, uint32_t features);

/* Answer FUSE_STATFS, in the same way on every host. */
int wire_statfs(WireCall *call);

/* Complete the reply, and return its size with the header. */
size_t wire_end(WireCall *call, int error);

#endif
