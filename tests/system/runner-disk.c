/*
 * Disks that fill up under a run
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/* Run @script in a working directory that is a file system of 1 MiB. */
static Run *on_small_disk(const char *script)
{
    g_autoptr(Run) probe =
        host_shell("unshare -rm mount -t tmpfs none $OUTSIDE");

    if (probe->status) {
        cr_skip_test("a small tmpfs needs user namespaces");
    }
    scratch_write("script", script);
    return host_shell("mkdir disk; unshare -rm bash -ec '\n"
                      "mount -t tmpfs -o size=1M none disk; cd disk\n"
                      ". ../script'");
}

Test(disk, command_is_told_that_the_working_directory_is_full)
{
    g_autoptr(Run) run = on_small_disk(
        "vpmu run sh -c 'seq 1000000 >a || echo $?; cksum <a >&2' 2>../err\n"
        "grep -c 'No space left on device' ../err\n"
        "test \"$(cksum <a)\" = \"$(tail -1 ../err)\"\n"
        "seq 1000000 | head -c 1M | cmp - a");

    assert_prints(run, "1\n1\n");
}

Test(disk, command_is_told_that_there_is_no_room_to_keep_changes_aside)
{
    g_autoptr(Run) run = on_small_disk(
        "TMPDIR=$PWD vpmu run sh -c 'seq 1000000 >/tmp/a; rm /tmp/a\n"
        "    seq 3 >/tmp/b; cat /tmp/b; rm /tmp/b' 2>&1; ls -A");

    assert_prints(run, "seq: write error: No space left on device\n1\n2\n3\n");
}

Test(disk, report_that_does_not_fit_leaves_the_old_one)
{
    g_autoptr(Run) run = on_small_disk(
        "echo old >r.json\n"
        "vpmu run --report r.json sh -c 'yes >a 2>/dev/null; :' || echo $?\n"
        "ls -A; cat r.json");

    cr_assert_str_eq(run->out, "125\na\nr.json\nold\n");
    assert_contains(run->err, "vpmu: cannot write the report 'r.json': ");
    assert_contains(run->err, "No space left on device");
}

Test(disk, file_size_limit_is_an_error_and_not_a_signal)
{
    g_autoptr(Run) run =
        host_shell("(ulimit -f 100; vpmu run true) 2>&1 | cat\n"
                   "(ulimit -f 20000; vpmu run yes >a) 2>&1 | cat");

    assert_prints(run, "vpmu: cannot create the initramfs: File too large\n"
                       "vpmu: cannot write standard output: File too large\n");
}
