/*
 * "vpmu check" and "vpmu compare" on real kernels, sound and with planted bugs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#include <criterion/parameterized.h>

#define SECONDS 7200

/* In the user's cache, so that the builds outlast a test. */
#define PRELUDE                                                     \
    "linux=$BUILD/source/linux; bugs='" SOURCE_DIR "/tests/bugs'\n" \
    "export XDG_CACHE_HOME=$(realpath $linux/../../..)\n"

static void assert_passes(const char *arguments, const char *skips)
{
    g_autofree char *script = g_strdup_printf(
        PRELUDE
        "vpmu check --kernel %s >tap || { grep -v ^ok tap >&2; exit 1; }\n"
        "sed -n 's/^ok [0-9]* - \\([^/]*\\).* # SKIP.*/\\1/p' tap | sort -u | xargs",
        arguments);
    g_autoptr(Run) run = host_shell_within(script, SECONDS);

    assert_status(run, 0);
    cr_assert_str_eq(g_strchomp(run->out), skips);
}

#define OURS "cgroup-set persist"

Test(sound, patched)
{
    assert_passes("patched --seeds 2", "");
}

Test(sound, stock_with_its_own_tests)
{
    assert_passes("stock '*'", "cgroup-set linux persist");
}

Test(sound, debug)
{
    assert_passes("debug", "cgroup-set leak");
}

Test(sound, debian)
{
    assert_passes("$BUILD/tests/debian-kernel/boot/vmlinuz-*", OURS);
    assert_passes("$BUILD/tests/debian-kernel-6.12/boot/vmlinuz-*", OURS);
}

/* With a tick that none of the others has. */
Test(sound, newest_source)
{
    scratch_write("tick", "CONFIG_HZ_250=n\nCONFIG_HZ_1000=y\n");
    assert_passes("$(vpmu build $BUILD/tests/newest-linux --config tick)",
                  OURS);
}

Test(sound, builds_repeat)
{
    g_autoptr(Run) run = host_shell_within(
        PRELUDE
        "TZ=Asia/Tokyo USER=x vpmu build $linux -o kernel\n"
        "cmp kernel $(dirname $(realpath $BUILD/guest/kernel-stock))/vmlinux",
        SECONDS);

    assert_status(run, 0);
}

/* Criterion copies a parameter to another process, so it holds no pointer. */
typedef struct Bug {
    char name[32];
    char command[80]; /* it ends with the kernel's path */
    int status;
} Bug;

#define CHECK(arguments) "check " arguments " --kernel", 1

ParameterizedTestParameters(planted, is_caught)
{
    static Bug bugs[] = {
        { "assumed-width", CHECK("fault/narrow") },
        { "child-time-dropped", CHECK("time/children") },
        { "count-lost-at-sched-out", CHECK("count/task") },
        { "extra-msr-write", "compare --limit 1% stock", 3 },
        { "hotplug-hang", CHECK("hotplug/cpu") },
        { "leaked-event", CHECK("leak/events") },
        { "lost-samples-miscounted", CHECK("ring/loss") },
        { "missed-cgroup-switch", CHECK("cgroup/switch") },
        { "never-unthrottled", CHECK("sample/throttle") },
        { "period-drifts", CHECK("fault/skid") },
        { "pinned-event-waits", CHECK("pinned/error") },
        { "racy-id", CHECK("race/open --seeds 200 --fail-fast") },
        { "rdpmc-offset", CHECK("rdpmc/page") },
        { "starved-group", CHECK("mux/fair-groups") },
        { "wrong-running-time", CHECK("mux/fair-events") },
    };

    return cr_make_param_array(Bug, bugs, G_N_ELEMENTS(bugs));
}

/* And in the same way twice. */
ParameterizedTest(Bug *bug, planted, is_caught)
{
    g_autofree char *script = g_strdup_printf(
        PRELUDE "vpmu build $linux --patch \"$bugs/%s.patch\" -o kernel >&2\n"
                "try() { vpmu %s ./kernel; }\n"
                "try >first || :; try >again || status=$?\n"
                "diff first again >&2 || exit 99; cat first; exit $status",
        bug->name, bug->command);
    g_autoptr(Run) run = host_shell_within(script, SECONDS);

    cr_assert_eq(run->status, bug->status, "%s: status %d\n%s%s", bug->name,
                 run->status, run->out, run->err);
}
