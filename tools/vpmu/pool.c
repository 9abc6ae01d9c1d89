/*
 * Work side by side, results in order
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/vpmu/pool.h"
#include "tools/vpmu/signals.h"

typedef struct Piece {
    pid_t pid;    /* while it runs */
    int file;     /* likewise: what it writes its answer to */
    int status;   /* 0 if that is JSON, and not a message */
    char *answer; /* once it has ended */
} Piece;

typedef struct Pool {
    const PoolOps *ops;
    void *opaque;
    Piece *pieces;
    unsigned taken, started, running;
} Pool;

static _Noreturn void work(const Pool *pool, int file, pid_t parent)
{
    g_autoptr(GError) error = NULL;
    JsonObject *result;
    const char *answer;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent || !freopen("/dev/null", "r", stdin)) {
        _exit(STATUS_ERROR);
    }
    result = pool->ops->work(pool->started, pool->opaque, &error);
    answer = result ? json_object_to_string(result, false) : error->message;
    _exit(write_fully(file, answer, strlen(answer)) && result ? 0 :
                                                                STATUS_ERROR);
}

static bool start_next(Pool *pool, GError **error)
{
    Piece *piece = &pool->pieces[pool->started];
    auto_fd file = memfd_create("answer", MFD_CLOEXEC);
    pid_t self = getpid();
    pid_t pid;

    fflush(stdout);
    pid = file < 0 ? -1 : fork();
    if (pid < 0) {
        return fail_errno(error, "cannot start a process");
    }
    if (!pid) {
        work(pool, file, self);
    }
    *piece = (Piece){ .pid = pid, .file = g_steal_fd(&file) };
    pool->started++;
    pool->running++;
    return true;
}

static void await_one(Pool *pool)
{
    int status;
    pid_t pid = wait(&status);

    for (unsigned i = pool->taken; pid > 0 && i < pool->started; i++) {
        Piece *piece = &pool->pieces[i];

        if (piece->pid == pid) {
            g_autofree char *path = fd_path(piece->file);

            g_file_get_contents(path, &piece->answer, NULL, NULL);
            close_fd(&piece->file);
            piece->status = status;
            piece->pid = 0;
            pool->running--;
        }
    }
}

static JsonNode *read_answer(const Piece *piece, GError **error)
{
    if (WIFSIGNALED(piece->status)) {
        fail(error, "a run was ended (%s)",
             g_strsignal(WTERMSIG(piece->status)));
    } else if (!piece->answer || !*piece->answer) {
        fail(error, "a run ended with status %d", WEXITSTATUS(piece->status));
    } else if (piece->status) {
        fail(error, "%s", piece->answer);
    } else {
        return json_from_string(piece->answer, error);
    }
    return NULL;
}

static bool serve(Pool *pool, unsigned count, unsigned width, GError **error)
{
    while (pool->taken < count) {
        Piece *next = &pool->pieces[pool->taken];

        if (pool->taken < pool->started && !next->pid) {
            g_autoptr(JsonNode) result = read_answer(next, error);

            g_clear_pointer(&next->answer, g_free);
            if (!result ||
                !pool->ops->take(pool->taken++, json_node_get_object(result),
                                 pool->opaque)) {
                return result != NULL;
            }
        } else if (pool->started == count || pool->running == width) {
            await_one(pool);
        } else if (!start_next(pool, error)) {
            return false;
        }
    }
    return true;
}

bool pool_run(const PoolOps *ops, void *opaque, unsigned count, unsigned width,
              GError **error)
{
    Piece *pieces = g_new0(Piece, count);
    Pool pool = { .ops = ops, .opaque = opaque, .pieces = pieces };
    bool done;

    signal(SIGCHLD, SIG_DFL);
    done = serve(&pool, count, width, error);
    for (unsigned i = pool.taken; i < pool.started; i++) {
        if (pieces[i].pid) {
            kill(pieces[i].pid, SIGKILL);
            waitpid(pieces[i].pid, NULL, 0);
            close_fd(&pieces[i].file);
        }
        g_free(pieces[i].answer);
    }
    g_free(pieces);
    return done;
}
