/*
 * A shared file system that follows the host
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/host/protocol.h"
#include "tests/unit/host-client.h"

TestSuite(live, .init = enter_scratch, .fini = leave_scratch);

static int64_t guest_mtime(Client *c, const char *path)
{
    struct fuse_attr attr = client_attr(c, path);

    return attr.mtime * INT64_C(1000000000) + attr.mtimensec;
}

Test(live, the_guest_sees_every_kind_of_change)
{
    static const char *const changes[] = {
        "echo longer >a",
        "echo 2 >new; mv new d/b",
        "chmod 750 a d",
        "rm link; ln -s d link",
        "rm -r d; mkdir -m 755 d; echo 3 >d/c",
        "rm a; mkdir a; touch a/e",
        "rm -r a d",
        "echo 4 >d",
    };

    for (int writable = 0; writable < 2; writable++) {
        g_autoptr(Client) c = NULL;

        run("rm -rf w; mkdir -p w/d; cd w; seq 1 >a; seq 2 >d/b; ln -s a link\n"
            "touch -h -d @1000 * .");
        c = client_new(.writable = writable ? PATHS("/w") : NULL,
                       .commit = true, .live = true);
        g_free(client_describe(c, "w"));
        for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
            /* Times of our own, since the host's clock may not tick. */
            g_autofree char *script = g_strdup_printf(
                "cd w; %s; find . -exec touch -h -d @%zu {} +", changes[i], i);
            g_autofree char *expected = NULL;

            run(script);
            expected = describe_host("w");
            assert_text(client_describe(c, "w"), expected);
        }
    }
}

Test(live, the_guests_own_changes_stay)
{
    g_autoptr(Client) c = NULL;
    int64_t mtime;

    run("mkdir w; echo old >a; echo old >b");
    c = client_new(.writable = PATHS("/w"), .commit = true, .live = true);
    assert_ok(client_write(c, "a", "guest"));
    assert_ok(client_remove(c, "b", false));
    run("echo host >a; echo host >b");
    cr_assert_str_eq(client_read(c, client_node(c, "a")), "guest");
    assert_result(client_remove(c, "b", false), -ENOENT);

    assert_ok(client_write(c, "w/a", "guest"));
    assert_ok(client_setattr(c, client_node(c, "w/a"),
                             .valid = FATTR_MODE | FATTR_MTIME, .mode = 04755,
                             .mtime = VPMU_GUEST_EPOCH));
    mtime = guest_mtime(c, "w/a");
    cr_assert_eq(mtime, VPMU_GUEST_EPOCH * INT64_C(1000000000));
    cr_assert_eq(client_attr(c, "w/a").mode, S_IFREG | 04755);
}

Test(live, the_host_can_run_what_the_guest_has_written)
{
    g_autoptr(Client) c =
        client_new(.writable = PATHS("/"), .commit = true, .live = true);

    assert_ok(client_mknod(c, "a", S_IFREG | 0755));
    assert_ok(client_write(c, "a", "#!/bin/sh\necho hi\n"));
    assert_text(shell("./a"), "hi\n");
}

Test(live, a_source_edited_on_the_host_is_newer_than_what_the_guest_built)
{
    g_autoptr(Client) c = NULL;

    run("touch -d @1000 source");
    c = client_new(.writable = PATHS("/"), .commit = true, .live = true);
    assert_ok(client_write(c, "object", "1"));
    cr_assert_lt(guest_mtime(c, "source"), guest_mtime(c, "object"));
    run("until [ source -nt object ]; do echo 2 >source; done");
    cr_assert_gt(guest_mtime(c, "source"), guest_mtime(c, "object"));
    c->uptime += 1000000000;
    assert_ok(client_write(c, "object", "2"));
    cr_assert_lt(guest_mtime(c, "source"), guest_mtime(c, "object"));
}
