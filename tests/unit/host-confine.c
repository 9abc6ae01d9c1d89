/*
 * What a guest cannot do to the host, and the limits that it meets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/unit/host-client.h"

static void set_up(void)
{
    enter_scratch();
    run("mkdir w out; echo secret >out/a; touch -d @1000 out/a out");
}

/* Every test ends by showing that it did not touch "out". */
static void assert_untouched(void)
{
    assert_text(shell("stat -c '%n %a %Y' out out/?*; cat out/a"),
                "out 755 1000\nout/a 644 1000\nsecret\n");
}

static Client *mount_writable(void)
{
    return client_new(.writable = PATHS("/w"), .commit = true);
}

TestSuite(confine, .init = set_up, .fini = leave_scratch);

Test(confine, a_name_is_one_component)
{
    static const char *const names[] = { "", ".", "..", "../out/b", "/b" };
    g_autoptr(Client) c = mount_writable();
    g_autofree char *long_name = g_strnfill(NAME_MAX + 1, 'x');
    const struct fuse_rename_in rename = { client_node(c, "w") };
    uint64_t w = rename.newdir;

    assert_ok(client_write(c, "w/a", "text"));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_result(client_call(c, FUSE_LOOKUP, w, NULL, 0, names[i], NULL),
                      -EINVAL);
        assert_result(client_call(c, FUSE_SYMLINK, w, NULL, 0, names[i], "a"),
                      -EINVAL);
        assert_result(client_call(c, FUSE_RENAME, w, &rename, sizeof(rename),
                                  "a", names[i]),
                      -EINVAL);
    }
    assert_result(client_call(c, FUSE_SYMLINK, w, NULL, 0, long_name, "a"),
                  -ENAMETOOLONG);
    assert_untouched();
}

Test(confine, symbolic_links_are_never_followed)
{
    g_autoptr(Client) c = mount_writable();
    uint64_t link;

    assert_ok(client_symlink(c, "../out", "w/dir"));
    assert_ok(client_symlink(c, "../out/a", "w/file"));
    link = client_node(c, "w/file");
    assert_result(client_call(c, FUSE_UNLINK, client_node(c, "w/dir"), NULL, 0,
                              "a", NULL),
                  -ENOTDIR);
    assert_result(client_pwrite(c, link, "x", 1, 0, 0), -EINVAL);
    assert_result(client_setattr(c, link, .valid = FATTR_SIZE), -EINVAL);
    assert_result(client_setattr(c, link, .valid = FATTR_MODE), -EOPNOTSUPP);
    assert_ok(client_setattr(c, link, .valid = FATTR_MTIME, .mtime = 7));
    assert_ok(client_link(c, "w/file", "w/again"));
    assert_text(shell("stat -c '%F %Y' w/again"), "symbolic link 7\n");
    assert_untouched();
}

Test(confine, a_link_that_the_host_swaps_in_is_not_followed)
{
    g_autoptr(Client) c = NULL;
    uint64_t file;

    run("mkdir w/dir; touch w/file");
    c = mount_writable();
    file = client_node(c, "w/file");
    cr_assert(S_ISDIR(client_attr(c, "w/dir").mode));
    run("rm -r w/?*; ln -s ../out w/dir; ln -s ../out/a w/file");
    assert_result(client_pwrite(c, file, "x", 1, 0, 0), -ESTALE);
    assert_result(client_write(c, "w/dir/a", "x"), -ESTALE);
    assert_untouched();
}

Test(confine, nothing_moves_across_the_edge)
{
    g_autoptr(Client) c = mount_writable();

    assert_ok(client_write(c, "w/b", "text"));
    assert_result(client_link(c, "out/a", "w/a"), -EXDEV);
    assert_result(client_link(c, "w/b", "out/b"), -EXDEV);
    assert_result(client_rename(c, "out/a", "w/a", 0), -EXDEV);
    assert_result(client_rename(c, "w/b", "out/a", RENAME_EXCHANGE), -EXDEV);
    assert_result(client_rename(c, "w", "v", 0), -EBUSY);
    assert_result(client_rename(c, "out", "w", RENAME_EXCHANGE), -EBUSY);
    assert_ok(client_remove(c, "w/b", false));
    assert_result(client_remove(c, "w", true), -EBUSY);
    assert_untouched();
}

Test(confine, no_move_out_is_completed_by_copying)
{
    g_autoptr(Client) c = NULL;

    run("mkdir w/dir; touch w/file w/dir/inner");
    c = mount_writable();
    assert_result(client_rename(c, "w/file", "out/a", 0), -EROFS);
    assert_ok(client_write(c, "out/a", "copy"));
    assert_result(client_remove(c, "w/file", false), -EROFS);
    assert_result(client_rename(c, "w/dir", "out/new", 0), -EROFS);
    assert_ok(client_mknod(c, "out/new", S_IFDIR | 0755));
    assert_result(client_remove(c, "w/dir/inner", false), -EROFS);
    run("test -e w/file; test -e w/dir/inner");

    /* With no copy, a removal is meant as one. */
    assert_ok(client_remove(c, "out/new", true));
    assert_ok(client_remove(c, "w/dir/inner", false));
    assert_untouched();
}

Test(confine, being_writable_goes_with_the_directory_and_not_its_path)
{
    g_autoptr(Client) c = NULL;

    run("mkdir w/out");
    c = client_new(.writable = PATHS("/w/out"), .commit = true);
    assert_ok(client_rename(c, "w", "v", 0));
    assert_ok(client_mknod(c, "w", S_IFDIR | 0755));
    assert_ok(client_rename(c, "out", "w/out", 0));
    assert_ok(client_write(c, "w/out/a", "lost"));
    assert_ok(client_write(c, "v/out/a", "kept"));
    assert_text(shell("cat w/out/a"), "kept");
    assert_untouched();
}

Test(confine, a_file_is_parted_from_its_names_outside)
{
    static const struct fuse_setattr_in changes[] = {
        { .valid = FATTR_SIZE, .size = 3 },
        { .valid = FATTR_MODE, .mode = 0600 },
        { .valid = FATTR_MTIME, .mtime = 7 },
    };
    static const char *const results[] = { "3 644 2\n", "7 600 2\n",
                                           "7 644 2\n" };

    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(Client) c = NULL;

        run("rm -rf w/?*; mkdir w/d; ln out/a w/a; ln out/a w/d/b");
        c = mount_writable();
        assert_ok(client_call(c, FUSE_SETATTR, client_node(c, "w/a"),
                              &changes[i], sizeof(changes[i]), NULL, NULL));
        assert_text(shell("test w/a -ef w/d/b; stat -c '%s %a %h' w/d/b"),
                    results[i]);
        assert_text(shell("ls -A w"), "a\nd\n");
        assert_untouched();
    }
}

Test(confine, an_open_file_whose_last_name_is_outside_is_copied_on_write)
{
    g_autoptr(Client) c = NULL;
    uint64_t file;

    run("ln out/a w/a");
    c = mount_writable();
    file = client_node(c, "w/a");
    assert_ok(client_remove(c, "w/a", false));
    assert_result(client_pwrite(c, file, "S", 1, 0, 0), 1);
    cr_assert_str_eq(client_read(c, file), "Secret\n");
    assert_untouched();
}

Test(confine, no_privilege_or_device_reaches_the_host)
{
    g_autoptr(Client) c = NULL;

    run("touch w/old; chmod 6755 w/old");
    c = mount_writable();
    assert_ok(client_mknod(c, "w/new", S_IFREG | 06755));
    assert_ok(client_write(c, "w/set", ""));
    assert_ok(client_setattr(c, client_node(c, "w/set"),
                             .valid = FATTR_MODE | FATTR_UID, .mode = 06755,
                             .uid = 1234));
    assert_result(client_pwrite(c, client_node(c, "w/old"), "x", 1, 0, 0), 1);
    assert_result(client_mknod(c, "w/null", S_IFCHR | 0666), -EPERM);
    cr_assert_eq(client_attr(c, "w/set").mode, S_IFREG | 06755);
    cr_assert_eq(client_attr(c, "w/set").uid, 1234);
    assert_text(shell("find w -type f -uid $(id -u) -printf '%m '"),
                "755 755 755 ");
}

Test(confine, kernel_directories_are_empty_even_in_a_writable_root)
{
    g_autoptr(Client) c = NULL;

    run("mkdir dev proc run; touch dev/a proc/a run/a");
    c = client_new(.writable = PATHS("/"), .commit = true);
    assert_text(client_list(c, "."), ". .. dev out proc run sys w");
    assert_text(client_list(c, "proc"), ". ..");
    assert_ok(client_write(c, "run/b", ""));
    assert_result(client_remove(c, "dev", true), -EBUSY);
    assert_text(shell("ls run"), "a\n");
}

Test(confine, only_a_real_directory_can_be_made_writable)
{
    static const char *const paths[] = { "/none", "/out/a", "/link", "/proc" };

    run("ln -s out link");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const FsConfig config = { .root = ".", .writable = PATHS(paths[i]) };
        g_autoptr(GError) error = NULL;

        cr_assert_null(fs_new(&config, &error));
        cr_assert(strstr(error->message, paths[i]));
    }
}

Test(confine, malformed_requests_get_errors)
{
    const struct fuse_write_in write = { .size = 1 };
    const struct fuse_init_in old = { .major = 7, .minor = 8 };
    g_autoptr(Client) c = mount_writable();
    uint64_t file = client_node(c, "out/a");

    assert_result(client_call(c, FUSE_LOOKUP, 1, "out", 3, NULL, NULL),
                  -EINVAL);
    assert_result(client_call(c, FUSE_READ, file, "", 1, NULL, NULL), -EINVAL);
    assert_result(
        client_call(c, FUSE_WRITE, file, &write, sizeof(write), NULL, NULL),
        -EINVAL);
    assert_result(client_call(c, FUSE_INIT, 0, &old, sizeof(old), NULL, NULL),
                  -EPROTO);
    assert_result(client_call(c, UINT32_MAX, 1, NULL, 0, NULL, NULL), -ENOSYS);
    assert_result(client_pread(c, file + 1, 1, 0), -ESTALE);
    assert_result(client_pread(c, file, WIRE_MAX_DATA + 1, 0), -EINVAL);
    assert_result(client_pread(c, file, 2, UINT64_MAX), 0);
    assert_result(client_pwrite(c, file, "xy", 2, UINT64_MAX, 0), -EFBIG);

    c->call.request.header.len = 50;
    assert_result(wire_begin(&c->call, 4, 100), -EINVAL);
    c->call.request.header.len = 50;
    assert_result(wire_begin(&c->call, 60, 100), -EINVAL);
    assert_ok(wire_begin(&c->call, 50, 20));
    assert_ok(wire_statfs(&c->call));
    cr_assert_eq(wire_end(&c->call, 0), sizeof(struct fuse_out_header));
    cr_assert_eq(c->call.reply.header.error, -EINVAL);
}

/* Make files in "out" until that fails with ENOSPC, and then remove them. */
static int fill_and_empty(Client *c, const char *text)
{
    char path[32];
    int count = 0, error;

    do {
        snprintf(path, sizeof(path), "out/%d", count++);
        error = client_write(c, path, text);
    } while (!error && count < 1000);
    assert_result(error, -ENOSPC);
    for (int i = 0; i < count; i++) {
        struct fuse_attr attr;

        snprintf(path, sizeof(path), "out/%d", i);
        if (!client_stat(c, path, &attr)) {
            assert_ok(client_remove(c, path, false));
            client_forget(c, attr.ino);
        }
    }
    return count - 1;
}

Test(confine, memory_and_space_run_out_and_come_back)
{
    g_autoptr(Client) names = client_new(.max_memory = 100000);
    g_autoptr(Client) data = client_new(.max_aside = 1 << 20);
    int count = fill_and_empty(names, "");

    cr_assert_gt(count, 100);
    assert_result(fill_and_empty(names, ""), count);
    assert_result(fill_and_empty(data, "x"), 16);
    assert_result(fill_and_empty(data, "x"), 16);
    assert_untouched();
}

Test(confine, few_descriptors_serve_any_depth_and_any_number_of_files)
{
    const struct fuse_mkdir_in in = { .mode = 0755 };
    const struct rlimit limit = { 300, 300 };
    g_autoptr(Client) c = mount_writable();
    uint64_t dir = client_node(c, "w");
    char path[32];

    cr_assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (int i = 0; i < 3000; i++) {
        assert_ok(client_call(c, FUSE_MKDIR, dir, &in, sizeof(in), "d", NULL));
        dir = client_reply(c, fuse_entry_out)->nodeid;
    }
    for (int i = 0; i < 1000; i++) {
        snprintf(path, sizeof(path), "w/%d", i);
        assert_ok(client_write(c, path, "x"));
    }
    assert_ok(client_call(c, FUSE_SYMLINK, dir, NULL, 0, "last", "target"));
    assert_text(shell("find w -name last -printf %d"), "3001");
}

Test(confine, open_files_without_a_name_are_limited)
{
    g_autoptr(Client) c = client_new(.writable = PATHS("/w"));
    uint64_t first;
    int count = 0;

    assert_ok(client_write(c, "w/a", ""));
    first = client_node(c, "w/a");
    while (!client_remove(c, "w/a", false) && ++count < 10000) {
        assert_ok(client_write(c, "w/a", ""));
    }
    assert_result(count, 3072);
    assert_result(client_remove(c, "w/a", false), -ENFILE);
    client_forget(c, first);
    assert_ok(client_remove(c, "w/a", false));
}
