/*
 * Branch records, against the one path through tests/guest/branches.S
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#include <inttypes.h>

#define TEXT     0x401000
#define PROLOGUE 3 /* instructions before the loop */
#define PERIOD   20011
#define SAMPLES  49

enum {
    CALL = 1,
    INDIRECT_CALL = 2,
    RETURN = 4,
    JUMP = 8,
    CONDITIONAL = 16
};

/* The loop's instructions in the order in which they run. */
static const struct {
    unsigned offset;
    unsigned taken; /* the kind of branch, if it is one and is taken */
    unsigned depth; /* of calls, before it runs */
} path[] = {
    { 0x13, CALL, 0 },   { 0x2d, INDIRECT_CALL, 1 },
    { 0x30, 0, 2 },      { 0x31, RETURN, 2 },
    { 0x2f, RETURN, 1 }, { 0x18, JUMP, 0 },
    { 0x1b, JUMP, 0 },   { 0x1e, 0, 0 },
    { 0x20, 0, 0 },      { 0x22, CONDITIONAL, 0 },
};

#define STEP(i) (path[(i) % G_N_ELEMENTS(path)])

static Run *record(const char *option, const char *format)
{
    g_autofree char *script = g_strdup_printf(
        "perf record -q %s -e instructions:u -c %d $0 && perf script %s",
        option, PERIOD, format);
    Run *run =
        vpmu_run(.args = ARGS("sh", "-c", script, guest_program("branches")));

    assert_status(run, 0);
    return run;
}

/* Returns the step of the newest branch of @kinds before step @next. */
static unsigned previous(unsigned next, unsigned kinds)
{
    do {
        next--;
    } while (!(STEP(next).taken & kinds));
    return next;
}

/* A timer tick may leave the kernel's return, and more cycles in the next. */
static void check_sample(const char *line, unsigned next, unsigned kinds)
{
    g_auto(GStrv) records = g_regex_split_simple(" +", line, 0, 0);
    bool interrupted = strstr(line, "0xffff");
    unsigned found = 0;

    for (char **r = records; *r; r++) {
        g_autofree char *expected = NULL;

        if (!**r || g_str_has_prefix(*r, "0xffff")) {
            continue;
        }
        next = previous(next, kinds);
        expected = g_strdup_printf(
            "0x%x/0x%x/P/-/-/%u/", TEXT + STEP(next).offset,
            TEXT + STEP(next + 1).offset, next - previous(next, kinds));
        if (interrupted) {
            *strchr(expected, 'P') = '\0';
        }
        cr_assert(g_str_has_prefix(*r, expected), "%s is not %s in %s", *r,
                  expected, line);
        found++;
    }
    cr_assert_geq(found, 32u - interrupted, "%s", line);
}

static void check_records(const char *option, unsigned kinds)
{
    g_autoptr(Run) run = record(option, "-F brstack");
    g_auto(GStrv) lines = g_strsplit(g_strchomp(run->out), "\n", 0);

    cr_assert_eq(g_strv_length(lines), SAMPLES);
    for (unsigned i = 0; i < SAMPLES; i++) {
        check_sample(lines[i], (i + 1) * PERIOD - PROLOGUE, kinds);
    }
}

Test(records, every_branch_that_is_taken)
{
    check_records("-b", ~0u);
    check_records("-j any,u", ~0u);
}

Test(records, only_the_kinds_asked_for)
{
    check_records("-j any_call,u", CALL | INDIRECT_CALL);
    check_records("-j ind_call,cond,u", INDIRECT_CALL | CONDITIONAL);
    check_records("-j any_ret,u", RETURN);
}

Test(records, the_call_stack)
{
    g_autoptr(Run) run =
        record("--call-graph lbr",
               "-G -F brstack | sed -E 's| *(0x[^/]*)/[^ ]* *|\\1,|g'");
    g_autoptr(GString) expected = g_string_new(NULL);

    for (unsigned i = 0; i < SAMPLES; i++) {
        for (unsigned depth = STEP((i + 1) * PERIOD - PROLOGUE).depth; depth;
             depth--) {
            g_string_append_printf(expected, "0x%x,",
                                   TEXT + path[depth - 1].offset);
        }
        g_string_append_c(expected, '\n');
    }
    cr_assert_str_eq(run->out, expected->str);
}

Test(records, system_calls_and_the_kernel)
{
    g_autoptr(Run) run = guest_shell(
        "perf record -qj any -c 1009 dd if=/dev/zero of=/dev/null bs=1 count=999"
        "    status=none && perf script -F brstacksym");

    assert_status(run, 0);
    assert_contains(run->out, "/entry_SYSCALL_64+0x0/");
    assert_contains(run->out, "/do_syscall_64+0x0/P/");
    assert_contains(run->out, "/M/");
}
