/*
 * The standard streams, through pipes of every speed
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

Test(streams, binary_data_passes_both_ways)
{
    g_autoptr(Run) run =
        host_shell("head -c 3000000 /dev/urandom >$OUTSIDE/in; cd $OUTSIDE\n"
                   "cat in | vpmu run tee /dev/stderr >out 2>err\n"
                   "cmp in out; cmp in err");

    assert_prints(run, "");
}

Test(streams, outputs_are_separate_and_in_order)
{
#define SCRIPT "echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr"
    g_autoptr(Run) apart = guest_shell(SCRIPT);
    g_autoptr(Run) merged = host_shell("vpmu run sh -c '" SCRIPT "' 2>&1");

    cr_assert_str_eq(apart->out, "1\n3\n");
    cr_assert_str_eq(apart->err, "2\n4\n");
    assert_prints(merged, "1\n2\n3\n4\n");
}

Test(streams, stdin_behaves_like_a_pipe)
{
    g_autoptr(Run) run = host_shell(
        "seq 14000 >n\n"
        "for c in 'diff - n' 'cmp -s - n' 'tail -n1' 'tail -c6' 'wc -c' \\\n"
        "  'tail -c +72880' 'dd bs=1 skip=5 count=9 status=none' \\\n"
        "  'cat /dev/stdin | tail -n1' 'tail -c +5 /dev/stdin' \\\n"
        "  'cmp -s /dev/stdin n && stat -Lc %s /dev/stdin' \\\n"
        "  'exec 3<&0; head -c 72000; while read -u3 x; do echo $x; done' \\\n"
        "  'head -c 72000 >/dev/null; while read x; do echo $x; done'; do\n"
        "    vpmu run bash -c \"$c\" <n >$OUTSIDE/got\n"
        "    cat n | bash -c \"$c\" | cmp - $OUTSIDE/got || echo $c\n"
        "done");

    assert_prints(run, "");
}

Test(streams, stdin_says_how_much_it_holds)
{
    /* 0x541b is FIONREAD. */
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("perl", "-e",
                              "ioctl STDIN, 0x541b, $n = 'xxxx' or die $!;"
                              "print unpack('i', $n), <STDIN>"),
                 .input = "a\n");

    assert_prints(run, "0a\n");
}

Test(streams, splice_finds_no_false_end_of_stdin)
{
    /* 275 is splice(), which may also refuse. */
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("perl", "-e",
                              "pipe R, W; $n = syscall 275, 0, 0, fileno W, 0,"
                              "9, 0 or die; close W; print <R>, <STDIN>"),
                 .input = "a\nb\n");

    assert_prints(run, "a\nb\n");
}

Test(streams, redirected_stdin_still_seeks)
{
    g_autoptr(Run) run = guest_shell("seq 3 >n; { head -n1; cat; } <n");

    assert_prints(run, "1\n2\n3\n");
}

Test(streams, silent_stdin_hangs_nothing)
{
    g_autoptr(Run) run = host_shell("mkfifo f; exec 3<>f\n"
                                    "vpmu run echo quiet <&3\n"
                                    "echo hi >&3; vpmu run head -1 <&3");

    assert_prints(run, "quiet\nhi\n");
}

Test(streams, unread_stdin_is_left_alone)
{
    g_autoptr(Run) run = host_shell(
        "seq 3 | { vpmu run true; vpmu run sh -c 'read x; echo $x.'; cat; }");

    assert_prints(run, "1.\n2\n3\n");
}

Test(streams, closed_stdin_is_empty)
{
    g_autoptr(Run) run = host_shell("vpmu run wc -c <&-");

    assert_prints(run, "0\n");
}

Test(streams, dialogue)
{
    g_autoptr(Run) run = host_shell(
        "coproc vpmu run sh -c 'while read x; do echo $((x + 2)); done'\n"
        "x=1; for i in {1..1024}; do\n"
        "    echo $x >&${COPROC[1]}; read x <&${COPROC[0]}\n"
        "done; exec {COPROC[1]}>&-; wait; echo $x");

    assert_prints(run, "2049\n");
}

Test(streams, closed_output_acts_as_sigpipe)
{
    g_autoptr(Run) run =
        host_shell("vpmu run yes | head -1; echo ${PIPESTATUS[0]}");

    assert_prints(run, "y\n141\n");
}

Test(streams, full_output_is_an_error)
{
    g_autoptr(Run) run = host_shell("vpmu run echo lost >/dev/full");

    assert_status(run, 125);
    assert_contains(run->err, "standard output: No space left");
}

Test(streams, pipe_speed_does_not_shape_the_run)
{
    g_autoptr(Run) run = host_shell(
        "go() { vpmu run --cpus 2 --report $OUTSIDE/$1 cat; }\n"
        "seq 200000 | go fast | cksum\n"
        "{ printf '1\\n2'; sleep 0.3; echo; seq 3 90000; sleep 0.3;\n"
        "  seq 90001 200000; } | go slow | { sleep 1; cksum; }\n"
        "diff <(grep -v cached $OUTSIDE/fast) <(grep -v cached $OUTSIDE/slow)");

    assert_prints(run, "3581800518 1288895\n3581800518 1288895\n");
}
