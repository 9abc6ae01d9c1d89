/*
 * Real programs and real kernels on the shared file system
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <unistd.h>

#include "tests/system/harness.h"

/* Leaves a few files of every kind, and prints "hi\nheld\nfifo\n". */
static const char chores[] =
    "set -e; mkdir -p d/e; seq 50000 >d/a; ln d/a d/b; ln -s a d/link\n"
    "echo hi >>d/b; tail -n 1 d/link; truncate -s 9 d/a; chmod 640 d/a\n"
    "echo held >gone; exec 3<gone; rm gone\n"
    "echo 3 >/proc/sys/vm/drop_caches; cat <&3\n"
    "mkfifo d/e/fifo; echo fifo >d/e/fifo & cat d/e/fifo; wait\n"
    "mkdir many; cd many; seq 600 | xargs touch; cd ..; rm -r many\n"
    "cp -a d /tmp/moved$$; rm -r d; mv /tmp/moved$$ .; mv moved$$ d\n";

#define LIST_CHORES "find d ! -type d -printf '%p %y %m %n %s\\n' | sort"
#define CHORES_DONE                                      \
    "hi\nheld\nfifo\n"                                   \
    "d/a f 640 2 9\nd/b f 640 2 9\nd/e/fifo p 644 1 0\n" \
    "d/link l 777 1 1\n"

Test(share, files_of_every_kind)
{
    g_autoptr(Run) run = NULL;

    scratch_write("chores", chores);
    run = host_shell("umask 22; vpmu run --verify sh chores 2>err\n"
                     "grep -q identical err; " LIST_CHORES);
    assert_prints(run, CHORES_DONE);
}

Test(share, debian_kernel_in_parallel_mode)
{
    g_autoptr(Run) run = NULL;

    scratch_write("chores", chores);
    run = host_shell(
        "umask 22; vpmu run --mode parallel --cpus 2 --kernel "
        "$BUILD/tests/debian-kernel/boot/vmlinuz-* sh chores\n" LIST_CHORES);
    assert_prints(run, CHORES_DONE);
}

Test(share, git_and_gcc)
{
    g_autoptr(Run) run = NULL;

    scratch_write("a.c", "int main(void) { return 7; }\n");
    run = host_shell(
        "vpmu run sh -ec 'git init -q; gcc a.c; git add a.*\n"
        "    git -c user.name=a -c user.email=a@example.org commit -qm one\n"
        "    git gc -q; git clone -q . copy; copy/a.out || echo $?'\n"
        "git -C copy fsck --no-progress; git -C copy ls-files");
    assert_prints(run, "7\na.c\na.out\n");
}

Test(share, sqlite_and_sockets)
{
    g_autoptr(Run) run = NULL;

    scratch_write("query", "import sqlite3, socket\n"
                           "db = sqlite3.connect('db')\n"
                           "db.executescript('''pragma journal_mode = wal;\n"
                           "    create table if not exists t(x);\n"
                           "    insert into t values (3)''')\n"
                           "print(*db.execute('select sum(x) from t'))\n"
                           "server = socket.socket(socket.AF_UNIX)\n"
                           "server.bind('socket'); server.listen()\n"
                           "socket.socket(socket.AF_UNIX).connect('socket')\n");
    run = host_shell("vpmu run /usr/bin/python3 query; test -S socket\n"
                     "rm socket; /usr/bin/python3 query");
    assert_prints(run, "(3,)\n(6,)\n");
}

Test(share, equal_files_give_equal_runs)
{
    g_autoptr(Run) run = host_shell(
        "try() {\n"
        "    touch -m -d @1000 d/?*\n"
        "    vpmu run --report $OUTSIDE/$1 sh -c \\\n"
        "        'ls -f d; stat d d/?*; stat -f .; du d; cat d/?*' >/dev/null\n"
        "    rm -r d\n"
        "}\n"
        "mkdir d; touch d/{1..500}; rm d/???; head -c 1M /dev/zero >d/1\n"
        "try one; mkdir d; touch d/{99..1}; truncate -s 1M d/1; try two\n"
        "diff $OUTSIDE/{one,two} | grep -v cached-boot | grep '^[<>]' || :");

    assert_prints(run, "");
}

Test(share, make_sees_no_skew_and_the_host_keeps_the_order)
{
    g_autoptr(Run) run = NULL;

    scratch_write("Makefile",
                  "b: a\n\t@cp a /tmp/b$$$$; mv /tmp/b$$$$ b; echo made\n");
    run = host_shell(
        "unset MAKEFLAGS MAKELEVEL\n"
        "vpmu run sh -c 'touch a; make; sleep 600; echo >a; make -s; make -s'\n"
        "make -s; vpmu run sh -c 'echo >b; sleep 1; echo >a'; vpmu run make\n"
        "find . -newermt '1 second'");
    assert_prints(run, "made\nmade\nmade\n");
}

Test(share, what_was_written_outlasts_a_panic)
{
    g_autoptr(Run) run = host_shell(
        "vpmu run sh -c 'exec >log; echo last words\n"
        "    echo c >/proc/sysrq-trigger' 2>/dev/null || echo $?; cat log");

    assert_prints(run, "255\nlast words\n");
}

Test(share, a_terminal_session_follows_the_host)
{
    g_autoptr(GSubprocess) process = NULL;
    g_autoptr(Run) run = NULL;
    int master;

    scratch_write("a", "old\n");
    process = host_shell_on_terminal(
        "{ until [ -e seen ]; do sleep 0.05; done; echo new >a; touch b; } &\n"
        "vpmu run --tty sh -c 'cat a >log; ls >>log; touch seen\n"
        "    until ls | grep -q b && grep -q new a; do sleep 0.1; done\n"
        "    cat a >>log'",
        &master);
    cr_assert(g_subprocess_wait_check(process, NULL, NULL));
    close(master);
    run = host_shell("cat log");
    assert_prints(run, "old\na\nlog\nnew\n");
}
