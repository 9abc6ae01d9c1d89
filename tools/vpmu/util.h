/*
 * Errors, messages and paths that every subcommand needs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_UTIL_H
#define TOOLS_VPMU_UTIL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define KiB (UINT64_C(1) << 10)
#define MiB (UINT64_C(1) << 20)
#define GiB (UINT64_C(1) << 30)

/* A GStrv of these strings, which lasts until the end of the block. */
typedef char *Strings[];
#define UTF8_BOM "\xef\xbb\xbf"

#define STRV(...) ((Strings){ __VA_ARGS__, NULL })

/* The exit statuses that are not the command's own, as in timeout(1). */
enum {
    STATUS_TIMEOUT = 124,
    STATUS_ERROR = 125,
    STATUS_GUEST_DIED = 255,
};

/* Set @error and return false.  The second appends what errno says. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One line on stderr, after "vpmu: ".  Control characters are escaped. */
void notice(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* @text with nothing left in it that could drive a terminal, except @keep. */
char *printable(const char *text, size_t size, const char *keep);

/* The path of @name in the directory that holds our executable. */
char *installed_path(const char *name);
char *cache_path(const char *name);
/* For the emulator, which does not share our working directory. */
char *absolute_path(const char *path);
/* A path that opens the same file as @fd. */
char *fd_path(int fd);

/* Whether @path is @directory or lies below it, going by the text alone. */
bool path_is_within(const char *path, const char *directory);

GBytes *map_file(const char *path, GError **error);
/* Whole or not at all: a signal waits, and so leaves no temporary file. */
bool replace_file(const char *path, const char *text, GError **error);

void close_fd(int *fd);
#define auto_fd __attribute__((cleanup(close_fd))) int

#endif
