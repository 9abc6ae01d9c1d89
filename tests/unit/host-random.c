/*
 * Random requests to the shared file system
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/host-client.h"

#define SEEDS 12
#define STEPS 1500

/* A few blocks of what is kept aside, and not a multiple of one. */
#define MAX_OFFSET 200000
#define MAX_LENGTH 140000

TestSuite(random, .init = enter_scratch, .fini = leave_scratch);

enum {
    COMMITTED,
    UNCOMMITTED, /* the same, with commit off */
    DISCARDED,
    CLIENTS,
};

/* Each step is taken by every client, and by the host in ref/w. */
typedef struct Game {
    GRand *rand;
    Client *clients[CLIENTS];
    char step[100];
    /* One open file, which may lose its names. */
    int fd;
    uint64_t open[CLIENTS];
    unsigned successes;
} Game;

static int pick(Game *g, int limit)
{
    return g_rand_int_range(g->rand, 0, limit);
}

static char *pick_path(Game *g)
{
    GString *path = g_string_new("w");

    for (int depth = 1 + pick(g, 5) / 2; depth > 0; depth--) {
        g_string_append_printf(path, "/%c", 'a' + pick(g, 4));
    }
    return g_string_free(path, false);
}

static int host_result(ssize_t result)
{
    /* Every symbolic link here leads to a file, where it is not followed. */
    return result < 0 ? -errno : result;
}

#define PLAY(g, host_call, client_call)                                      \
    do {                                                                     \
        int expected = host_result(host_call);                               \
                                                                             \
        (g)->successes += expected >= 0;                                     \
        for (int i = 0; i < CLIENTS; i++) {                                  \
            Client *c = (g)->clients[i];                                     \
            int got = (client_call);                                         \
                                                                             \
            cr_assert_eq(got, expected, "%s: %s in client %d is %d, not %d", \
                         (g)->step, #host_call, i, got, expected);           \
        }                                                                    \
    } while (0)

static void change_names(Game *g, const char *a, const char *b)
{
    static const unsigned flags[] = { 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE };
    unsigned flag = flags[pick(g, G_N_ELEMENTS(flags))];
    /* The reference keeps the owner's rights, which the guest's root has. */
    mode_t mode = pick(g, ACCESSPERMS + 1) & ~022, own = mode | S_IRWXU;

    switch (pick(g, 12)) {
    case 0 ... 1:
        PLAY(g, mknod(a, S_IFREG | own, 0), client_mknod(c, a, S_IFREG | mode));
        break;
    case 2 ... 3:
        PLAY(g, mkdir(a, own), client_mknod(c, a, S_IFDIR | mode));
        break;
    case 4:
        if (pick(g, 2)) {
            PLAY(g, mkfifo(a, own), client_mknod(c, a, S_IFIFO | mode));
        } else {
            PLAY(g, symlink("/dev/null", a), client_symlink(c, "/dev/null", a));
        }
        break;
    case 5:
        PLAY(g, link(a, b), client_link(c, a, b));
        break;
    case 6 ... 7:
        PLAY(g, unlink(a), client_remove(c, a, false));
        break;
    case 8:
        PLAY(g, rmdir(a), client_remove(c, a, true));
        break;
    default:
        PLAY(g, renameat2(AT_FDCWD, a, AT_FDCWD, b, flag),
             client_rename(c, a, b, flag));
    }
}

static void open_or_chmod(Game *g, const char *path)
{
    mode_t mode = pick(g, ACCESSPERMS + 1);
    struct stat st;

    if (lstat(path, &st) < 0 || S_ISLNK(st.st_mode)) {
        return;
    }
    if (!S_ISREG(st.st_mode) || pick(g, 4) == 0) {
        PLAY(g, chmod(path, mode | S_IRWXU),
             client_setattr(c, client_node(c, path), .valid = FATTR_MODE,
                            .mode = mode));
        return;
    }
    close(g->fd);
    g->fd = open(path, O_RDWR);
    for (int i = 0; i < CLIENTS; i++) {
        client_forget(g->clients[i], g->open[i]);
        g->open[i] = client_node(g->clients[i], path);
    }
}

static void use_open_file(Game *g)
{
    static char data[MAX_LENGTH];
    int offset = pick(g, MAX_OFFSET);
    int size = pick(g, pick(g, 4) ? 100 : MAX_LENGTH);

    switch (pick(g, 4)) {
    case 0:
        PLAY(
            g, ftruncate(g->fd, offset),
            client_setattr(c, g->open[i], .valid = FATTR_SIZE, .size = offset));
        break;
    case 1:
        PLAY(g, size = pread(g->fd, data, MAX_LENGTH, offset),
             client_pread(c, g->open[i], MAX_LENGTH, offset));
        for (int i = 0; i < CLIENTS; i++) {
            cr_assert(!memcmp(g->clients[i]->call.reply.body, data, size),
                      "%s: client %d read other data", g->step, i);
        }
        break;
    default:
        for (int i = 0, value = pick(g, 256); i < size; i++) {
            data[i] = value + i + i / 251;
        }
        PLAY(g, pwrite(g->fd, data, size, offset),
             client_pwrite(c, g->open[i], data, size, offset, 0));
    }
}

static void take_step(Game *g, int seed, int step)
{
    g_autofree char *a = pick_path(g), *b = pick_path(g);
    int kind = pick(g, 10);

    snprintf(g->step, sizeof(g->step), "seed %d, step %d (%s, %s)", seed, step,
             a, b);
    if (kind < 6) {
        change_names(g, a, b);
    } else if (kind < 8) {
        open_or_chmod(g, a);
    } else {
        use_open_file(g);
    }
}

static void assert_same_story(Client *a, Client *b)
{
    g_auto(GStrv) a_inputs = fs_inputs(a->fs), b_inputs = fs_inputs(b->fs);

    cr_assert_str_eq(g_checksum_get_string(a->replies),
                     g_checksum_get_string(b->replies));
    cr_assert(g_strv_equal((const char **)a_inputs, (const char **)b_inputs));
}

static void play(int seed)
{
    g_autofree char *before = NULL, *after = NULL;
    Game g = { .rand = g_rand_new_with_seed(seed) };

    run("rm -rf ref on off; mkdir -p ref/w/a/a ref/w/a/b ref/w/b; cd ref/w\n"
        "seq 30000 >c; seq 50000 >a/c; seq 9 >a/a/d; ln -s /dev/null b/a\n"
        "cd ../..; cp -a ref on; cp -a ref off; cp -a ref aside");
    /* Outside a writable directory, each name is a file of its own. */
    run("ln on/w/a/c on/w/b/c; ln off/w/a/c off/w/b/c; ln ref/w/a/c ref/w/b/c");
    before = describe_host("off/w");
    g.clients[COMMITTED] = client_new(.root = "on", .writable = PATHS("/w"),
                                      .digest = true, .commit = true);
    g.clients[UNCOMMITTED] =
        client_new(.root = "off", .writable = PATHS("/w"), .digest = true);
    g.clients[DISCARDED] = client_new(.root = "aside", .commit = true);
    assert_ok(client_link(g.clients[DISCARDED], "w/a/c", "w/b/c"));

    cr_assert(chdir("ref") == 0);
    g.fd = open("w/c", O_RDWR);
    for (int i = 0; i < CLIENTS; i++) {
        g.open[i] = client_node(g.clients[i], "w/c");
    }
    for (int step = 0; step < STEPS; step++) {
        take_step(&g, seed, step);
    }
    close(g.fd);
    cr_assert(chdir("..") == 0);
    cr_assert_gt(g.successes, STEPS / 5);

    after = describe_host("ref/w");
    for (int i = 0; i < CLIENTS; i++) {
        assert_text(client_describe(g.clients[i], "w"), after);
    }
    assert_same_story(g.clients[COMMITTED], g.clients[UNCOMMITTED]);
    assert_text(describe_host("on/w"), after);
    assert_text(describe_host("off/w"), before);
    run("ln aside/w/a/c aside/w/b/c");
    assert_text(describe_host("aside/w"), before);

    for (int i = 0; i < CLIENTS; i++) {
        client_free(g.clients[i]);
    }
    g_rand_free(g.rand);
    run("chmod -R u+rwx on; rm -r aside");
}

Test(random, behaves_like_a_real_directory)
{
    drop_root();
    for (int seed = 0; seed < SEEDS; seed++) {
        play(seed);
    }
}

static void send_nonsense(Client *c, GRand *rand)
{
    static const char *const names[] = {
        "",    ".",      "..", "../out", "/",    "out/secret", "w",
        "out", "secret", "up", "link",   "hard", "a",          "b",
    };
    static const uint32_t words[] = {
        0,       0,       0,       0,         1,
        2,       3,       8,       4096,      S_IFREG | 04755,
        S_IFDIR, S_IFLNK, S_IFCHR, INT32_MAX, UINT32_MAX,
    };
    static const size_t sizes[] = { 0, 3, 8, 16, 32, 40, 48, 88 };
    uint32_t in[88 / sizeof(uint32_t)];

#define PICK(array) array[g_rand_int_range(rand, 0, G_N_ELEMENTS(array))]
    uint32_t opcode = g_rand_int_range(rand, 0, FUSE_SYNCFS + 2);
    uint64_t node = g_rand_int_range(rand, 0, 24);
    size_t size = PICK(sizes);
    const char *name = g_rand_int_range(rand, 0, 8) ? PICK(names) : NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(in); i++) {
        in[i] = g_rand_int_range(rand, 0, 8) ? PICK(words) :
                                               g_rand_int(rand) % 2048;
    }
    client_call(c, opcode, node, in, size, name, PICK(names));
#undef PICK
}

Test(random, nonsense_changes_nothing_outside)
{
    const char *status = "stat -c '%n %a %s %y' out out/?*; ls";
    g_autofree char *before = NULL;

    run("mkdir out; echo 1 >out/secret; mkdir w");
    before = shell(status);
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(Client) c = NULL;
        g_auto(GStrv) discarded = NULL;

        run("chmod -R u+rwx w; rm -r w; mkdir w; ln -s ../out w/up\n"
            "ln -s ../out/secret w/link; ln out/secret w/hard");
        c = client_new(.writable = PATHS("/w"), .commit = true, .digest = true,
                       .live = seed % 2);
        g_free(client_describe(c, "."));
        for (int step = 0; step < 100 * STEPS; step++) {
            send_nonsense(c, rand);
        }
        discarded = fs_discarded(c->fs);
        cr_assert(discarded[0], "the requests achieve nothing");
        assert_text(shell(status), before);
        assert_text(shell("cat out/secret"), "1\n");
    }
}
