/*
 * The directory of boot snapshots
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/vpmu/cache.h"

static char *directory;

static void enter(void)
{
    directory = g_dir_make_tmp("vpmu-test-XXXXXX", NULL);
    cr_assert(directory && chdir(directory) == 0);
}

static void leave(void)
{
    for (const char *name = "abc"; *name; name++) {
        unlink((char[]){ *name, '\0' });
    }
    rmdir(directory);
}

TestSuite(cache, .init = enter, .fini = leave);

static void poke(int fd, off_t offset, char byte)
{
    cr_assert_eq(pwrite(fd, &byte, 1, offset), 1);
}

/* Two blocks of data, with a hole between them. */
static void add(const char *key)
{
    auto_fd fd = cache_create(".", NULL);

    poke(fd, CACHE_HEADER_SIZE, 1);
    poke(fd, MiB, 2);
    cr_assert(cache_publish(".", key, fd, NULL));
}

static bool usable(const char *key)
{
    auto_fd fd = cache_open(".", key, NULL);

    return fd >= 0 && cache_check(fd, key, NULL);
}

Test(cache, unpublished_entry_leaves_nothing)
{
    auto_fd fd = cache_create(".", NULL);
    g_autoptr(GDir) dir = g_dir_open(".", 0, NULL);

    poke(fd, MiB, 1);
    cr_assert_null(g_dir_read_name(dir));
}

Test(cache, any_change_is_damage)
{
    static const off_t offsets[] = { 0, CACHE_HEADER_SIZE, MiB / 2, MiB,
                                     MiB + 1 };

    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        auto_fd fd = -1;
        char byte = 0;

        add("a");
        cr_assert(usable("a"));
        fd = open("a", O_RDWR);
        cr_assert_geq(pread(fd, &byte, 1, offsets[i]), 0);
        poke(fd, offsets[i], (char)~byte);
        cr_assert_not(usable("a"), "at %jd", (intmax_t)offsets[i]);
    }
    for (off_t size = MiB; size; size /= 32) {
        add("a");
        cr_assert_eq(truncate("a", size), 0);
        cr_assert_not(usable("a"));
    }
}

Test(cache, filled_hole_is_no_damage)
{
    auto_fd fd = -1;

    add("a");
    fd = open("a", O_RDWR);
    poke(fd, MiB / 2, 0);
    cr_assert(usable("a"));
}

Test(cache, entry_is_bound_to_its_key)
{
    add("a");
    cr_assert_eq(rename("a", "b"), 0);
    cr_assert_not(usable("b"));
}

Test(cache, least_recently_used_goes_first)
{
    static const char *const keys[] = { "a", "b", "c" };
    struct stat entry;

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const struct timespec when = { .tv_sec = (time_t)i };

        add(keys[i]);
        utimensat(AT_FDCWD, keys[i], (struct timespec[]){ when, when }, 0);
    }
    cr_assert(usable("a"));
    cr_assert_eq(stat("a", &entry), 0);
    cache_trim(".", 2 * entry.st_blocks * S_BLKSIZE);
    cr_assert(!access("a", F_OK) && access("b", F_OK) && !access("c", F_OK));
    cache_trim(".", 0);
    cr_assert(!access("a", F_OK) && access("c", F_OK));
}
