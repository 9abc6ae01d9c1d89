/*
 * The commands in README.md and docs/ work, and print what the pages show
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <criterion/criterion.h>
#include <criterion/parameterized.h>

#include "tests/system/harness.h"
#include "tests/system/page.h"

#ifdef LONG
#define RUNS_LONG_BLOCKS true
#define PAGE_SECONDS     7200
#else
#define RUNS_LONG_BLOCKS false
#define PAGE_SECONDS     600
#endif

/* What the script prints after each command, followed by its status. */
#define MARK "\036"

#define END_JOBS "trap 'kill $(jobs -p) 2>/dev/null' EXIT\n"

/*
 * A checkout with the files that the pages take for the reader's.  It has no
 * ./configure, and make only says what it would do, since make is running us.
 * With BXFI_MAP set, a test program would take itself for one of our workers.
 */
#define CHECKOUT                                                   \
    "find \"$top\" -mindepth 1 -maxdepth 1 -exec ln -sft . {} +\n" \
    "rm -f configure .git; ln -sfT $BUILD build\n"                 \
    "cp $BUILD/tests/guest/loop program; cp program racy-test\n"   \
    "tr -s ' ' '\\n' <COPYING >words\n"                            \
    "export HOME=$OUTSIDE XDG_CACHE_HOME=$cache\n"                 \
    "make() { MAKEFLAGS= command make -nC \"$top\" \"$@\"; }\n"    \
    "sudo() { echo 'a test cannot use sudo'; return 1; }\n"        \
    "unset BXFI_MAP; set +e; exec 2>&1\n" END_JOBS

static void append_quoted(GString *script, const char *before, const char *text)
{
    g_autofree char *quoted = g_shell_quote(text);

    g_string_append_printf(script, "%s%s", before, quoted);
}

static void append_commands(GString *script, const Block *block)
{
    for (unsigned i = 0; i < block->commands->len; i++) {
        const Command *command = block->commands->pdata[i];

        if (block->endless && i + 1 == block->commands->len) {
            append_quoted(script, "timeout -sINT 0.35 bash -c ",
                          command->text->str);
            g_string_append(script, "; (($? == 124))");
        } else {
            append_quoted(script, "eval ", command->text->str);
        }
        g_string_append_printf(script,
                               "\nset -- $?; echo " MARK "$1; "
                               "(($1 == %d)) || exit\n",
                               command->status);
    }
}

static void append_block(GString *script, const Block *block)
{
    if (block->guest) {
        g_autoptr(GString) inside = g_string_new(END_JOBS);

        append_commands(inside, block);
        g_string_append_printf(script, "vpmu run %s", block->guest);
        append_quoted(script, " bash -c ", inside->str);
        g_string_append(script, " || exit\n");
    } else {
        append_commands(script, block);
    }
}

static char *replace(char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autofree char *old = text;

    return g_regex_replace_literal(regex, old, -1, 0, replacement, 0, NULL);
}

/* A regular expression for the lines that @shown stands for. */
static char *pattern_of(const char *shown, bool varies)
{
    g_autofree char *bare = g_strstrip(g_strdup(shown));
    g_autofree char *text = g_regex_escape_string(bare, -1);

    if (varies) {
        text = replace(text, "[0-9a-f]{12,}|[0-9]([0-9,]|\\\\\\.[0-9])*",
                       "[0-9a-f.,]+");
    }
    text = replace(text, " *(\\\\\\.){3} *", ".*");
    text = replace(text, " +", "\\s+");
    return g_strconcat("^\\s*", text, "\\s*$", NULL);
}

/* The first line that is shown for @command, but that @output lacks. */
static const char *find_missing(const Command *command, const char *output,
                                bool varies)
{
    g_autofree char *valid = g_utf8_make_valid(output, -1);
    g_auto(GStrv) lines = g_strsplit(valid, "\n", 0);
    char **line = lines;

    for (unsigned i = 0; i < command->output->len; i++) {
        const char *shown = command->output->pdata[i];
        g_autofree char *pattern = pattern_of(shown, varies);

        if (g_regex_match_simple("^ *\\.{3}$", shown, 0, 0)) {
            continue;
        }
        while (*line && !g_regex_match_simple(pattern, *line, 0, 0)) {
            line++;
        }
        if (!*line++) {
            return shown;
        }
    }
    return NULL;
}

/* Takes @command's part of @transcript; says what is wrong with it, or NULL. */
static char *judge(const Command *command, bool varies, char **transcript)
{
    char *output = *transcript, *mark = strstr(output, MARK);
    g_autofree char *fault = NULL;

    if (mark) {
        int status = (int)g_ascii_strtoll(mark + strlen(MARK), transcript, 10);
        const char *missing;

        *mark = '\0';
        missing = find_missing(command, output, varies);
        if (status != command->status) {
            fault = g_strdup_printf("exited with %d", status);
        } else if (missing) {
            fault = g_strdup_printf("did not print \"%s\"", missing);
        } else {
            return NULL;
        }
    }
    return g_strdup_printf("%u: %s: %s\n%s", command->line,
                           fault ?: "did not finish", command->text->str,
                           output + MAX(strlen(output), 4000) - 4000);
}

static bool is_run(const Block *block)
{
    return !block->skip && (RUNS_LONG_BLOCKS || !block->is_long);
}

/* Returns the first thing that is wrong with the page, or NULL. */
static char *follow(const char *markdown)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) blocks = page_parse(markdown, &error);
    g_autoptr(GString) script = g_string_new(NULL);
    g_autoptr(Run) run = NULL;
    char *transcript, *fault = NULL;

    if (!blocks) {
        return g_strdup(error->message);
    }
    append_quoted(script, "top=", SOURCE_DIR);
    append_quoted(script, " cache=", g_get_user_cache_dir());
    g_string_append(script, "\n" CHECKOUT);
    for (unsigned i = 0; i < blocks->len; i++) {
        if (is_run(blocks->pdata[i])) {
            append_block(script, blocks->pdata[i]);
        }
    }
    run = host_shell_within(script->str, PAGE_SECONDS);
    cr_assert_str_empty(run->err, "%s", run->err);

    transcript = run->out;
    for (unsigned i = 0; i < blocks->len && !fault; i++) {
        const Block *block = blocks->pdata[i];

        for (unsigned j = 0;
             is_run(block) && j < block->commands->len && !fault; j++) {
            fault =
                judge(block->commands->pdata[j], block->varies, &transcript);
        }
    }
    return fault;
}

/* Criterion copies a parameter to another process, so it holds no pointer. */
typedef struct Subject {
    char page[NAME_MAX];
    char skip[512]; /* if it is one block that is skipped */
} Subject;

static char *read_page(const char *page)
{
    g_autofree char *path = g_build_filename(SOURCE_DIR, page, NULL);
    char *markdown = NULL;

    g_file_get_contents(path, &markdown, NULL, NULL);
    return markdown ?: g_strdup("<!-- test: unreadable -->");
}

/* The page, if it has anything to run or to complain of, and its skips. */
static void add_subjects(GArray *subjects, const char *page)
{
    g_autofree char *markdown = read_page(page);
    g_autoptr(GPtrArray) blocks = page_parse(markdown, NULL);
    Subject subject = { 0 };
    bool wanted = !blocks;

    g_strlcpy(subject.page, page, sizeof(subject.page));
    for (unsigned i = 0; blocks && i < blocks->len; i++) {
        const Block *block = blocks->pdata[i];
        const Command *command = block->commands->pdata[0];
        Subject skipped = subject;

        if (block->is_long != RUNS_LONG_BLOCKS) {
            continue;
        }
        wanted |= !block->skip;
        if (block->skip) {
            g_snprintf(skipped.skip, sizeof(skipped.skip), "%u: %s",
                       command->line, block->skip);
            g_array_append_val(subjects, skipped);
        }
    }
    if (wanted) {
        g_array_append_val(subjects, subject);
    }
}

ParameterizedTestParameters(docs, page)
{
    static GArray *subjects;
    g_autoptr(GDir) docs = g_dir_open(SOURCE_DIR "/docs", 0, NULL);

    g_assert(docs);
    subjects = g_array_new(false, false, sizeof(Subject));
    add_subjects(subjects, "README.md");
    for (const char *name; (name = g_dir_read_name(docs));) {
        g_autofree char *page = g_build_filename("docs", name, NULL);

        if (g_str_has_suffix(name, ".md")) {
            add_subjects(subjects, page);
        }
    }
    return cr_make_param_array(Subject, subjects->data, subjects->len);
}

ParameterizedTest(Subject *subject, docs, page)
{
    const char *only = g_getenv("PAGE");
    g_autofree char *markdown = read_page(subject->page);
    g_autofree char *fault = NULL;

    if (*subject->skip) {
        cr_skip_test("%s:%s", subject->page, subject->skip);
    }
    if (only && !g_str_equal(only, subject->page)) {
        cr_skip_test("%s is not $PAGE", subject->page);
    }
    fault = follow(markdown);
    cr_assert_null(fault, "%s:%s", subject->page, fault);
}

#ifndef LONG
Test(docs, mistakes_are_noticed)
{
    static const char *const cases[][2] = {
        { "    true\n    false && true\n    true\n", "2: exited with 1" },
        { "a\n\n```sh\nno-such-command\n```\n", "4: exited with 127" },
        { "    $ echo 12 a\n    2 a\n", "1: did not print \"2 a\"" },
        { "    $ seq 2\n    2\n    1\n", "1: did not print \"1\"" },
        { "    exit 0\n", "1: did not finish" },
        { "    make no-such-target\n", "1: exited with 2" },
        { "    if true\n", "1: exited with 2" },
        { "<!-- test: status 3 -->\n    true\n", "2: exited with 0" },
        { "<!-- test: endless -->\n    true\n", "2: exited with 1" },
        { "<!-- test: varies -->\n    $ echo 1 a\n    2 b\n", "2: did not" },
        { "<!-- test: guest -->\n    test -e /run/x\n", "2: exited with 1" },
        { "<!-- test: skip -->\n    false\n", "1: the tests do not" },
        { "<!-- test: text -->\nprose\n\n    false\n", "2: a block must" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *fault = follow(cases[i][0]);

        cr_assert(fault && g_str_has_prefix(fault, cases[i][1]), "%s\n%s",
                  cases[i][0], fault);
    }
}

Test(docs, commands_span_lines_and_share_a_shell)
{
    g_autofree char *fault =
        follow("<!-- test: first a=1 -->\n"
               "    cat >f <<END\n    $a\n\n    END\n"
               "    for i in 2 3; do\n"
               "        echo $i \\\n            x\n"
               "    done >>f\n"
               "```c\nint i;\n```\n"
               "<!-- test: varies -->\n"
               "    $ cat f\n    1\n    ...\n    9.5  x\n");

    cr_assert_null(fault, "%s", fault);
}
#endif
