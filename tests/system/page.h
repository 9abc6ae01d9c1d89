/*
 * The commands that a page of the manual shows
 *
 * docs/building.md says which blocks are commands, and what the comments before
 * them mean.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_PAGE_H
#define TESTS_SYSTEM_PAGE_H

#include <glib.h>
#include <stdbool.h>

typedef struct Command {
    unsigned line;
    GString *text;
    GPtrArray *output; /* the lines that the page shows for it */
    int status;
} Command;

typedef struct Block {
    GPtrArray *commands; /* the hidden ones first */
    char *skip;          /* why it cannot be run, or NULL */
    char *guest;         /* the options of the guest that it is typed in */
    bool is_long, varies, endless;
} Block;

/* Returns its blocks of commands.  A mistake in a comment is an error. */
GPtrArray *page_parse(const char *markdown, GError **error);

#endif
