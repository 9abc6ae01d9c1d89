/*
 * The cache of boot snapshots
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/*
 * "go [OPTIONS]" runs a racy command with a cache of the test's own, prints
 * whether the boot came from there, and notes the digest.  "digests" counts
 * the different ones.
 */
#define PRELUDE                                                             \
    "export XDG_CACHE_HOME=$OUTSIDE; boots=$OUTSIDE/vpmu/boots\n"           \
    "go() {\n"                                                              \
    "    local r=$OUTSIDE/report$BASHPID\n"                                 \
    "    vpmu run --report $r \"$@\" sh -c \\\n"                            \
    "      'for i in 1 2 3; do od -N8 /dev/urandom & done; wait' >$r.out\n" \
    "    grep '^  \"digest' $r >>$OUTSIDE/digests\n"                        \
    "    grep -q 'cached-boot.*true' $r && echo hit || echo miss\n"         \
    "}\n"                                                                   \
    "digests() { sort -u $OUTSIDE/digests | wc -l; }\n"

Test(cache, cached_run_is_identical)
{
    g_autoptr(Run) run =
        host_shell(PRELUDE "go --cpus 4 --no-cache; test ! -e $boots\n"
                           "go --cpus 4; go --cpus 4; digests");

    assert_prints(run, "miss\nmiss\nhit\n1\n");
}

Test(cache, damaged_entries_are_rebuilt)
{
    g_autoptr(Run) run = host_shell(
        PRELUDE "go; entry=$(find $boots -type f)\n"
                "printf damage | dd of=$entry bs=1M seek=20 conv=notrunc "
                "status=none\n"
                "go; truncate -s -1 $entry; go; go; digests");

    assert_prints(run, "miss\nmiss\nmiss\nhit\n1\n");
}

Test(cache, changed_kernel_is_a_new_entry)
{
    g_autoptr(Run) run = host_shell(
        PRELUDE "k=$OUTSIDE/kernel; cp -L $BUILD/guest/kernel-stock $k\n"
                "go --kernel $k; go --kernel $k --env A=1 --rwdir $OUTSIDE\n"
                "touch -r $k $k; go --kernel $k");

    assert_prints(run, "miss\nhit\nmiss\n");
}

Test(cache, concurrent_runs_agree)
{
    g_autoptr(Run) run =
        host_shell(PRELUDE "{ go & go & go; wait; } | wc -l\n"
                           "go; digests; ls -A $boots | wc -l");

    assert_prints(run, "3\nhit\n1\n1\n");
}

Test(cache, failing_to_save_costs_nothing)
{
    g_autoptr(Run) run =
        host_shell(PRELUDE "(ulimit -f 20000; go); ls -A $boots\n"
                           "rmdir $boots; touch $boots; go; digests");

    assert_prints(run, "miss\nmiss\n1\n");
}

Test(cache, full_disk_harms_no_run)
{
    g_autoptr(Run) probe =
        host_shell("unshare -rm mount -t tmpfs none $OUTSIDE");
    g_autoptr(Run) run = NULL;

    if (probe->status) {
        cr_skip_test("a small tmpfs needs user namespaces");
    }
    /* Then with room for the snapshot, but not for one more page. */
    run = host_shell(
        "unshare -rm bash -e <<'END'\n"
        "export XDG_CACHE_HOME=$OUTSIDE\n"
        "mount -t tmpfs -o size=20M none $OUTSIDE\n"
        "vpmu run ls -A $OUTSIDE/vpmu/boots\n"
        "mount -t tmpfs -o size=100M none $OUTSIDE\n"
        "vpmu run true; cat /dev/zero >$OUTSIDE/fill 2>/dev/null || :\n"
        "vpmu run -v true 2>&1 | grep -c ' restored /'\n"
        "vpmu run dd if=/dev/zero of=/run/a bs=1M count=100 status=none\n"
        "END");
    assert_prints(run, "1\n");
}
