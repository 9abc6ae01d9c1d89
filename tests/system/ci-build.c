/*
 * "vpmu build", on a tree that only looks like Linux; and finding kernels
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/* Its "kernel" is its sources, and it says when it builds. */
#define SMALL_TREE                                                        \
    "export XDG_CACHE_HOME=$OUTSIDE; mkdir -p 't x/kernel/events'\n"      \
    "cd 't x'; echo one >kernel/events/core.c; cat >Makefile <<'E'\n"     \
    "allnoconfig: ; grep -v UNKNOWN $O/wanted.config >$O/.config\n"       \
    "vmlinux: $O/vmlinux\n"                                               \
    "$O/vmlinux: $(wildcard kernel/events/?*) ; echo built; cat $^ >$@\n" \
    "E\n"                                                                 \
    "cd ..; printf '%s\\n' '--- a/kernel/events/core.c' \\\n"             \
    "    '+++ b/kernel/events/core.c' '@@ -1 +1 @@' -one +two >p\n"       \
    "go() { vpmu build 't x' -o k \"$@\" 2>&1 >/dev/null |\n"             \
    "    sed '/first time/d'; cat k; }\n"

Test(build, follows_every_change_and_no_more)
{
    g_autoptr(Run) run = host_shell(
        SMALL_TREE "go; go; go --patch p; go --patch p; go\n"
                   "cd 't x'/kernel/events; cat core.c\n"
                   "echo old >core.c; touch -d 2000-01-01 core.c\n"
                   "echo made | tee core.o >.core.o.cmd; cd - >/dev/null; go");

    assert_prints(run, "built\none\none\nbuilt\ntwo\ntwo\nbuilt\none\n"
                       "one\nbuilt\nold\n");
}

Test(build, hidden_files_products_and_a_swapped_tree)
{
    g_autoptr(Run) run = host_shell(
        SMALL_TREE
        "echo a >'t x/.gitignore'; echo old >'t x/kernel/events/inat-tables.c'\n"
        "cp -r 't x' other; echo other >other/kernel/events/core.c\n"
        "printf '%s\\n' '--- a/.gitignore' '+++ b/.gitignore' '@@ -1 +1 @@' -a +b \\\n"
        "    '--- /dev/null' '+++ b/.new' '@@ -0,0 +1 @@' +c >>p\n"
        "go --patch p; go --patch p; go\n"
        "mv 't x' old; mv other 't x'; go");

    assert_prints(run, "built\ntwo\ntwo\nbuilt\none\nbuilt\nother\n");
}

Test(build, gits_patches_leave_the_tree_alone)
{
    g_autoptr(Run) run = host_shell(
        SMALL_TREE
        "cd 't x'/kernel/events; for f in gone mode old; do echo $f >$f; done\n"
        "cd - >/dev/null; cp -r 't x' g; cd g; git init -q; git add .\n"
        "cd kernel/events; rm gone; chmod +x mode; mv old renamed\n"
        "echo two >core.c; echo new >new; cd ../..\n"
        "tree=$(git write-tree); git add .; git diff --cached -M $tree >../p; cd ..\n"
        "look() { find 't x' -printf '%p %m %s %C@\\n'; }; look >before\n"
        "go --patch p; sed -i 's/$/\\r/' p; go --patch p; go\n"
        "look | diff before -");

    assert_prints(run, "built\ntwo\nmode\nnew\nold\n"
                       "two\nmode\nnew\nold\n"
                       "built\none\ngone\nmode\nold\n");
}

Test(build, names_what_is_wrong)
{
    g_autoptr(Run) run = host_shell(
        SMALL_TREE
        "printf '\\xef\\xbb\\xbf# x\\r CONFIG_UNKNOWN=y \\r\\n\\r\\n' >unknown; : >empty\n"
        "echo KASAN >bare\n"
        "for a in '--patch p p' '--patch empty' '--config unknown' "
        "'--config bare' extra; do\n"
        "    vpmu build 't x' $a && exit 1; test $? = 125; done\n"
        "PATH=/none $BUILD/vpmu build 't x' || ! vpmu build .");

    assert_status(run, 0);
    assert_contains(run->err, "cannot apply 'p'");
    assert_contains(run->err, "'empty' is empty");
    assert_contains(run->err, "CONFIG_UNKNOWN came out as n, not y");
    assert_contains(run->err, "bare: line 1 is not CONFIG_NAME=VALUE");
    assert_contains(run->err, "give one TREE");
    assert_contains(run->err, "without: bc bison ccache");
    assert_contains(run->err, "not the top of a Linux source tree");
}

Test(build, a_build_directory_and_what_it_lacks)
{
    g_autoptr(Run) run = host_shell(
        "from=$(dirname $(realpath $BUILD/guest/kernel-stock))\n"
        "mkdir -p b/arch/x86/boot; cp $from/bzImage b/arch/x86/boot\n"
        "grep -v -e _PVH= -e _CGROUP_PERF= $from/config >b/.config\n"
        "vpmu check --kernel b count/task cgroup/move\n"
        "sed -i /_PERF_EVENTS=/d b/.config; vpmu check --kernel b && exit 1\n"
        "sed -i '/_VIRTIO_FS=/s/y/m/; /_TMPFS=/d' b/.config\n"
        "vpmu run --kernel b true");

    assert_status(run, 125);
    assert_contains(run->out, "ok 1 - count/task\n");
    assert_contains(run->out, "# SKIP the kernel lacks CONFIG_CGROUP_PERF");
    assert_contains(run->err, "lacks CONFIG_PERF_EVENTS=y\n");
    assert_contains(run->err, "lacks CONFIG_TMPFS=y CONFIG_VIRTIO_FS=y");
}
