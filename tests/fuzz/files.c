/*
 * Requests that no kernel would send for the host's files
 *
 * Whatever they are, nothing changes outside the writable directory "w", though
 * it starts with a hard link and a symbolic link that lead out of it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hw/host/fs/fs.h"
#include "tests/fuzz/fuzz.h"

#define NOBODY   65534
#define MAX_FILE (1 << 20)

#define must(call) g_assert((call) >= 0)

static char *scratch;
static int scratch_fd;
static uid_t own_uid;

/* None is an absolute path, so even a failure stays within the scratch. */
static const char *const names[] = {
    "w", "out", "a",        "b",   "dir",      "hard",   "soft", "",
    ".", "..",  "../out/a", "a/b", "../../by", "../out", "proc", "\xff\n,=",
};

static const char *const outside[] = { "by", "root", "root/out", "root/out/a" };

static void remove_tree(int parent, const char *name)
{
    struct stat st;
    DIR *dir;

    must(fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW));
    if (!S_ISDIR(st.st_mode)) {
        g_assert(!(st.st_mode & (S_ISUID | S_ISGID)) && !S_ISCHR(st.st_mode) &&
                 !S_ISBLK(st.st_mode));
        must(unlinkat(parent, name, 0));
        return;
    }
    must(fchmodat(parent, name, 0700, 0));
    dir = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (!g_str_equal(entry->d_name, ".") &&
            !g_str_equal(entry->d_name, "..")) {
            remove_tree(dirfd(dir), entry->d_name);
        }
    }
    closedir(dir);
    must(unlinkat(parent, name, AT_REMOVEDIR));
}

static void remove_scratch(void)
{
    rmdir(scratch);
}

static void set_up_once(void)
{
    own_uid = geteuid();
    scratch = g_dir_make_tmp("vpmu-fuzz-XXXXXX", NULL);
    scratch_fd = open(scratch, O_PATH | O_DIRECTORY);
    must(fchownat(scratch_fd, "", own_uid ?: NOBODY, -1, AT_EMPTY_PATH));
    atexit(remove_scratch);
    signal(SIGXFSZ, SIG_IGN);
    must(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MAX_FILE, MAX_FILE }));
}

static void make_file(const char *path)
{
    int fd = openat(scratch_fd, path, O_WRONLY | O_CREAT, 0644);

    must(write(fd, "text", 4));
    close(fd);
}

static void make_tree(void)
{
    static const char *const directories[] = { "root", "root/out", "root/w",
                                               "root/w/dir" };
    static const struct timespec long_ago[] = { { 1000, 0 }, { 1000, 0 } };

    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
        must(mkdirat(scratch_fd, directories[i], 0755));
    }
    make_file("by");
    make_file("root/out/a");
    make_file("root/w/a");
    must(linkat(scratch_fd, "root/out/a", scratch_fd, "root/w/hard", 0));
    must(symlinkat("../out", scratch_fd, "root/w/soft"));
    for (size_t i = 0; i < G_N_ELEMENTS(outside); i++) {
        must(utimensat(scratch_fd, outside[i], long_ago, 0));
    }
}

/* Any write, creation or removal would show in a time. */
static char *describe_outside(void)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(outside); i++) {
        struct stat st;

        must(fstatat(scratch_fd, outside[i], &st, AT_SYMLINK_NOFOLLOW));
        g_string_append_printf(text, "%lu %o %u %u %ld %ld\n", st.st_ino,
                               st.st_mode, st.st_uid, st.st_gid, st.st_size,
                               st.st_mtime);
    }
    return g_string_free(text, false);
}

/* The size of the arguments before the names, for the requests with names. */
static size_t fixed_size(uint32_t opcode)
{
    switch (opcode) {
    case FUSE_LOOKUP:
    case FUSE_SYMLINK:
    case FUSE_UNLINK:
    case FUSE_RMDIR:
        return 0;
    case FUSE_MKDIR:
    case FUSE_RENAME:
    case FUSE_LINK:
        return 8;
    case FUSE_MKNOD:
    case FUSE_CREATE:
    case FUSE_RENAME2:
        return 16;
    default:
        return sizeof(struct fuse_setattr_in);
    }
}

static void serve(Fs *fs, uint32_t opcode, uint64_t node, size_t size,
                  size_t room, WireCall *call)
{
    size += sizeof(call->request.header);
    call->request.header = (struct fuse_in_header){
        .len = size,
        .opcode = opcode,
        .nodeid = node,
    };
    wire_end(call, wire_begin(call, size, room) ?: fs_serve(fs, call, 0));
    g_assert(call->reply.header.len <= MAX(room, sizeof(call->reply.header)));
}

static void look_up(Fs *fs, uint64_t node, const char *name, WireCall *call)
{
    char *end = g_stpcpy(call->request.body, name);

    serve(fs, FUSE_LOOKUP, node, end + 1 - call->request.body, MAX_FILE, call);
}

/* Its arguments are zero, but for a few words. */
static void serve_any(Fs *fs, Bytes *in, WireCall *call)
{
    uint32_t opcode = take(in, 1) % 50, choice = take(in, 1);
    uint32_t words[sizeof(struct fuse_setattr_in) / 4] = { 0 };
    char *end = call->request.body;
    size_t size;

    for (unsigned i = take(in, 1) % 8; i; i--) {
        unsigned place = take(in, 1);

        words[place % 32 % G_N_ELEMENTS(words)] = take(in, 1 + place / 64);
    }
    end = mempcpy(end, words, fixed_size(opcode));
    end = g_stpcpy(end, PICK(in, names)) + 1;
    end = g_stpcpy(end, PICK(in, names)) + 1;
    size = end - call->request.body;
    serve(fs, opcode, choice % 16,
          choice / 16 == 15 ? take(in, 1) % size : size,
          choice / 16 == 14 ? take(in, 1) : MAX_FILE, call);
}

static void serve_all(Bytes *in, unsigned options)
{
    static WireCall call;
    static const char *const writable[] = { "/w", NULL };
    g_autofree char *root = g_build_filename(scratch, "root", NULL);
    const FsConfig config = { .root = root,
                              .writable = writable,
                              .commit = options % 4 != 3,
                              .digest = options & 4,
                              .live = options & 8,
                              .max_memory = 8192,
                              .max_aside = MAX_FILE };
    g_autoptr(Fs) fs = fs_new(&config, NULL);

    /* These become the nodes 2 to 8. */
    look_up(fs, 1, "w", &call);
    look_up(fs, 1, "out", &call);
    look_up(fs, 3, "a", &call);
    look_up(fs, 2, "a", &call);
    look_up(fs, 2, "dir", &call);
    look_up(fs, 2, "hard", &call);
    look_up(fs, 2, "soft", &call);
    while (in->size) {
        serve_any(fs, in, &call);
    }
    g_strfreev(fs_discarded(fs));
    g_strfreev(fs_inputs(fs));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Bytes input = { data, size };
    unsigned options = take(&input, 1);
    g_autofree char *before = NULL;
    g_autofree char *after = NULL;

    if (!scratch) {
        set_up_once();
    }
    /* The server treats root and other users differently. */
    must(seteuid(own_uid ?: (options & 16 ? NOBODY : 0)));
    make_tree();
    before = describe_outside();
    serve_all(&input, options);
    after = describe_outside();
    g_assert_cmpstr(before, ==, after);
    remove_tree(scratch_fd, "root");
    remove_tree(scratch_fd, "by");
    must(seteuid(own_uid));
    return 0;
}
