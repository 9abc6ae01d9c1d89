/*
 * Handing a guest over to gdb
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/vpmu/debugger.h"

#define NS_PER_S    INT64_C(1000000000)
#define MAX_SECONDS 1e6

bool parse_guest_time(const char *option, const char *text, int64_t *ns,
                      GError **error)
{
    double seconds;
    char *end;

    if (!text) {
        return true;
    }
    seconds = g_ascii_strtod(text, &end);
    end += strspn(end, " ");
    if (!(seconds * NS_PER_S >= 0.5 && seconds <= MAX_SECONDS) ||
        (*end && !g_str_equal(end, "s"))) {
        return fail(error,
                    "%s must be seconds, above 0 and up to %.0f, not '%s'",
                    option, MAX_SECONDS, text);
    }
    *ns = ((int64_t)(2 * seconds * NS_PER_S) + 1) / 2;
    return true;
}

char *format_guest_time(int64_t ns)
{
    return g_strdup_printf("%" PRId64 ".%09" PRId64, ns / NS_PER_S,
                           ns % NS_PER_S);
}

/*
 * The socket loses its name at once.  It can still be reached through our
 * descriptor for it, by our user alone, and no ending leaves it behind.
 */
static int listen_for_gdb(Emulator *emulator, GError **error)
{
    char directory[] = "/tmp/vpmu-gdb-XXXXXX";
    g_autofree char *path = NULL;
    g_autofree char *request = NULL;
    int fd = -1;

    if (!mkdtemp(directory)) {
        fail_errno(error, "cannot create a socket for gdb");
        return -1;
    }
    path = g_build_filename(directory, "socket", NULL);
    request = g_strdup_printf(
        "{\"command-line\":\"gdbserver unix:%s,server=on,wait=off\"}", path);
    if (emulator_call(emulator, "human-monitor-command", request, NULL,
                      error)) {
        fd = open(path, O_PATH | O_CLOEXEC);
        if (fd < 0) {
            fail_errno(error, "the emulator made no socket for gdb");
        }
    }
    unlink(path);
    rmdir(directory);
    return fd;
}

/* Our own kernels are stripped, and the original lies beside them. */
static char *find_symbols(const char *kernel)
{
    g_autofree char *resolved = realpath(kernel, NULL);
    g_autofree char *directory = g_path_get_dirname(resolved ?: kernel);
    g_autofree char *beside = g_build_filename(directory, "vmlinux", NULL);

    return g_strdup(g_str_has_suffix(resolved ?: kernel, "/kernel") &&
                            g_file_test(beside, G_FILE_TEST_EXISTS) ?
                        beside :
                        kernel);
}

int debugger_invite(Emulator *emulator, const Machine *machine, GError **error)
{
    g_autofree char *time = format_guest_time(emulator->held_at);
    g_autofree char *symbols = find_symbols(machine->kernel);
    g_autofree char *target = NULL;
    g_autofree char *command = NULL;
    int fd = emulator_call(emulator, "stop", NULL, NULL, error) ?
                 listen_for_gdb(emulator, error) :
                 -1;

    if (fd >= 0) {
        target = g_strdup_printf("target remote /proc/%d/fd/%d", getpid(), fd);
        command = shell_join(STRV("gdb", "-ex", target, symbols));
        notice("the guest waits at %s s for: %s", time, command);
    }
    return fd;
}
