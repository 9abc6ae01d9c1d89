/*
 * A directory of boot snapshots
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "tools/vpmu/cache.h"
#include "tools/vpmu/digest.h"

#define BLOCK_SIZE CACHE_HEADER_SIZE

typedef struct Entry {
    char *path;
    int64_t used_ns;
    uint64_t size;
} Entry;

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

char *cache_key(GStrv words, const char *const *files, GBytes *data)
{
    g_autoptr(GString) text = g_string_new(NULL);
    XXH128_hash_t hash =
        XXH3_128bits(g_bytes_get_data(data, NULL), g_bytes_get_size(data));

    g_string_append_len(text, (const char *)&hash, sizeof(hash));
    for (char **word = words; *word; word++) {
        g_string_append_len(text, *word, (gssize)strlen(*word) + 1);
    }
    for (const char *const *file = files; *file; file++) {
        struct stat s = { 0 };

        /* No change to a file can leave its ctime alone. */
        stat(*file, &s);
        g_string_append_printf(
            text, "%ju %ju %jd %jd %jd\n", (uintmax_t)s.st_dev,
            (uintmax_t)s.st_ino, (intmax_t)s.st_size,
            (intmax_t)nanoseconds(s.st_mtim), (intmax_t)nanoseconds(s.st_ctim));
    }
    return digest_of(text->str, text->len);
}

/* Blocks of zeros are left out, so it does not matter which ones are holes. */
static uint64_t hash_blocks(uint64_t hash, const char *data, size_t size,
                            off_t offset)
{
    static const char zeros[BLOCK_SIZE];

    for (size_t i = 0; i < size; i += BLOCK_SIZE) {
        size_t length = MIN(BLOCK_SIZE, size - i);

        if (memcmp(data + i, zeros, length) != 0) {
            hash = XXH3_64bits_withSeed(data + i, length, hash + offset + i);
        }
    }
    return hash;
}

/* Covers the key too, so that an entry is of no use under another name. */
static bool checksum(int fd, const char *key, uint64_t *hash)
{
    off_t size = lseek(fd, 0, SEEK_END);
    off_t offset = CACHE_HEADER_SIZE, hole = 0;
    char data[32 * BLOCK_SIZE];

    *hash = XXH3_64bits_withSeed(key, strlen(key), size);
    while (offset < size) {
        ssize_t got;

        if (offset >= hole) {
            offset = lseek(fd, offset, SEEK_DATA);
            if (offset < 0) {
                return errno == ENXIO;
            }
            hole = lseek(fd, offset, SEEK_HOLE);
            hole += -hole & (BLOCK_SIZE - 1);
            offset -= offset % BLOCK_SIZE;
        }
        got =
            pread(fd, data, MIN(sizeof(data), (size_t)(hole - offset)), offset);
        if (got <= 0) {
            return false;
        }
        *hash = hash_blocks(*hash, data, got, offset);
        offset += got;
    }
    return true;
}

int cache_open(const char *directory, const char *key, GError **error)
{
    g_autofree char *path = g_build_filename(directory, key, NULL);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0) {
        fail_errno(error, "cannot open it");
    } else {
        /* Its mtime is an input to any guest that lists the directory. */
        futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW },
                                          { .tv_nsec = UTIME_OMIT } });
    }
    return fd;
}

bool cache_check(int fd, const char *key, GError **error)
{
    uint64_t stored, actual;

    return (pread(fd, &stored, sizeof(stored), 0) == sizeof(stored) &&
            checksum(fd, key, &actual) && stored == actual) ||
           fail(error, "it is damaged");
}

int cache_create(const char *directory, GError **error)
{
    int fd = -1;

    if (g_mkdir_with_parents(directory, 0700) == 0) {
        fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    }
    if (fd < 0) {
        fail_errno(error, "cannot create it");
    }
    return fd;
}

bool cache_publish(const char *directory, const char *key, int fd,
                   GError **error)
{
    g_autofree char *path = g_build_filename(directory, key, NULL);
    g_autofree char *source = fd_path(fd);
    uint64_t hash;

    /* No fsync(): the checksum catches whatever a crash leaves unwritten. */
    if (!checksum(fd, key, &hash) ||
        pwrite(fd, &hash, sizeof(hash), 0) != sizeof(hash)) {
        return fail_errno(error, "cannot seal it");
    }
    unlink(path);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ||
           fail_errno(error, "cannot name it");
}

void cache_abandon(int fd)
{
    if (ftruncate(fd, 0) < 0) {
        return; /* then the space comes back at the end of the run */
    }
}

static int newest_first(const void *a, const void *b)
{
    const Entry *x = a, *y = b;

    return (x->used_ns < y->used_ns) - (x->used_ns > y->used_ns);
}

void cache_trim(const char *directory, uint64_t limit)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    g_autoptr(GDir) dir = g_dir_open(directory, 0, NULL);
    uint64_t total = 0;

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        Entry entry = { .path = g_build_filename(directory, name, NULL) };
        struct stat s = { 0 };

        lstat(entry.path, &s);
        entry.used_ns = nanoseconds(s.st_atim);
        entry.size = (uint64_t)s.st_blocks * S_BLKSIZE;
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, newest_first);
    for (unsigned i = 0; i < entries->len; i++) {
        Entry *entry = &g_array_index(entries, Entry, i);

        total += entry->size;
        if (i > 0 && total > limit) {
            unlink(entry->path);
        }
        g_free(entry->path);
    }
}
