/*
 * Running one of the host's build tools
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tools/vpmu/tool.h"

static void prepare_child(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

bool tool_run(const char *directory, GStrv command, GStrv settings,
              GError **error)
{
    g_auto(GStrv) env = g_strdupv(settings);
    int status;

    for (char **name = STRV("PATH", "TMPDIR"); *name; name++) {
        if (g_getenv(*name)) {
            env = g_environ_setenv(env, *name, g_getenv(*name), true);
        }
    }
    env = g_environ_setenv(env, "LANG", "C.UTF-8", true);
    return g_spawn_sync(directory, command, env, G_SPAWN_SEARCH_PATH,
                        prepare_child, NULL, NULL, NULL, &status, error) &&
           (status == 0 || fail(error, "%s failed", command[0]));
}
