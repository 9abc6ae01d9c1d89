/*
 * What a guest sees of the host's files, and the host of the guest's
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "hw/host/protocol.h"
#include "tests/unit/host-client.h"

#define SECOND INT64_C(1000000000)

TestSuite(view, .init = enter_scratch, .fini = leave_scratch);

static Client *mount_writable(void)
{
    return client_new(.writable = PATHS("/"), .commit = true);
}

static char *join(GStrv lines)
{
    char *text = g_strjoinv("\n", lines);

    g_strfreev(lines);
    return text;
}

Test(view, equal_files_give_equal_replies)
{
    g_autoptr(Client) one = NULL;
    g_autoptr(Client) two = NULL;

    run("mkdir -p one/d two/d; cd one/d; touch $(seq 300); rm ???\n"
        "head -c 99999 /dev/zero >1; touch -d @1000 *; ln 2 ../../extra\n"
        "cd ../../two/d; touch $(seq 99 -1 1); truncate -s 99999 1\n"
        "touch -m -d @1000 *; touch -d @2000 .");
    one = client_new(.root = "one", .digest = true);
    two = client_new(.root = "two", .digest = true);
    g_free(client_describe(one, "."));
    g_free(client_describe(two, "."));
    cr_assert_str_eq(g_checksum_get_string(one->replies),
                     g_checksum_get_string(two->replies));
}

Test(view, inodes_are_numbered_by_first_use_and_keep_their_numbers)
{
    g_autoptr(Client) c = NULL;

    run("touch a b c");
    c = client_new(.commit = true);
    cr_assert_eq(client_node(c, "c"), 2);
    cr_assert_eq(client_node(c, "a"), 3);
    client_forget(c, 2);
    cr_assert_eq(client_node(c, "b"), 4);
    cr_assert_eq(client_node(c, "c"), 2);
}

Test(view, a_listing_is_sorted_and_survives_changes)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(Client) c = NULL;
    uint64_t dir, offset = 0;

    run("mkdir d; cd d; touch e c a B f");
    c = mount_writable();
    assert_ok(client_write(c, "d/d", ""));
    dir = client_node(c, "d");
    cr_assert(client_readdir(c, dir, &offset, 128, names));
    cr_assert_str_eq(names->str, ". .. B a ");
    assert_ok(client_remove(c, "d/B", false));
    assert_ok(client_remove(c, "d/a", false));
    assert_ok(client_remove(c, "d/e", false));
    assert_ok(client_write(c, "d/A", ""));
    cr_assert(client_readdir(c, dir, &offset, 4096, names));
    cr_assert_str_eq(names->str, ". .. B a c d f A ");
}

Test(view, a_directory_shows_only_the_guests_changes_in_its_time)
{
    g_autoptr(Client) c = NULL;

    run("mkdir d");
    c = mount_writable();
    cr_assert_eq(client_attr(c, "d").mtime, 946684800);
    c->uptime = 5 * SECOND;
    assert_ok(client_write(c, "d/a", ""));
    cr_assert_eq(client_attr(c, "d").mtime, VPMU_GUEST_EPOCH + 4);
}

Test(view, stamps_follow_the_guests_clock)
{
    g_autoptr(Client) c = mount_writable();

    assert_ok(client_setattr(c, FUSE_ROOT_ID,
                             .valid = FATTR_ATIME | FATTR_ATIME_NOW,
                             .atime = VPMU_GUEST_EPOCH + 100));
    c->uptime += 7 * SECOND;
    assert_ok(client_write(c, "a", "text"));
    cr_assert_eq(client_attr(c, "a").mtime, VPMU_GUEST_EPOCH + 107);
}

static int64_t host_mtime(const char *path)
{
    struct stat st;

    cr_assert(stat(path, &st) == 0);
    return st.st_mtim.tv_sec * SECOND + st.st_mtim.tv_nsec;
}

Test(view, the_host_gets_real_times_in_the_guests_order)
{
    g_autoptr(Client) c = mount_writable();
    struct timespec start;
    struct fuse_attr first;

    clock_gettime(CLOCK_REALTIME_COARSE, &start);
    assert_ok(client_write(c, "first", "1"));
    first = client_attr(c, "first");
    c->uptime += SECOND;
    assert_ok(client_write(c, "second", "2"));
    cr_assert_geq(host_mtime("first"), start.tv_sec * SECOND + start.tv_nsec);
    cr_assert_gt(host_mtime("second"), host_mtime("first"));
    cr_assert_leq(host_mtime("second") / 1000, g_get_real_time());

    assert_ok(client_write(c, "copy", "1"));
    assert_ok(client_setattr(c, client_node(c, "copy"), .valid = FATTR_MTIME,
                             .mtime = first.mtime,
                             .mtimensec = first.mtimensec));
    cr_assert_eq(host_mtime("copy"), host_mtime("first"));
    assert_ok(client_setattr(c, client_node(c, "copy"), .valid = FATTR_MTIME,
                             .mtime = first.mtime - 3600));
    cr_assert_lt(host_mtime("copy"), host_mtime("first") - 3599 * SECOND);
    cr_assert_gt(host_mtime("copy"), host_mtime("first") - 3602 * SECOND);
    assert_ok(client_setattr(c, client_node(c, "copy"), .valid = FATTR_MTIME,
                             .mtime = 1000, .mtimensec = 5));
    cr_assert_eq(host_mtime("copy"), 1000 * SECOND + 5);
}

Test(view, the_hosts_user_is_root_in_its_own_files)
{
    g_autoptr(Client) c = NULL;

    run("touch old");
    drop_root();
    c = mount_writable();
    cr_assert_eq(client_attr(c, "old").uid, 0);
    cr_assert_eq(client_attr(c, "old").gid, 0);
    assert_ok(client_mknod(c, "d", S_IFDIR | 0100));
    assert_ok(client_mknod(c, "d/a", S_IFREG | 0400));
    assert_ok(client_write(c, "d/a", "text"));
    assert_text(shell("stat -c %a d d/a; cat d/a"), "100\n400\ntext");
}

Test(view, the_files_of_others_refuse_alike_with_and_without_commit)
{
    if (geteuid() != 0) {
        cr_skip_test("only root can make the files of two users");
    }
    run("mkdir -p w/d; touch w/a; chmod 777 w; chown 65534 .");
    cr_assert(seteuid(65534) == 0);
    for (int commit = 0; commit < 2; commit++) {
        g_autoptr(Client) c =
            client_new(.writable = PATHS("/w"), .commit = commit);

        assert_result(client_write(c, "w/a", "x"), -EACCES);
        assert_result(client_write(c, "w/d/a", "x"), -EACCES);
        assert_result(
            client_setattr(c, client_node(c, "w/a"), .valid = FATTR_MODE),
            -EPERM);
        assert_ok(client_remove(c, "w/a", false));
    }
    cr_assert(seteuid(0) == 0);
}

Test(view, what_the_host_does_meanwhile_is_not_overwritten)
{
    const struct fuse_create_in in = { .flags = O_APPEND, .mode = 0644 };
    g_autoptr(Client) c = mount_writable();
    struct fuse_attr attr;

    assert_result(client_stat(c, "log", &attr), -ENOENT);
    run("echo 1 >log");
    assert_ok(client_call(c, FUSE_CREATE, 1, &in, sizeof(in), "log", NULL));
    run("echo 2 >>log");
    assert_result(
        client_pwrite(c, client_node(c, "log"), "3\n", 2, 2, O_APPEND), 2);
    assert_text(shell("cat log"), "1\n2\n3\n");
}

Test(view, a_huge_file_is_not_copied_to_be_changed)
{
    const uint64_t size = UINT64_C(1) << 36;
    g_autoptr(Client) c = NULL;
    uint64_t file;

    run("truncate -s 64G a");
    c = client_new(.max_aside = 1 << 20);
    file = client_node(c, "a");
    assert_result(client_pwrite(c, file, "xy", 2, size - 1, 0), 2);
    assert_result(client_pread(c, file, 9, size - 2), 3);
    cr_assert_arr_eq(c->call.reply.body, "\0xy", 3);
}

Test(view, discarded_names_what_was_left)
{
    g_autoptr(Client) c = NULL;

    run("mkdir w d; touch d/changed d/moved d/read d/removed");
    c = client_new(.writable = PATHS("/w"));
    assert_ok(client_write(c, "w/kept", ""));
    assert_ok(client_write(c, "d/changed", "x"));
    assert_ok(client_rename(c, "d/moved", "moved", 0));
    assert_ok(client_remove(c, "d/removed", false));
    assert_ok(client_write(c, "d/scratch", ""));
    assert_ok(client_remove(c, "d/scratch", false));
    assert_ok(client_mknod(c, "d/new", S_IFDIR | 0755));
    assert_ok(client_write(c, "d/new/a", ""));
    client_read(c, client_node(c, "d/read"));
    assert_text(join(fs_discarded(c->fs)),
                "/d/changed\n/d/moved\n/d/new\n/d/removed\n/moved");
}

/* The inputs of a guest that reads the start of d/a, in @size bytes. */
static char *inputs_after(const char *script, size_t size)
{
    g_autoptr(Client) c = NULL;

    run(script);
    c = client_new(.digest = true);
    cr_assert_gt(client_pread(c, client_node(c, "d/a"), size, 0), 0);
    assert_ok(client_write(c, "d/new", "x"));
    return join(fs_inputs(c->fs));
}

Test(view, inputs_depend_on_what_was_seen_and_on_nothing_else)
{
    g_autofree char *first =
        inputs_after("mkdir d; echo 12 >d/a; touch -d @1000 d/a", 1);
    g_autofree char *same = inputs_after("touch d/unseen", 2);
    g_autofree char *data = inputs_after("echo 13 >d/a; touch -d @1000 d/a", 1);
    g_autofree char *time = inputs_after("touch -d @1001 d/a", 1);

    cr_assert(g_regex_match_simple("^\\w{64} /\n\\w{64} /d\n\\w{64} /d/a$",
                                   first, 0, 0),
              "%s", first);
    cr_assert_str_eq(same, first);
    cr_assert_str_neq(data, first);
    cr_assert_str_neq(time, data);
}
