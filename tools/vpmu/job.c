/*
 * The job that PID 1 is sent: a command and its surroundings
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/init/job.h"
#include "tools/vpmu/job.h"

GStrv job_environment(const char *directory, bool terminal, GStrv settings,
                      GError **error)
{
    static const char *const fixed[] = {
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        ("HOME=" GUEST_HOME),
        "USER=root",
        "LOGNAME=root",
        NULL,
    };
    g_auto(GStrv) env = g_strdupv((GStrv)fixed);
    g_autofree char *path = NULL;

    env = g_environ_setenv(env, "PWD", directory, true);
    if (terminal && g_getenv("TERM")) {
        env = g_environ_setenv(env, "TERM", g_getenv("TERM"), true);
    }
    for (char **setting = settings; setting && *setting; setting++) {
        const char *equals = strchr(*setting, '=');
        g_autofree char *name = NULL;

        if (!equals || equals == *setting) {
            fail(error, "--env must be NAME=VALUE, not '%s'", *setting);
            return NULL;
        }
        name = g_strndup(*setting, equals - *setting);
        env = g_environ_setenv(env, name, equals + 1, true);
    }
    path = g_strconcat(GUEST_TOOLS ":", g_environ_getenv(env, "PATH"), NULL);
    return g_environ_setenv(g_steal_pointer(&env), "PATH", path, true);
}

static void add_record(GString *job, JobTag tag, const char *text)
{
    g_string_append_c(job, (char)tag);
    g_string_append_len(job, text, (gssize)strlen(text) + 1);
}

GBytes *job_encode(GStrv command, GStrv environment, const char *directory,
                   bool terminal, bool lockstep)
{
    GString *job = g_string_new(NULL);

    for (char **argument = command; *argument; argument++) {
        add_record(job, JOB_ARGUMENT, *argument);
    }
    for (char **variable = environment; *variable; variable++) {
        add_record(job, JOB_ENVIRONMENT, *variable);
    }
    add_record(job, JOB_DIRECTORY, directory);
    if (terminal) {
        add_record(job, JOB_TERMINAL, "");
    } else if (lockstep) {
        add_record(job, JOB_CLOSED, "");
    }
    return g_string_free_to_bytes(job);
}
