/*
 * The commands that a page of the manual shows
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/page.h"

#define INDENT "    "
#define FENCE  "```"
#define PROMPT "$ "

typedef struct Parser {
    GStrv lines;
    unsigned next;
    /* What the comments have said of the coming block. */
    Block *block;
    bool commented, is_text;
    int status;
} Parser;

static void command_free(void *data)
{
    Command *command = data;

    g_string_free(command->text, true);
    g_ptr_array_unref(command->output);
    g_free(command);
}

static void block_free(void *data)
{
    Block *block = data;

    g_ptr_array_unref(block->commands);
    g_free(block->skip);
    g_free(block->guest);
    g_free(block);
}

static void await_block(Parser *p)
{
    *p = (Parser){ .lines = p->lines,
                   .next = p->next,
                   .block = g_new0(Block, 1) };
    p->block->commands = g_ptr_array_new_with_free_func(command_free);
}

static Command *add_command(Block *block, unsigned line, const char *text)
{
    Command *command = g_new(Command, 1);

    *command = (Command){ .line = line + 1,
                          .text = g_string_new(text),
                          .output = g_ptr_array_new_with_free_func(g_free) };
    g_ptr_array_add(block->commands, command);
    return command;
}

static bool complain(const Parser *p, const char *what, GError **error)
{
    g_set_error(error, G_MARKUP_ERROR, G_MARKUP_ERROR_PARSE, "%u: %s",
                p->next + 1, what);
    return false;
}

static bool parse_comment(Parser *p, GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "^ *<!-- test: ([a-z]+) *(.*?) *-->$", p->lines[p->next], 0, 0);
    const char *word = parts[1] ?: "", *rest = parts[1] ? parts[2] : "";

    if (g_str_equal(word, "text")) {
        p->is_text = true;
    } else if (g_str_equal(word, "long")) {
        p->block->is_long = true;
    } else if (g_str_equal(word, "varies")) {
        p->block->varies = true;
    } else if (g_str_equal(word, "endless")) {
        p->block->endless = true;
    } else if (g_str_equal(word, "guest") && !p->block->guest) {
        p->block->guest = g_strdup(rest);
    } else if (g_str_equal(word, "skip") && *rest && !p->block->skip) {
        p->block->skip = g_strdup(rest);
    } else if (g_str_equal(word, "first") && *rest) {
        add_command(p->block, p->next, rest);
    } else if (g_str_equal(word, "status") && g_ascii_isdigit(*rest)) {
        p->status = (int)g_ascii_strtoll(rest, NULL, 10);
    } else {
        return complain(p, "the tests do not understand this comment", error);
    }
    p->commented = true;
    p->next++;
    return true;
}

/* Whether bash would wait for another line. */
static bool is_unfinished(const GString *text)
{
    char *argv[] = { "bash", "-nc", text->str, NULL };
    g_autofree char *complaint = NULL;

    g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                 &complaint, NULL, NULL);
    return g_str_has_suffix(text->str, "\\") || *complaint;
}

static size_t indent_of(const char *line)
{
    return strspn(line, " ");
}

/* The lines from the next one up to @end are a block. */
static void parse_commands(Parser *p, unsigned end)
{
    size_t indent = indent_of(p->lines[p->next]);
    const char *prompt =
        g_str_has_prefix(p->lines[p->next] + indent, PROMPT) ? PROMPT : "";
    Command *command = NULL;
    bool unfinished = false;

    for (unsigned i = p->next; i < end; i++) {
        const char *line = p->lines[i] + MIN(indent, indent_of(p->lines[i]));

        if (unfinished) {
            g_string_append_printf(command->text, "\n%s", line);
        } else if (!*line) {
            continue;
        } else if (!command || g_str_has_prefix(line, prompt)) {
            command = add_command(p->block, i, line + strlen(prompt));
        } else {
            g_ptr_array_add(command->output, g_strdup(line));
            continue;
        }
        unfinished = is_unfinished(command->text);
    }
    if (command) {
        command->status = p->status;
    }
}

static void parse_block(Parser *p, unsigned end, GPtrArray *blocks)
{
    while (p->next < end && !*p->lines[p->next]) {
        p->next++;
    }
    if (p->is_text || p->next == end) {
        block_free(p->block);
    } else {
        parse_commands(p, end);
        g_ptr_array_add(blocks, p->block);
    }
    p->next = end;
    await_block(p);
}

static bool is_fence(const char *line)
{
    return g_str_has_prefix(line + indent_of(line), FENCE);
}

static void parse_fenced(Parser *p, GPtrArray *blocks)
{
    unsigned end = p->next + 1;

    p->is_text |= !g_regex_match_simple(FENCE "(sh|bash|shell|console)?$",
                                        p->lines[p->next++], 0, 0);
    while (p->lines[end] && !is_fence(p->lines[end])) {
        end++;
    }
    parse_block(p, end, blocks);
    p->next += p->lines[end] != NULL;
}

static void parse_indented(Parser *p, GPtrArray *blocks)
{
    unsigned end = p->next;

    while (p->lines[end] &&
           (!*p->lines[end] || g_str_has_prefix(p->lines[end], INDENT))) {
        end++;
    }
    parse_block(p, end, blocks);
}

static bool parse_lines(Parser *p, GPtrArray *blocks, GError **error)
{
    bool in_paragraph = false;

    while (p->lines[p->next]) {
        const char *line = p->lines[p->next];
        bool prose = false;

        if (g_regex_match_simple("^ *<!-- *test", line, 0, 0)) {
            if (!parse_comment(p, error)) {
                return false;
            }
        } else if (is_fence(line)) {
            parse_fenced(p, blocks);
        } else if (!in_paragraph && g_str_has_prefix(line, INDENT)) {
            parse_indented(p, blocks);
        } else if (*line && p->commented) {
            break;
        } else {
            prose = *line && *line != '#';
            p->next++;
        }
        in_paragraph = prose;
    }
    return !p->commented ||
           complain(p, "a block must follow a comment for the tests", error);
}

GPtrArray *page_parse(const char *markdown, GError **error)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(block_free);
    g_auto(GStrv) lines = g_strsplit(markdown, "\n", 0);
    Parser parser = { .lines = lines };
    bool parsed;

    for (char **line = lines; *line; line++) {
        g_strchomp(*line);
    }
    await_block(&parser);
    parsed = parse_lines(&parser, blocks, error);
    block_free(parser.block);
    return parsed ? g_steal_pointer(&blocks) : NULL;
}
