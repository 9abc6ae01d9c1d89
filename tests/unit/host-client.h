/*
 * Playing the guest's kernel to hw/host/fs/
 *
 * A client takes paths, follows no symbolic link, and returns 0 or -errno.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_UNIT_HOST_CLIENT_H
#define TESTS_UNIT_HOST_CLIENT_H

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/stat.h>

#include "hw/host/fs/fs.h"

/* A suite's .init and .fini: each test runs in an empty directory. */
void enter_scratch(void);
void leave_scratch(void);

/* Run @script in sh -e, and return what it prints. */
char *shell(const char *script);
#define run(script) g_free(shell(script))

/* If the test runs as root, give it and its files to an ordinary user. */
void drop_root(void);

/* The names, types, modes, link counts and contents under @path, as text. */
char *describe_host(const char *path);

typedef struct Client {
    Fs *fs;
    WireCall call;
    int64_t uptime;
    GChecksum *replies; /* everything that it has been told */
} Client;

typedef const char *const Paths[];
#define PATHS(...) ((Paths){ __VA_ARGS__, NULL })

/* Limits that are left out get their defaults. */
#define client_new(...) client_new_config(&(FsConfig){ __VA_ARGS__ })
Client *client_new_config(FsConfig *config);
void client_free(Client *c);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* One request, whose arguments are @in and then up to two strings. */
int client_call(Client *c, uint32_t opcode, uint64_t node, const void *in,
                size_t size, const char *name, const char *second_name);
#define client_reply(c, name) ((const struct name *)(c)->call.reply.body)

/* Like an open file, the node is held until it is forgotten. */
int client_stat(Client *c, const char *path, struct fuse_attr *attr);
struct fuse_attr client_attr(Client *c, const char *path);
#define client_node(c, path) (client_attr(c, path).ino)
void client_forget(Client *c, uint64_t node);

int client_mknod(Client *c, const char *path, uint32_t mode);
int client_symlink(Client *c, const char *target, const char *path);
int client_link(Client *c, const char *from, const char *to);
int client_remove(Client *c, const char *path, bool is_dir);
int client_rename(Client *c, const char *from, const char *to, unsigned flags);

#define client_setattr(c, node, ...)                      \
    client_call(c, FUSE_SETATTR, node,                    \
                &(struct fuse_setattr_in){ __VA_ARGS__ }, \
                sizeof(struct fuse_setattr_in), NULL, NULL)

/* These return a size, and the data read is in the reply. */
int client_pwrite(Client *c, uint64_t node, const void *data, size_t size,
                  uint64_t offset, uint32_t flags);
int client_pread(Client *c, uint64_t node, size_t size, uint64_t offset);

/* Whole files of text.  Writing makes the file if need be. */
int client_write(Client *c, const char *path, const char *text);
const char *client_read(Client *c, uint64_t node);

/*
 * Add the names in one reply of at most @size bytes to @names, each with a
 * space after it, and advance @offset.  Returns whether there were any.
 */
bool client_readdir(Client *c, uint64_t node, uint64_t *offset, size_t size,
                    GString *names);
char *client_list(Client *c, const char *path);

/* As describe_host(). */
char *client_describe(Client *c, const char *path);

#define assert_result(call, expected)                                       \
    do {                                                                    \
        int result_ = (call);                                               \
        cr_assert_eq(result_, expected, "%s is %d, not %s", #call, result_, \
                     #expected);                                            \
    } while (0)
#define assert_ok(call) assert_result(call, 0)

/* Takes over @actual. */
#define assert_text(actual, expected)                                       \
    do {                                                                    \
        g_autofree char *text_ = (actual);                                  \
        cr_assert_str_eq(text_, expected, "got:\n%s\nexpected:\n%s", text_, \
                         expected);                                         \
    } while (0)

#endif
