/*
 * Repeatability, --report and --verify
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/* Of "in\n". */
#define IN_DIGEST \
    "ab5080369a968a3638a5a5e0df9932a3656766bec904667f72438fd49cd515b0"

#define ENTROPY \
    "date +%N; od -N16 /dev/urandom; grep stack /proc/self/maps; echo $$"

Test(report, describes_the_run)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("--cpus", "2", "--seed", "7", "--quantum", "5000",
                              "sh", "-c", "cat; exit 3"),
                 .input = "in\n", .report = true);
    g_autoptr(Run) kernel =
        host_shell("sha256sum <$BUILD/guest/kernel-patched");

    assert_status(run, 3);
    cr_assert_eq(report_int(run, "$.version"), 1);
    cr_assert_eq(report_int(run, "$.status"), 3);
    cr_assert_eq(report_int(run, "$.machine.cpus"), 2);
    cr_assert_eq(report_int(run, "$.machine.seed"), 7);
    cr_assert_eq(report_int(run, "$.machine.quantum"), 5000);
    cr_assert_eq(report_int(run, "$.machine.counters"), 8);
    cr_assert_str_eq(report_string(run, "$.command[2]"), "cat; exit 3");
    cr_assert_str_eq(report_string(run, "$.inputs.stdin.digest"), IN_DIGEST);
    cr_assert_str_eq(report_string(run, "$.stdout.digest"), IN_DIGEST);
    cr_assert_eq(report_int(run, "$.stderr.size"), 0);
    assert_contains(kernel->out, report_string(run, "$.inputs.kernel"));
    cr_assert_str_not_empty(
        report_string(run, "$.inputs.files['/usr/bin/cat']"));
    cr_assert_gt(report_int(run, "$.cpus[1].kernel.instructions"), 0);
    cr_assert(json_object_get_boolean_member(run->report, "repeatable"));
}

Test(report, digest_follows_the_seed_alone)
{
    const char *digests[3], *outputs[3];

    for (int i = 0; i < 3; i++) {
        g_autoptr(Run) run =
            vpmu_run(.args = ARGS("--cpus", "2", "--quantum", "5000", "--seed",
                                  i < 2 ? "7" : "8", "sh", "-c", ENTROPY),
                     .report = true);

        assert_status(run, 0);
        digests[i] = report_string(run, "$.digest");
        outputs[i] = report_string(run, "$.stdout.digest");
    }
    cr_assert_str_eq(digests[0], digests[1]);
    cr_assert_str_neq(digests[0], digests[2]);
    cr_assert_str_neq(outputs[0], outputs[2]);
}

Test(report, does_not_depend_on_where_vpmu_is)
{
    g_autoptr(Run) run = host_shell(
        "cp -rL $BUILD/{vpmu,qemu-system-x86_64,guest,firmware} $OUTSIDE\n"
        "go() { $1/vpmu run $2 --report /dev/stdout perf --version |\n"
        "       grep -v 'cached-boot\\|^ *\"/'; }\n"
        "go $BUILD >$OUTSIDE/a; go $OUTSIDE --no-cache | diff $OUTSIDE/a -\n"
        "grep -c '^  \"digest' $OUTSIDE/a");

    assert_prints(run, "1\n");
}

Test(report, does_not_follow_links_that_the_guest_plants)
{
    g_autoptr(Run) run = host_shell(
        "mkdir d; vpmu run --report d/r.json sh -c \\\n"
        "    \"ln -s $OUTSIDE/a d/r.json; mv d moved; ln -s $OUTSIDE d\"\n"
        "ls $OUTSIDE; grep -c '\"version' moved/r.json");

    assert_prints(run, "1\n");
}

Test(report, absent_events_are_named)
{
    g_autoptr(Run) run =
        vpmu_run(.args = ARGS("--kernel", "stock", "perf", "stat", "-o",
                              "/dev/null", "-e", "r01b1,r02b1", "true"),
                 .report = true);

    assert_status(run, 0);
    cr_assert_eq(report_int(run, "$.absent-events[1].event"), 0xb1);
    assert_contains(run->err, report_string(run, "$.absent-events[0].name"));
    assert_contains(run->err, report_string(run, "$.absent-events[1].name"));
    cr_assert_eq(strchr(run->err, '\n')[1], '\0');
}

Test(verify, has_its_effects_once)
{
    g_autoptr(Run) run = NULL;
    g_autoptr(Run) check = NULL;

    scratch_write("log", "old\n");
    run = vpmu_run(.args = ARGS("--verify", "sh", "-c",
                                "cat >>log; mkdir d; cat log; exit 3"),
                   .input = "new\n", .report = true);
    check = host_shell("cat log; ls");

    assert_status(run, 3);
    cr_assert_str_eq(run->out, "old\nnew\n");
    cr_assert_str_eq(run->err, "vpmu: verify: the two runs are identical\n");
    cr_assert(json_object_get_boolean_member(run->report, "verified"));
    assert_prints(check, "old\nnew\nd\nlog\n");
}

Test(verify, says_where_runs_differ)
{
    /* Only the first run reads the pipe, and only after it has read "a". */
    g_autoptr(Run) run =
        host_shell("printf 'equal\\nold\\n' >a\n"
                   "{ head -c 1M /dev/zero; printf 'equal\\nother\\n' >a; } |\n"
                   "    vpmu run --verify sh -c 'sort a; cat >/dev/null'");

    assert_status(run, 125);
    cr_assert_str_eq(run->out, "equal\nother\n");
    assert_contains(run->err, "stdout differs at byte 8, line 2\n");
    assert_contains(run->err, "the tally of vCPU 0 differs: ");
    assert_contains(run->err, "/here/a changed between the runs\n");
}
