/*
 * Errors, messages and paths that every subcommand needs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/vpmu/util.h"

#define FORMAT(result, format)                     \
    do {                                           \
        va_list args;                              \
                                                   \
        va_start(args, format);                    \
        (result) = g_strdup_vprintf(format, args); \
        va_end(args);                              \
    } while (0)

bool fail(GError **error, const char *format, ...)
{
    g_autofree char *message = NULL;

    FORMAT(message, format);
    g_set_error_literal(error, g_quark_from_static_string("vpmu"), 0, message);
    return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
    const char *cause = g_strerror(errno);
    g_autofree char *message = NULL;

    FORMAT(message, format);
    return fail(error, "%s: %s", message, cause);
}

void notice(const char *format, ...)
{
    g_autofree char *message = NULL;
    g_autofree char *line = NULL;

    FORMAT(message, format);
    line = printable(message, strlen(message), "");
    fprintf(stderr, "vpmu: %s\n", line);
}

char *printable(const char *text, size_t size, const char *keep)
{
    GString *result = g_string_sized_new(size);

    for (const char *p = text, *end = text + size; p < end;) {
        gunichar c = g_utf8_get_char_validated(p, end - p);

        if (g_unichar_validate(c) &&
            (!g_unichar_iscntrl(c) || strchr(keep, *p))) {
            g_string_append_unichar(result, c);
            p = g_utf8_next_char(p);
        } else {
            g_string_append_printf(result, "\\x%02x", (unsigned char)*p++);
        }
    }
    return g_string_free(result, false);
}

char *installed_path(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(self ? self : ".");

    return g_build_filename(directory, name, NULL);
}

char *cache_path(const char *name)
{
    g_autofree char *path =
        g_build_filename(g_get_user_cache_dir(), "vpmu", name, NULL);

    return g_canonicalize_filename(path, NULL);
}

char *absolute_path(const char *path)
{
    g_autofree char *directory = g_get_current_dir();

    /* Not g_canonicalize_filename(): ".." may follow a link. */
    return g_path_is_absolute(path) ? g_strdup(path) :
                                      g_build_filename(directory, path, NULL);
}

char *fd_path(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

bool path_is_within(const char *path, const char *directory)
{
    size_t length = g_str_equal(directory, "/") ? 0 : strlen(directory);

    return !strncmp(path, directory, length) &&
           (path[length] == '\0' || path[length] == '/');
}

GBytes *map_file(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);

    return file ? g_mapped_file_get_bytes(file) : NULL;
}

bool replace_file(const char *path, const char *text, GError **error)
{
    sigset_t all, previous;
    bool written;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    written = g_file_set_contents(path, text, -1, error);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return written;
}

void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}
