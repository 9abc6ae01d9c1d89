/*
 * "vpmu compare"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

static JsonArray *operations_of(const Run *run)
{
    JsonNode *change = json_from_string(run->out, NULL);

    cr_assert(change, "%s\n%s", run->out, run->err);
    return json_object_get_array_member(json_node_get_object(change),
                                        "operations");
}

static int64_t number(JsonObject *operation, const char *measure,
                      const char *name)
{
    return json_object_get_int_member(
        json_object_get_object_member(operation, measure), name);
}

Test(compare, equal_kernels_differ_by_nothing)
{
    g_autoptr(Run) run =
        host_shell("cp $BUILD/guest/kernel-stock copy\n"
                   "vpmu compare stock ./copy --limit 0 --format json");
    JsonArray *operations = operations_of(run);

    assert_status(run, 0);
    cr_assert_eq(json_array_get_length(operations), 8);
    for (unsigned i = 0; i < 8; i++) {
        JsonObject *operation = json_array_get_object_element(operations, i);

        cr_assert_gt(number(operation, "instructions", "a"), 100);
        cr_assert_eq(number(operation, "instructions", "change"), 0);
        cr_assert_eq(number(operation, "msr-writes", "change"), 0);
    }
}

Test(compare, functions_account_for_a_regression)
{
    g_autoptr(Run) run = host_shell(
        "vpmu compare patched --save a; vpmu compare a stock --save b >live\n"
        "sed -i 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/' a; vpmu compare a b | diff live -\n"
        "vpmu compare a b --format markdown | grep -q '^| `[a-z_]*` '\n"
        "vpmu compare a b --limit 1% --format json");
    JsonArray *operations = operations_of(run);

    assert_status(run, 3);
    assert_contains(run->out, "perf_mux_hrtimer_handler");
    for (unsigned i = 0; i < json_array_get_length(operations); i++) {
        JsonObject *operation = json_array_get_object_element(operations, i);
        JsonArray *functions =
            json_object_get_array_member(operation, "functions");
        int64_t sum = 0;

        for (unsigned j = 0; j < json_array_get_length(functions); j++) {
            sum += json_object_get_int_member(
                json_array_get_object_element(functions, j), "change");
        }
        cr_assert_eq(sum, number(operation, "instructions", "change"));
    }
}

/* Each call of this function runs the same few instructions. */
Test(compare, functions_are_counted_exactly)
{
    g_autoptr(Run) run = host_shell(
        "for n in 1 1000; do\n"
        "    vpmu compare stock --cpus 2 --save $OUTSIDE/out -- \\\n"
        "        dd if=/dev/zero of=/dev/null bs=1 count=$n\n"
        "    sed -n 's/.*\"write_null\" : \\([0-9]*\\).*/\\1/p' $OUTSIDE/out\n"
        "done");
    char *rest;
    uint64_t once = g_ascii_strtoull(run->out, &rest, 10);

    assert_status(run, 0);
    cr_assert(once > 0 && once < 10, "%s", run->out);
    cr_assert_eq(g_ascii_strtoull(rest, NULL, 10), 1000 * once, "%s", run->out);
}

Test(compare, a_command_changes_no_file)
{
    g_autoptr(Run) run =
        host_shell("vpmu compare stock stock -- sh -ec 'mkdir new; echo text'\n"
                   "test ! -e new; ! vpmu compare stock stock -- false");

    assert_status(run, 0);
    cr_assert(
        g_regex_match_simple("\ncommand +([1-9]\\d+) +\\1 +0 ", run->out, 0, 0),
        "%s", run->out);
    assert_contains(run->err, "ended with status 1");
}

Test(compare, reports_of_runs_and_bad_reports)
{
    g_autoptr(Run) run = host_shell(
        "vpmu run --report a true; vpmu run --report b true x\n"
        "vpmu compare a a; head -c 500 a >cut; echo '{\"version\":1}' >bare\n"
        "sed 's/\"version\" : 1/\"version\" : 2/' a >later\n"
        "{ echo '{\"a\":'; yes [ | head -999999; } >deep\n"
        "for b in b cut bare later deep; do\n"
        "    vpmu compare a $b && exit 1; test $? = 125; done");

    assert_status(run, 0);
    assert_contains(run->out, "\nrun ");
    assert_contains(run->err, "not costs of the same command");
    assert_contains(run->err, "cannot read 'cut'");
    assert_contains(run->err, "'bare': it is not a whole report");
    assert_contains(run->err, "'later': it is from a later vpmu");
    assert_contains(run->err, "'deep': it is nested too deeply");
}
