/*
 * Every access to the host's files
 *
 * The host never resolves a path for the guest.  Each system call gets an open
 * directory and a single name that is not "." or "..", and follows no link; or
 * it gets a descriptor that was obtained in that way.  The calls that change
 * anything take committed nodes only.  Together, that is the confinement.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "hw/host/fs/host.h"

/* Each has up to two descriptors. */
#define MAX_OPEN_NODES 128

#define STATX_WANTED (STATX_BASIC_STATS | STATX_MNT_ID)

static ssize_t checked(ssize_t result)
{
    return result < 0 ? -errno : result;
}

/* Most system calls refuse an O_PATH descriptor, but take this name for it. */
typedef struct FdPath {
    char text[sizeof("/proc/self/fd/-2147483648")];
} FdPath;

static FdPath fd_path(int fd)
{
    FdPath path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

/*
 * The guest's root ignores permissions, and so writes to files that it has
 * just made read-only.  An ordinary owner can do the same by changing their
 * mode for the length of a system call.
 */
typedef struct Grant {
    int fd; /* -1 if nothing had to change */
    mode_t mode;
} Grant;

static Grant grant(const Fs *fs, const FsNode *node, int fd, mode_t needed)
{
    struct stat st;

    if (fs->host_uid == 0 || !node->commit || node->linked || fd < 0 ||
        fstat(fd, &st) < 0 || (st.st_mode & needed) == needed ||
        chmod(fd_path(fd).text, (st.st_mode & ALLPERMS) | needed) < 0) {
        return (Grant){ .fd = -1 };
    }
    return (Grant){ fd, st.st_mode & ALLPERMS };
}

static void grant_end(Grant *granted)
{
    if (granted->fd >= 0) {
        chmod(fd_path(granted->fd).text, granted->mode);
    }
}

#define auto_grant __attribute__((cleanup(grant_end), unused)) Grant

FsHostId fs_host_id(const struct statx *st)
{
    return (FsHostId){ st->stx_mnt_id,
                       makedev(st->stx_dev_major, st->stx_dev_minor),
                       st->stx_ino };
}

struct timespec fs_host_mtime(const struct statx *st)
{
    return (struct timespec){ st->stx_mtime.tv_sec, st->stx_mtime.tv_nsec };
}

void fs_host_note(FsNode *node, const struct statx *st)
{
    node->host_mtime = fs_host_mtime(st);
    node->host_mode = st->stx_mode;
}

static int stat_fd(int fd, struct statx *st)
{
    return checked(statx(fd, "", AT_EMPTY_PATH, STATX_WANTED, st));
}

/* The directory in which the host has @node, and under which name. */
static FsNode *locate(const FsNode *node, const char **name)
{
    const FsEntry *entry = node->names.head ? node->names.head->data : NULL;

    if (node->commit) {
        *name = entry ? entry->name : "";
        return entry ? entry->dir : NULL;
    }
    *name = node->origin_name;
    return node->origin_dir;
}

static int open_child(Fs *fs, int dir_fd, const FsNode *node)
{
    const char *name;
    auto_grant search = grant(fs, locate(node, &name), dir_fd, S_IXUSR);
    int flags = S_ISDIR(node->mode) ? O_DIRECTORY : 0;
    int fd = openat(dir_fd, name, flags | O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;

    if (fd < 0) {
        return errno == ENOENT || errno == ENOTDIR ? -ESTALE : -errno;
    }
    /* An automount may have changed a directory's number since we saw it. */
    if (!S_ISDIR(node->mode) &&
        (fstat(fd, &st) < 0 || st.st_ino != node->host_id.inode ||
         (st.st_mode ^ node->mode) & S_IFMT)) {
        close(fd);
        return -ESTALE;
    }
    return fd;
}

/* Walk down from the nearest directory that is open. */
static int open_path(Fs *fs, FsNode *node)
{
    g_autoptr(GPtrArray) way = g_ptr_array_new();
    const char *name;
    int fd;

    for (; node && node->path_fd < 0; node = locate(node, &name)) {
        g_ptr_array_add(way, node);
    }
    if (!node) {
        return -ESTALE;
    }
    fd = node->path_fd;
    for (unsigned i = way->len; i > 0 && fd >= 0; i--) {
        int dir_fd = fd;

        fd = open_child(fs, dir_fd, way->pdata[i - 1]);
        if (i < way->len) {
            close(dir_fd);
        }
    }
    return fd;
}

static void unlist(Fs *fs, FsNode *node)
{
    if (node->open_link.data) {
        g_queue_unlink(&fs->open_nodes, &node->open_link);
        node->open_link.data = NULL;
    }
}

/* An O_PATH descriptor for @node. */
static int path_fd(Fs *fs, FsNode *node)
{
    if (node->path_fd < 0) {
        int fd = open_path(fs, node);

        if (fd < 0) {
            return fd;
        }
        node->path_fd = fd;
    }
    unlist(fs, node);
    node->open_link.data = node;
    g_queue_push_head_link(&fs->open_nodes, &node->open_link);
    return node->path_fd;
}

static int reopen(Fs *fs, FsNode *node, int flags, mode_t needed)
{
    int fd = path_fd(fs, node);
    auto_grant access = grant(fs, node, fd, needed);

    return fd < 0 ? fd : checked(open(fd_path(fd).text, flags | O_CLOEXEC));
}

static void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

/* The host does this itself for every writer but root. */
static int drop_privileges(int fd)
{
    const mode_t bits = S_ISUID | S_ISGID;
    struct stat st;

    if (fstat(fd, &st) < 0) {
        return -errno;
    }
    if (st.st_mode & bits && fchmod(fd, st.st_mode & ALLPERMS & ~bits) < 0 &&
        errno != EPERM) {
        return -errno;
    }
    return 0;
}

static int data_fd(Fs *fs, FsNode *node, bool write)
{
    int fd, error;

    if (node->data_fd >= 0 && (node->data_fd_writes || !write)) {
        path_fd(fs, node); /* which marks it as used */
        return node->data_fd;
    }
    g_assert(!write || (node->commit && !node->linked));
    fd = write ? reopen(fs, node, O_RDWR, S_IRUSR | S_IWUSR) :
                 reopen(fs, node, O_RDONLY, S_IRUSR);
    if (fd < 0) {
        return fd;
    }
    error = write ? drop_privileges(fd) : 0;
    if (error) {
        close(fd);
        return error;
    }
    close_fd(&node->data_fd);
    node->data_fd = fd;
    node->data_fd_writes = write;
    return fd;
}

void fs_host_close(Fs *fs, FsNode *node)
{
    unlist(fs, node);
    close_fd(&node->path_fd);
    close_fd(&node->data_fd);
}

void fs_host_trim(Fs *fs)
{
    while (fs->open_nodes.length > MAX_OPEN_NODES) {
        FsNode *node = fs->open_nodes.tail->data;

        unlist(fs, node);
        close_fd(&node->data_fd);
        if (node != fs->root && !node->orphan) {
            close_fd(&node->path_fd);
        }
    }
}

int fs_host_hold(Fs *fs, FsNode *node)
{
    int fd = node->commit ? path_fd(fs, node) : 0;

    return MIN(fd, 0);
}

int fs_host_open_root(FsNode *root, const char *path, struct statx *st)
{
    root->path_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return root->path_fd < 0 ? -errno : stat_fd(root->path_fd, st);
}

int fs_host_stat(Fs *fs, FsNode *dir, const char *name, struct statx *st,
                 char **target)
{
    int fd = path_fd(fs, dir);
    auto_grant search = grant(fs, dir, fd, S_IXUSR);
    char text[PATH_MAX];
    ssize_t length;

    if (fd < 0) {
        return fd;
    }
    if (statx(fd, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_WANTED,
              st) < 0) {
        return -errno;
    }
    if (S_ISLNK(st->stx_mode)) {
        length = readlinkat(fd, name, text, sizeof(text) - 1);
        if (length < 0) {
            return -errno;
        }
        *target = g_strndup(text, length);
    }
    return 0;
}

bool fs_host_is_kernel(Fs *fs, FsNode *dir)
{
    int fd = path_fd(fs, dir);
    struct statfs st;

    return fd >= 0 && fstatfs(fd, &st) == 0 &&
           (st.f_type == PROC_SUPER_MAGIC || st.f_type == SYSFS_MAGIC);
}

int fs_host_list(Fs *fs, FsNode *dir, GPtrArray *names)
{
    int fd = reopen(fs, dir, O_RDONLY | O_DIRECTORY, S_IRUSR);
    DIR *stream;
    int error;

    if (fd < 0) {
        return fd;
    }
    stream = fdopendir(fd);
    if (!stream) {
        close(fd);
        return -ENOMEM;
    }
    for (;;) {
        const struct dirent *entry;

        errno = 0;
        entry = readdir(stream);
        if (!entry) {
            break;
        }
        g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    error = -errno;
    closedir(stream);
    return error;
}

ssize_t fs_host_read(Fs *fs, FsNode *node, void *data, size_t size,
                     uint64_t offset)
{
    int fd = data_fd(fs, node, false);
    size_t done = 0;

    if (fd < 0) {
        return fd;
    }
    while (done < size) {
        ssize_t got = checked(TEMP_FAILURE_RETRY(
            pread(fd, (char *)data + done, size - done, offset + done)));

        if (got <= 0) {
            return got < 0 ? got : (ssize_t)done;
        }
        done += got;
    }
    return done;
}

int fs_host_may_write(Fs *fs, FsNode *node)
{
    int fd;

    if (!node->writable || !node->on_host || node->made || node->may_write) {
        return 0;
    }
    fd = path_fd(fs, node);
    if (fd < 0) {
        return fd;
    }
    if (faccessat(AT_FDCWD, fd_path(fd).text, W_OK, AT_EACCESS) < 0 &&
        (errno != EACCES || node->foreign)) {
        return -errno;
    }
    node->may_write = true;
    return 0;
}

/* No guest makes a program that runs with the rights of the host's user. */
static mode_t host_mode(uint32_t mode)
{
    return mode & (S_ISDIR(mode) ? ALLPERMS : ALLPERMS & ~(S_ISUID | S_ISGID));
}

static int create_at(int dir_fd, const char *name, const FsNode *node)
{
    mode_t mode = host_mode(node->mode);

    switch (node->mode & S_IFMT) {
    case S_IFDIR:
        return checked(mkdirat(dir_fd, name, mode));
    case S_IFLNK:
        return checked(symlinkat(node->target, dir_fd, name));
    default:
        return checked(mknodat(dir_fd, name, (node->mode & S_IFMT) | mode, 0));
    }
}

int fs_host_create(Fs *fs, FsNode *dir, const char *name, FsNode *node)
{
    int fd = dir->commit ? path_fd(fs, dir) : 0;
    auto_grant change = grant(fs, dir, fd, S_IWUSR | S_IXUSR);
    struct statx st;
    int error;

    if (fd < 0 || !dir->commit) {
        return fd;
    }
    error = create_at(fd, name, node);
    if (error) {
        return error;
    }
    if (statx(fd, name, AT_SYMLINK_NOFOLLOW, STATX_WANTED, &st) < 0) {
        return -errno;
    }
    node->host_id.inode = st.stx_ino;
    node->on_host = node->commit = true;
    return 0;
}

static int link_fd(int fd, int dir_fd, const char *name)
{
    return checked(
        linkat(AT_FDCWD, fd_path(fd).text, dir_fd, name, AT_SYMLINK_FOLLOW));
}

int fs_host_link(Fs *fs, FsNode *node, FsNode *dir, const char *name)
{
    int dir_fd = dir->commit ? path_fd(fs, dir) : 0;
    auto_grant change = grant(fs, dir, dir_fd, S_IWUSR | S_IXUSR);
    int fd;

    if (dir_fd < 0 || !dir->commit) {
        return dir_fd;
    }
    fd = node->commit ? path_fd(fs, node) : -ENOENT;
    return fd < 0 ? fd : link_fd(fd, dir_fd, name);
}

int fs_host_remove(Fs *fs, const FsEntry *entry)
{
    int fd = entry->dir->commit ? path_fd(fs, entry->dir) : 0;
    auto_grant change = grant(fs, entry->dir, fd, S_IWUSR | S_IXUSR);

    if (fd < 0 || !entry->dir->commit) {
        return fd;
    }
    return checked(unlinkat(fd, entry->name,
                            S_ISDIR(entry->node->mode) ? AT_REMOVEDIR : 0));
}

/* To move a directory is to write its "..". */
static Grant grant_move(Fs *fs, const FsEntry *entry)
{
    if (!entry || !S_ISDIR(entry->node->mode)) {
        return (Grant){ .fd = -1 };
    }
    return grant(fs, entry->node, path_fd(fs, entry->node), S_IWUSR);
}

static int rename_committed(Fs *fs, const FsEntry *from, FsNode *dir,
                            const char *name, const FsEntry *to, unsigned flags)
{
    int from_fd = path_fd(fs, from->dir);
    int to_fd = path_fd(fs, dir);
    auto_grant move_from = grant_move(fs, from);
    auto_grant move_to = grant_move(fs, to);
    auto_grant leave = grant(fs, from->dir, from_fd, S_IWUSR | S_IXUSR);
    auto_grant enter = grant(fs, dir, to_fd, S_IWUSR | S_IXUSR);

    if (from_fd < 0 || to_fd < 0) {
        return MIN(from_fd, to_fd);
    }
    return checked(renameat2(from_fd, from->name, to_fd, name, flags));
}

int fs_host_rename(Fs *fs, const FsEntry *from, FsNode *dir, const char *name,
                   const FsEntry *to, unsigned flags)
{
    g_assert(from->dir->commit == dir->commit);
    return dir->commit ? rename_committed(fs, from, dir, name, to, flags) : 0;
}

/* Only a regular file can be parted from its other names. */
static bool commits_attributes(const FsNode *node)
{
    return node->commit && !node->linked;
}

/* Every change to a file ends here, with its mode or its times. */
static int note_change(Fs *fs, FsNode *node)
{
    struct statx st;

    if (!fs->live) {
        return 0;
    }
    /* The host cannot run a program that is open for writing. */
    close_fd(&node->data_fd);
    /* Our own change must not be taken for the host's. */
    if (!stat_fd(node->path_fd, &st)) {
        fs_host_note(node, &st);
    }
    return 0;
}

int fs_host_chmod(Fs *fs, FsNode *node, uint32_t mode)
{
    int fd;

    if (!commits_attributes(node)) {
        return 0;
    }
    fd = path_fd(fs, node);
    if (fd < 0) {
        return fd;
    }
    if (chmod(fd_path(fd).text, host_mode(mode)) < 0) {
        return -errno;
    }
    return note_change(fs, node);
}

int fs_host_set_times(Fs *fs, FsNode *node, const struct timespec times[2])
{
    struct timespec host[2];
    int fd;

    if (!commits_attributes(node)) {
        return 0;
    }
    fd = path_fd(fs, node);
    if (fd < 0) {
        return fd;
    }
    for (int i = 0; i < 2; i++) {
        host[i] = times[i].tv_nsec == UTIME_OMIT ?
                      times[i] :
                      fs_clock_to_host(&fs->clock, times[i]);
    }
    /* "Now" is the one time that others than the owner may set. */
    if (utimensat(AT_FDCWD, fd_path(fd).text, node->foreign ? NULL : host, 0)) {
        return -errno;
    }
    return note_change(fs, node);
}

int fs_host_sync(Fs *fs, FsNode *node)
{
    int fd, error;

    if (!node->commit || !(S_ISREG(node->mode) || S_ISDIR(node->mode))) {
        return 0;
    }
    fd = reopen(fs, node, O_RDONLY, S_IRUSR);
    if (fd < 0) {
        return fd;
    }
    error = checked(fsync(fd));
    close(fd);
    return error;
}

ssize_t fs_host_write(Fs *fs, FsNode *node, const void *data, size_t size,
                      uint64_t offset, bool append)
{
    struct iovec vector = { (void *)data, size };
    int fd = data_fd(fs, node, true);

    /* What somebody else has appended meanwhile must not be overwritten. */
    return fd < 0 ? fd :
                    checked(TEMP_FAILURE_RETRY(pwritev2(
                        fd, &vector, 1, offset, append ? RWF_APPEND : 0)));
}

int fs_host_truncate(Fs *fs, FsNode *node, uint64_t size)
{
    int fd = data_fd(fs, node, true);

    return fd < 0 ? fd : checked(TEMP_FAILURE_RETRY(ftruncate(fd, size)));
}

static int copy_file(int from, int to, const struct statx *st)
{
    const struct timespec times[] = {
        { st->stx_atime.tv_sec, st->stx_atime.tv_nsec },
        fs_host_mtime(st),
    };
    off_t offset = 0;
    ssize_t sent;

    do {
        sent = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, INT_MAX));
    } while (sent > 0);
    if (sent < 0 || fchmod(to, host_mode(st->stx_mode)) < 0) {
        return -errno;
    }
    return checked(futimens(to, times));
}

/*
 * Make @entry a name of the file @copy.  If that is -1, it is first made from
 * the file @original, whose status is @st.
 */
static int replace(Fs *fs, const FsEntry *entry, int original,
                   const struct statx *st, int *copy)
{
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *name = g_strconcat(".vpmu-", uuid, NULL);
    int fd = path_fd(fs, entry->dir);
    auto_grant change = grant(fs, entry->dir, fd, S_IWUSR | S_IXUSR);
    int error;

    if (fd < 0) {
        return fd;
    }
    if (*copy < 0) {
        *copy = openat(fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        error = *copy < 0 ? -errno : copy_file(original, *copy, st);
    } else {
        error = link_fd(*copy, fd, name);
    }
    if (!error) {
        error = checked(renameat(fd, name, fd, entry->name));
    }
    if (error) {
        unlinkat(fd, name, 0);
    }
    return error;
}

static int replace_by_copy(Fs *fs, FsNode *node, struct statx *st)
{
    int original = reopen(fs, node, O_RDONLY, S_IRUSR);
    int error = MIN(original, 0);
    int copy = -1;

    for (GList *name = node->names.head; name && !error; name = name->next) {
        error = replace(fs, name->data, original, st, &copy);
        fs_host_trim(fs);
    }
    if (!error) {
        error = stat_fd(copy, st);
    }
    close_fd(&original);
    close_fd(&copy);
    fs_host_close(fs, node);
    return error;
}

int fs_host_unshare(Fs *fs, FsNode *node)
{
    struct statx st;
    int fd, error;

    if (!node->commit || !node->linked || !S_ISREG(node->mode)) {
        return 0;
    }
    fs_find_all_names(fs);
    if (!node->names.length) {
        node->commit = false; /* what is left of it is outside */
        return 0;
    }
    fd = path_fd(fs, node);
    error = fd < 0 ? fd : stat_fd(fd, &st);
    if (!error && st.stx_nlink > node->names.length) {
        error = replace_by_copy(fs, node, &st);
    }
    if (error) {
        return error;
    }
    g_hash_table_remove(fs->by_host_id, &node->host_id);
    node->host_id.inode = st.stx_ino;
    node->linked = false;
    return 0;
}
