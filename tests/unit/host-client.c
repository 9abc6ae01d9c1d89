/*
 * Playing the guest's kernel to hw/host/fs/
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <unistd.h>

#include "tests/unit/host-client.h"

#define NOBODY 65534

/* How much guest time passes between requests. */
#define REQUEST_NS 20000

static char *scratch;

void enter_scratch(void)
{
    scratch = g_dir_make_tmp("vpmu-test-XXXXXX", NULL);
    cr_assert(scratch && chdir(scratch) == 0);
    umask(022);
}

static char *spawn(const char *const *argv)
{
    char *out = NULL;
    int status;

    cr_assert(g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL,
                           NULL, &out, NULL, &status, NULL));
    cr_assert_eq(status, 0, "failed: %s", argv[2]);
    return out;
}

void leave_scratch(void)
{
    g_free(spawn(
        PATHS("sh", "-c", "chmod -R u+rwx \"$0\"; rm -r \"$0\"", scratch)));
    g_free(scratch);
}

char *shell(const char *script)
{
    return spawn(PATHS("sh", "-ec", script));
}

void drop_root(void)
{
    if (geteuid() == 0) {
        run("chown -Rh " G_STRINGIFY(NOBODY) ":" G_STRINGIFY(NOBODY) " .");
        cr_assert(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
    }
}

static void describe(GString *text, const char *name, uint32_t mode,
                     uint32_t nlink, const char *data, size_t size)
{
    g_autofree char *sum =
        g_compute_checksum_for_data(G_CHECKSUM_MD5, (uint8_t *)data, size);

    /* Whoever looks at the host has to change the owner's bits to do so. */
    g_string_append_printf(text, "%s %o %u %zu %s\n", name, mode | S_IRWXU,
                           S_ISDIR(mode) ? 0 : nlink, size, sum);
}

static int compare_dirents(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_dots(const char *name)
{
    return g_str_equal(name, ".") || g_str_equal(name, "..");
}

static void describe_host_dir(GString *text, const char *dir)
{
    g_autofree struct dirent **names = NULL;
    int count = scandir(dir, &names, NULL, compare_dirents);

    cr_assert_geq(count, 0);
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *name = names[i];
        g_autofree char *path = g_build_filename(dir, name->d_name, NULL);
        g_autofree char *data = NULL;
        struct stat st;
        size_t size = 0;

        if (is_dots(name->d_name)) {
            continue;
        }
        cr_assert(lstat(path, &st) == 0);
        if (S_ISLNK(st.st_mode)) {
            data = g_file_read_link(path, NULL);
            size = strlen(data);
        } else if (access(path, S_ISDIR(st.st_mode) ? R_OK | X_OK : R_OK)) {
            cr_assert(chmod(path, st.st_mode | S_IRWXU) == 0);
        }
        if (S_ISREG(st.st_mode)) {
            cr_assert(g_file_get_contents(path, &data, &size, NULL));
        }
        describe(text, name->d_name, st.st_mode, st.st_nlink, data, size);
        if (S_ISDIR(st.st_mode)) {
            describe_host_dir(text, path);
        }
    }
    g_string_append(text, "end\n");
}

char *describe_host(const char *path)
{
    GString *text = g_string_new(NULL);

    describe_host_dir(text, path);
    return g_string_free(text, false);
}

Client *client_new_config(FsConfig *config)
{
    g_autoptr(GError) error = NULL;
    Client *c = g_new0(Client, 1);

    config->root = config->root ?: ".";
    config->max_memory = config->max_memory ?: FS_DEFAULT_MAX_MEMORY;
    config->max_aside = config->max_aside ?: FS_DEFAULT_MAX_ASIDE;
    c->fs = fs_new(config, &error);
    cr_assert(c->fs, "%s", error->message);
    c->replies = g_checksum_new(G_CHECKSUM_MD5);
    return c;
}

void client_free(Client *c)
{
    g_checksum_free(c->replies);
    fs_free(c->fs);
    g_free(c);
}

int client_call(Client *c, uint32_t opcode, uint64_t node, const void *in,
                size_t size, const char *name, const char *second_name)
{
    WireCall *call = &c->call;
    char *end = call->request.body;
    int error;

    end = size ? mempcpy(end, in, size) : end;
    end = name ? g_stpcpy(end, name) + 1 : end;
    end = second_name ? g_stpcpy(end, second_name) + 1 : end;
    call->request.header = (struct fuse_in_header){
        .len = end - (char *)&call->request,
        .opcode = opcode,
        .nodeid = node,
    };
    c->uptime += REQUEST_NS;
    error = wire_begin(call, call->request.header.len, sizeof(call->reply));
    size = wire_end(call, error ? error : fs_serve(c->fs, call, c->uptime));
    g_checksum_update(c->replies, (uint8_t *)&call->reply, size);
    return call->reply.header.error;
}

int client_stat(Client *c, const char *path, struct fuse_attr *attr)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    int error = client_call(c, FUSE_GETATTR, FUSE_ROOT_ID, NULL, 0, NULL, NULL);

    *attr = client_reply(c, fuse_attr_out)->attr;
    for (char **name = names; *name && !error; name++) {
        if (!g_str_equal(*name, ".")) {
            error =
                client_call(c, FUSE_LOOKUP, attr->ino, NULL, 0, *name, NULL);
            *attr = client_reply(c, fuse_entry_out)->attr;
            error = error || attr->ino ? error : -ENOENT;
        }
    }
    return error;
}

struct fuse_attr client_attr(Client *c, const char *path)
{
    struct fuse_attr attr;

    assert_ok(client_stat(c, path, &attr));
    return attr;
}

void client_forget(Client *c, uint64_t node)
{
    const struct fuse_forget_in in = { UINT64_MAX };

    client_call(c, FUSE_FORGET, node, &in, sizeof(in), NULL, NULL);
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static int find_parent(Client *c, const char *path, uint64_t *node)
{
    g_autofree char *dir = g_path_get_dirname(path);
    struct fuse_attr attr;
    int error = client_stat(c, dir, &attr);

    *node = attr.ino;
    return error || S_ISDIR(attr.mode) ? error : -ENOTDIR;
}

static int call_at(Client *c, uint32_t opcode, const char *path, const void *in,
                   size_t size, const char *second_name)
{
    uint64_t dir;
    int error = find_parent(c, path, &dir);

    return error ? error :
                   client_call(c, opcode, dir, in, size, last_name(path),
                               second_name);
}

int client_mknod(Client *c, const char *path, uint32_t mode)
{
    const struct fuse_create_in file = { .flags = O_EXCL, .mode = mode };
    const struct fuse_mkdir_in dir = { .mode = mode };
    const struct fuse_mknod_in other = { .mode = mode };

    switch (mode & S_IFMT) {
    case S_IFREG:
        return call_at(c, FUSE_CREATE, path, &file, sizeof(file), NULL);
    case S_IFDIR:
        return call_at(c, FUSE_MKDIR, path, &dir, sizeof(dir), NULL);
    default:
        return call_at(c, FUSE_MKNOD, path, &other, sizeof(other), NULL);
    }
}

int client_symlink(Client *c, const char *target, const char *path)
{
    return call_at(c, FUSE_SYMLINK, path, NULL, 0, target);
}

int client_link(Client *c, const char *from, const char *to)
{
    struct fuse_attr attr;
    int error = client_stat(c, from, &attr);
    const struct fuse_link_in in = { attr.ino };

    return error ? error : call_at(c, FUSE_LINK, to, &in, sizeof(in), NULL);
}

int client_remove(Client *c, const char *path, bool is_dir)
{
    return call_at(c, is_dir ? FUSE_RMDIR : FUSE_UNLINK, path, NULL, 0, NULL);
}

int client_rename(Client *c, const char *from, const char *to, unsigned flags)
{
    struct fuse_rename2_in in = { .flags = flags };
    uint64_t from_dir, to_dir;
    int error = find_parent(c, from, &from_dir);

    error = error ? error : find_parent(c, to, &to_dir);
    if (error) {
        return error;
    }
    in.newdir = to_dir;
    return client_call(c, FUSE_RENAME2, from_dir, &in, sizeof(in),
                       last_name(from), last_name(to));
}

int client_pwrite(Client *c, uint64_t node, const void *data, size_t size,
                  uint64_t offset, uint32_t flags)
{
    struct fuse_write_in *in = g_malloc0(sizeof(*in) + size);
    int error;

    in->offset = offset;
    in->size = size;
    in->flags = flags;
    memcpy(in + 1, data, size);
    error =
        client_call(c, FUSE_WRITE, node, in, sizeof(*in) + size, NULL, NULL);
    g_free(in);
    return error ? error : (int)client_reply(c, fuse_write_out)->size;
}

int client_pread(Client *c, uint64_t node, size_t size, uint64_t offset)
{
    const struct fuse_read_in in = { .offset = offset, .size = size };
    int error = client_call(c, FUSE_READ, node, &in, sizeof(in), NULL, NULL);

    return error ? error : (int)c->call.put;
}

int client_write(Client *c, const char *path, const char *text)
{
    int error = client_mknod(c, path, S_IFREG | 0644);
    uint64_t node;

    if (error && error != -EEXIST) {
        return error;
    }
    node = client_node(c, path);
    error = client_setattr(c, node, .valid = FATTR_SIZE);
    error = error ? error : client_pwrite(c, node, text, strlen(text), 0, 0);
    return MIN(error, 0);
}

const char *client_read(Client *c, uint64_t node)
{
    int size = client_pread(c, node, WIRE_MAX_DATA - 1, 0);

    cr_assert_geq(size, 0, "cannot read: %s", g_strerror(-size));
    c->call.reply.body[size] = '\0';
    return c->call.reply.body;
}

bool client_readdir(Client *c, uint64_t node, uint64_t *offset, size_t size,
                    GString *names)
{
    const struct fuse_read_in in = { .offset = *offset, .size = size };

    assert_ok(client_call(c, FUSE_READDIR, node, &in, sizeof(in), NULL, NULL));
    cr_assert_leq(c->call.put, size);
    for (size_t at = 0; at < c->call.put;) {
        const struct fuse_dirent *dirent = (void *)(c->call.reply.body + at);

        g_string_append_len(names, dirent->name, dirent->namelen);
        g_string_append_c(names, ' ');
        *offset = dirent->off;
        at += FUSE_DIRENT_SIZE(dirent);
    }
    return c->call.put;
}

char *client_list(Client *c, const char *path)
{
    uint64_t node = client_node(c, path), offset = 0;
    GString *names = g_string_new(NULL);

    while (client_readdir(c, node, &offset, 4096, names)) {
        /* until the end */
    }
    return g_strchomp(g_string_free(names, false));
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void describe_client_dir(Client *c, GString *text, const char *dir)
{
    g_autofree char *list = client_list(c, dir);
    g_auto(GStrv) names = g_strsplit(list, " ", -1);

    qsort(names, g_strv_length(names), sizeof(*names), compare_strings);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(dir, *name, NULL);
        struct fuse_attr attr;
        size_t size = 0;

        if (is_dots(*name)) {
            continue;
        }
        attr = client_attr(c, path);
        if (S_ISLNK(attr.mode)) {
            assert_ok(
                client_call(c, FUSE_READLINK, attr.ino, NULL, 0, NULL, NULL));
            size = c->call.put;
        } else if (S_ISREG(attr.mode)) {
            size = attr.size;
            assert_result(client_pread(c, attr.ino, WIRE_MAX_DATA, 0),
                          (int)size);
        }
        describe(text, *name, attr.mode, attr.nlink, c->call.reply.body, size);
        if (S_ISDIR(attr.mode)) {
            describe_client_dir(c, text, path);
        }
    }
    g_string_append(text, "end\n");
}

char *client_describe(Client *c, const char *path)
{
    GString *text = g_string_new(NULL);

    describe_client_dir(c, text, path);
    return g_string_free(text, false);
}
