/*
 * What a command can and cannot do to the host's files
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

Test(files, working_directory_is_writable)
{
    g_autoptr(Run) run =
        host_shell("echo old >a; echo gone >b\n"
                   "vpmu run sh -c 'mkdir d; mv a d; echo new >>d/a; rm b'\n"
                   "ls; cat d/a");

    assert_prints(run, "d\nold\nnew\n");
}

Test(files, other_changes_are_discarded_with_a_word)
{
    g_autoptr(Run) run = host_shell(
        "echo old >$OUTSIDE/a\n"
        "vpmu run sh -c \"cd $OUTSIDE; echo new >a; touch b; cat a\" 2>&1 |\n"
        "    sed s,$OUTSIDE,DIR,g; cat $OUTSIDE/?");

    assert_prints(run, "new\n"
                       "vpmu: discarded changes to DIR/a and 1 more; to keep "
                       "them, add --rwdir DIR\n"
                       "old\n");
}

Test(files, removals_are_named_and_python_caches_are_not)
{
    g_autoptr(Run) run = host_shell(
        "cd $OUTSIDE; mkdir -p a/__pycache__; touch del; cd - >/dev/null\n"
        "vpmu run sh -c \"cd $OUTSIDE; rm del; mkdir __pycache__\n"
        "    touch a/__pycache__/m.pyc\" 2>&1 | sed s,$OUTSIDE,DIR,g\n"
        "test -e $OUTSIDE/del");

    assert_prints(run, "vpmu: discarded changes to DIR/del; to keep them, add "
                       "--rwdir DIR\n");
}

Test(files, moving_out_loses_nothing)
{
    /* Perl's move() copies and removes after any error. */
    g_autoptr(Run) run = host_shell(
        "mkdir d; echo 1 >p; echo 2 >d/q\n"
        "vpmu run sh -c \"mv p d $OUTSIDE\n"
        "    perl -MFile::Copy -e 'move @ARGV or warn \\$!' p $OUTSIDE\" \\\n"
        "    2>&1 | grep -c Read-only; cat p d/q");

    assert_prints(run, "3\n1\n2\n");
}

Test(files, scratch_files_need_no_word)
{
    g_autoptr(Run) run =
        guest_shell("rm $(mktemp); touch ~/a /run/lock/b /dev/shm/c");

    assert_prints(run, "");
}

Test(files, rwdir_is_writable)
{
    g_autoptr(Run) run =
        host_shell("ln -s $OUTSIDE link\n"
                   "vpmu run --rwdir link touch $OUTSIDE/a; ls $OUTSIDE");

    assert_prints(run, "a\n");
}

Test(files, home_and_cache_are_protected)
{
    g_autoptr(Run) run = host_shell(
        "mkdir home; ln -s $OUTSIDE link\n"
        "try() { env \"$@\" vpmu run touch a 2>&1 | grep -c discarded; }\n"
        "try HOME=$PWD; try HOME=$PWD/home/; try HOME=$PWD/link\n"
        "try XDG_CACHE_HOME=$PWD/not/yet; test ! -e a\n"
        "HOME=$PWD vpmu run --rwdir . touch a; test -e a");

    assert_prints(run, "1\n1\n1\n1\n");
}

Test(files, links_lead_nowhere_writable)
{
    g_autoptr(Run) run = host_shell(
        "echo old >$OUTSIDE/a; ln -s $OUTSIDE/a file; ln -s $OUTSIDE dir\n"
        "vpmu run sh -c 'echo 1 >file; touch dir/b ../outside/c\n"
        "    ln -s ../outside own; chmod 0 own/a; ln own/a hard; echo 2 >hard\n"
        "    mv dir/a moved' 2>/dev/null || :\n"
        "cd $OUTSIDE; ls; cat a; stat -c %h a; find a -perm 0");

    assert_prints(run, "a\nold\n1\n");
}

Test(files, odd_names_stay_names)
{
    g_autoptr(Run) run = host_shell(
        "for name in $'a,b=c \"\\\\%s\\n\\xc3\\xa9' $'\\xff'; do\n"
        "    mkdir \"$name\"; cd \"$name\"\n"
        "    vpmu run --report ../r.json sh -c 'pwd >\"$0\"' \"$name\"\n"
        "    pwd | cmp - \"$name\"; cd ..\n"
        "done");

    assert_prints(run, "");
}

Test(files, odd_names_serve_in_every_option_and_variable)
{
    g_autoptr(Run) run = host_shell(
        "d=$OUTSIDE/$'a b,c=\\xc3\\xa9,,\\xff\"'; mkdir \"$d\"{,/rw,/tmp}\n"
        "ln -s $BUILD/guest/kernel-stock \"$d/k\"\n"
        "for boot in false true; do\n"
        "    XDG_CACHE_HOME=$d TMPDIR=$d/tmp vpmu run --kernel \"$d/k\" \\\n"
        "        --rwdir \"$d/rw\" --report \"$d/r\" --env \"d=$d\" sh -c \\\n"
        "        'echo 1 >/tmp/a; cat /tmp/a >>\"$d/rw/a\"; rm /tmp/a'\n"
        "    grep -q \"cached-boot.*$boot\" \"$d/r\"\n"
        "done; cat \"$d/rw/a\"");

    assert_prints(run, "1\n1\n");
}

/* QEMU looks for each of its ROMs in the working directory first. */
Test(files, guest_cannot_leave_firmware_for_the_next)
{
    g_autoptr(Run) run =
        host_shell("vpmu run mkdir pvh.bin linuxboot_dma.bin\n"
                   "ln -s $BUILD/guest/kernel-stock k\n"
                   "TMPDIR=pvh.bin vpmu run --no-cache --kernel k sh -c \\\n"
                   "    'echo booted >/tmp/a; cat /tmp/a; rm /tmp/a'");

    assert_prints(run, "booted\n");
}

/*
 * One guest keeps swapping a directory for a link that leads out, while
 * another, whose kernel still takes it for a directory, works inside it.
 */
Test(files, two_guests_cannot_race_their_way_out)
{
    g_autoptr(Run) run = host_shell(
        "echo old >$OUTSIDE/a; mkdir d; touch d/a; ln -s $OUTSIDE link\n"
        "vpmu run perl -e '$| = 1; my ($d, $link) = qw(d link);\n"
        "    print \"\\n\" while !syscall 316, -100, $d, -100, $link, 2' |\n"
        "    { read; cat >/dev/null & for i in 1 2 3 4 5 6; do\n"
        "        vpmu run sh -c 'for d in d link; do for i in $(seq 20); do\n"
        "            echo >>$d/a; echo >$d/$i; mv $d/$i $d/b; chmod 0 $d/a\n"
        "        done; done; :' </dev/null 2>/dev/null\n"
        "    done; kill $!; }\n"
        "ls $OUTSIDE; cat $OUTSIDE/a; find $OUTSIDE -perm 0\n"
        "find . -name b | wc -l");

    assert_prints(run, "a\nold\n1\n");
}

Test(files, host_devices_are_out_of_sight)
{
    g_autoptr(Run) run = guest_shell("ls /run /dev/shm; cat /proc/1/comm");

    assert_prints(run, "/dev/shm:\n\n/run:\nhome\nlock\nvpmu\ninit\n");
}

Test(files, make_works_twice)
{
    g_autoptr(Run) run = host_shell(
        "unset MAKEFLAGS MAKELEVEL; printf 'b: a\\n\\tcp a b\\n' >Makefile\n"
        "echo 1 >a; vpmu run sh -c 'make; make'; vpmu run make; make\n"
        "echo 2 >a; vpmu run make; cat b");

    assert_prints(run, "cp a b\nmake: 'b' is up to date.\n"
                       "make: 'b' is up to date.\nmake: 'b' is up to date.\n"
                       "cp a b\n2\n");
}

Test(files, dirty_mappings_reach_the_host)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS(guest_program("dirty-mapping"), "a"));
    g_autoptr(Run) check = host_shell("cat a");

    assert_prints(run, "");
    assert_prints(check, "mapped\n");
}

Test(files, perf_record_leaves_just_its_data)
{
    g_autoptr(Run) run = host_shell("vpmu run perf record -q true; ls");

    assert_prints(run, "perf.data\n");
}

Test(files, no_privilege_is_needed)
{
    g_autoptr(Run) run = host_shell(
        "cp -rL $BUILD/{vpmu,qemu-system-x86_64,guest,firmware} $OUTSIDE\n"
        "if ((UID == 0)); then\n"
        "    chown -R nobody . $OUTSIDE\n"
        "    as='setpriv --reuid=nobody --regid=nogroup --clear-groups'\n"
        "fi\n"
        "for boot in fresh cached; do\n"
        "    XDG_CACHE_HOME=$OUTSIDE $as $OUTSIDE/vpmu run \\\n"
        "        sh -c \"id -u >$boot; ! cat /etc/shadow 2>/dev/null\"\n"
        "    cat $boot; test $(stat -c %u $boot) = $($as id -u)\n"
        "done");

    assert_prints(run, "0\n0\n");
}
