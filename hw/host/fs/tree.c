/*
 * Nodes and names, and how they are loaded from the host
 *
 * A node that was found on the host lives as long as the tree, so it keeps its
 * number and its attributes whatever the guest forgets.  Loading one has no
 * effect that a guest could see: numbers are handed out when it is told.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "hw/host/fs/host.h"

/* 2000-01-01.  A directory's own changes with every temporary file. */
#define DIRECTORY_MTIME 946684800
#define DIRECTORY_SIZE  4096

/* With their share of the containers.  A guest can see these, by ENOSPC. */
#define NODE_COST  512
#define ENTRY_COST 192

static size_t node_cost(const FsNode *node)
{
    return NODE_COST + (node->target ? strlen(node->target) : 0);
}

static size_t entry_cost(const FsEntry *entry)
{
    return ENTRY_COST + strlen(entry->name);
}

bool fs_has_memory(const Fs *fs)
{
    /* An exchange makes two names, and may leave both old ones as masks. */
    return fs->memory_left >=
           NODE_COST + PATH_MAX + 2 * (ENTRY_COST + NAME_MAX);
}

static void node_set_mode(FsNode *node, uint32_t mode)
{
    node->mode = mode;
    if (S_ISDIR(mode)) {
        node->entries =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        node->last_cookie = FS_COOKIE_DOT_DOT;
        node->size = DIRECTORY_SIZE;
        node->mtime = (struct timespec){ DIRECTORY_MTIME, 0 };
    } else if (node->target) {
        node->size = strlen(node->target);
    }
    node->atime = node->ctime = node->mtime;
}

static FsNode *node_new(void)
{
    FsNode *node = g_new(FsNode, 1);

    /* One link to a directory tells find(1) not to count on the number. */
    *node = (FsNode){ .nlink = 1, .path_fd = -1, .data_fd = -1 };
    return node;
}

static void node_free(Fs *fs, FsNode *node)
{
    fs_host_close(fs, node);
    g_clear_pointer(&node->order, g_sequence_free);
    g_clear_pointer(&node->entries, g_hash_table_unref);
    g_clear_pointer(&node->blocks, g_hash_table_unref);
    g_free(node->origin_name);
    g_free(node->refused_name);
    g_free(node->target);
    g_free(node);
}

FsNode *fs_node_make(Fs *fs, uint32_t mode, const char *target)
{
    FsNode *node = node_new();

    node->made = true;
    node->nlink = 0;
    node->target = g_strdup(target);
    node_set_mode(node, mode);
    fs->memory_left -= node_cost(node);
    fs_node_id(fs, node);
    return node;
}

static void end_orphan(Fs *fs, FsNode *node)
{
    if (node->orphan) {
        node->orphan = false;
        fs->orphans--;
        fs_host_close(fs, node);
    }
}

void fs_node_release(Fs *fs, FsNode *node)
{
    if (node->lookups) {
        return;
    }
    end_orphan(fs, node);
    if (node->nlink) {
        return;
    }
    fs_drop_blocks(fs, node, 0);
    fs_host_close(fs, node);
    g_hash_table_remove(fs->by_id, &node->id);
    if (node->made) {
        fs->memory_left += node_cost(node);
        node_free(fs, node);
    }
}

void fs_node_unlink(Fs *fs, FsNode *node)
{
    /* The host may have given it more names since we counted them. */
    node->nlink = MAX(node->nlink - 1, node->names.length);
    if (!node->nlink && node->linked && S_ISREG(node->mode)) {
        /* The host is free to use its number again. */
        g_hash_table_remove(fs->by_host_id, &node->host_id);
    }
    if (!node->nlink && node->commit && !node->orphan) {
        node->commit = node->on_host = false;
    }
    fs_node_release(fs, node);
}

uint64_t fs_node_id(Fs *fs, FsNode *node)
{
    if (!node->id) {
        node->id = ++fs->last_id;
        g_hash_table_insert(fs->by_id, &node->id, node);
    }
    return node->id;
}

FsNode *fs_parent(const FsNode *dir)
{
    return dir->names.head ? ((FsEntry *)dir->names.head->data)->dir : NULL;
}

static FsNode *node_found(Fs *fs)
{
    FsNode *node = node_new();

    g_ptr_array_add(fs->found, node);
    return node;
}

/* The host's user is the guest's root, or git would distrust every tree. */
static void copy_attributes(Fs *fs, FsNode *node, const struct statx *st)
{
    node->uid = st->stx_uid == fs->host_uid ? 0 : st->stx_uid;
    node->gid = st->stx_gid == fs->host_gid ? 0 : st->stx_gid;
    fs_host_note(node, st);
    node->mtime = fs->live ? fs_clock_from_host(&fs->clock, node->host_mtime) :
                             node->host_mtime;
    if (S_ISREG(st->stx_mode)) {
        node->size = node->host_size = st->stx_size;
    }
    node_set_mode(node, st->stx_mode);
    node->on_host = true;
    node->host_id = fs_host_id(st);
    node->foreign = fs->host_uid != 0 && st->stx_uid != fs->host_uid;
}

static void make_writable(Fs *fs, FsNode *node)
{
    node->writable = true;
    node->commit = fs->commit;
}

static void attach(Fs *fs, FsEntry *entry, FsNode *node)
{
    entry->node = node;
    entry->link.data = entry;
    g_queue_push_tail_link(&node->names, &entry->link);
    end_orphan(fs, node);
}

/* An empty directory, which has nothing to do with the host's of that name. */
static void attach_empty(Fs *fs, FsEntry *entry)
{
    FsNode *node = node_found(fs);

    node_set_mode(node, S_IFDIR | 0755);
    attach(fs, entry, node);
}

static void attach_found(Fs *fs, FsEntry *entry, const struct statx *st,
                         const char *target)
{
    FsNode *dir = entry->dir, *node = NULL;
    FsHostId id = fs_host_id(st);

    if (dir->writable && S_ISREG(st->stx_mode)) {
        node = g_hash_table_lookup(fs->by_host_id, &id);
    }
    if (node) {
        attach(fs, entry, node);
        return;
    }

    node = node_found(fs);
    node->target = g_strdup(target);
    copy_attributes(fs, node, st);
    node->origin_dir = dir;
    node->origin_name = g_strdup(entry->name);
    if (S_ISDIR(node->mode) && id.device != dir->host_id.device &&
        fs_host_is_kernel(fs, node)) {
        attach_empty(fs, entry);
        return;
    }
    if (dir->writable) {
        make_writable(fs, node);
        node->linked = !S_ISDIR(node->mode) && st->stx_nlink > 1;
    }
    if (node->linked && S_ISREG(node->mode)) {
        node->nlink = st->stx_nlink;
        g_hash_table_insert(fs->by_host_id, &node->host_id, node);
    }
    attach(fs, entry, node);
}

static void place_last(FsEntry *entry)
{
    entry->cookie = ++entry->dir->last_cookie;
    entry->place = g_sequence_append(entry->dir->order, entry);
}

/* @name is new to @dir, or else was removed from it. */
static FsEntry *entry_add(FsNode *dir, const char *name)
{
    FsEntry *entry = g_hash_table_lookup(dir->entries, name);
    size_t size = strlen(name) + 1;

    if (!entry) {
        entry = g_malloc0(sizeof(*entry) + size);
        entry->dir = dir;
        memcpy(entry->name, name, size);
        g_hash_table_insert(dir->entries, entry->name, entry);
    }
    entry->removed = false;
    dir->entry_count++;
    if (dir->order) {
        place_last(entry);
    }
    return entry;
}

static FsEntry *entry_found(FsNode *dir, const char *name)
{
    FsEntry *entry = entry_add(dir, name);

    entry->masks = !dir->commit;
    return entry;
}

void fs_entry_make(Fs *fs, FsNode *dir, const char *name, FsNode *node)
{
    FsEntry *entry = entry_add(dir, name);

    entry->made = true;
    fs->memory_left -= entry_cost(entry);
    attach(fs, entry, node);
}

void fs_entry_unload(FsEntry *entry)
{
    if (entry->node) {
        g_queue_unlink(&entry->node->names, &entry->link);
        entry->node = NULL;
    }
}

void fs_entry_remove(Fs *fs, FsEntry *entry)
{
    fs_entry_unload(entry);
    if (entry->made) {
        fs->memory_left += entry_cost(entry);
        entry->made = false;
    }
    g_clear_pointer(&entry->place, g_sequence_remove);
    entry->dir->entry_count--;
    entry->removed = true;
    if (!entry->masks) {
        g_hash_table_remove(entry->dir->entries, entry->name);
    }
}

/* Ask the host about @name, whose @entry may not exist yet. */
static int load(Fs *fs, FsNode *dir, const char *name, FsEntry **entry)
{
    g_autofree char *target = NULL;
    struct statx st;
    int error = fs_host_stat(fs, dir, name, &st, &target);

    if (error) {
        return error;
    }
    if (!*entry) {
        *entry = entry_found(dir, name);
    }
    attach_found(fs, *entry, &st, target);
    return 0;
}

int fs_entry_load(Fs *fs, FsEntry *entry)
{
    return entry->node ? 0 : load(fs, entry->dir, entry->name, &entry);
}

static bool is_name(const char *name)
{
    return *name && !strchr(name, '/') && !g_str_equal(name, ".") &&
           !g_str_equal(name, "..");
}

int fs_lookup(Fs *fs, FsNode *dir, const char *name, FsEntry **entry)
{
    int error;

    if (!S_ISDIR(dir->mode)) {
        return -ENOTDIR;
    }
    if (!is_name(name)) {
        return -EINVAL;
    }
    if (strlen(name) > NAME_MAX) {
        return -ENAMETOOLONG;
    }
    *entry = g_hash_table_lookup(dir->entries, name);
    if (!*entry) {
        return dir->on_host && dir->nlink ? load(fs, dir, name, entry) :
                                            -ENOENT;
    }
    if ((*entry)->removed) {
        return -ENOENT;
    }
    error = fs_entry_load(fs, *entry);
    if (error == -ENOENT) {
        /* The host has removed it, and may bring it back. */
        (*entry)->masks = false;
        fs_entry_remove(fs, *entry);
    }
    return error;
}

int fs_list(Fs *fs, FsNode *dir)
{
    g_autoptr(GPtrArray) names = NULL;
    int error;

    if (dir->listed || !dir->on_host) {
        return 0;
    }
    names = g_ptr_array_new_with_free_func(g_free);
    error = fs_host_list(fs, dir, names);
    if (error) {
        return error;
    }
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];

        if (is_name(name) && !g_hash_table_contains(dir->entries, name)) {
            entry_found(dir, name);
        }
    }
    dir->listed = true;
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const FsEntry *)a)->name, ((const FsEntry *)b)->name);
}

static int compare_cookies(const void *a, const void *b, void *unused)
{
    uint64_t x = ((const FsEntry *)a)->cookie, y = ((const FsEntry *)b)->cookie;

    return (x > y) - (x < y);
}

/* Later names go last: a reader's offset must survive every change. */
static void sort_entries(FsNode *dir)
{
    g_autoptr(GList) entries =
        g_list_sort(g_hash_table_get_values(dir->entries), compare_names);

    dir->order = g_sequence_new(NULL);
    for (GList *link = entries; link; link = link->next) {
        FsEntry *entry = link->data;

        if (!entry->removed) {
            place_last(entry);
        }
    }
    fs_input_list(dir);
}

int fs_seek(Fs *fs, FsNode *dir, uint64_t cookie, GSequenceIter **place)
{
    FsEntry key = { .cookie = cookie };
    int error = S_ISDIR(dir->mode) ? fs_list(fs, dir) : -ENOTDIR;

    if (error) {
        return error;
    }
    if (!dir->order) {
        sort_entries(dir);
    }
    *place = g_sequence_search(dir->order, &key, compare_cookies, NULL);
    return 0;
}

void fs_find_all_names(Fs *fs)
{
    GQueue dirs = G_QUEUE_INIT;

    if (fs->names_known) {
        return;
    }
    fs->names_known = true;
    for (unsigned i = 0; i < fs->writable->len; i++) {
        g_queue_push_tail(&dirs, fs->writable->pdata[i]);
    }
    while (dirs.length) {
        FsNode *dir = g_queue_pop_tail(&dirs);
        GHashTableIter iter;
        void *value;

        /* A name that we fail to find counts as outside, which is safe. */
        fs_list(fs, dir);
        g_hash_table_iter_init(&iter, dir->entries);
        while (g_hash_table_iter_next(&iter, NULL, &value)) {
            FsEntry *entry = value;

            if (!entry->removed && !fs_entry_load(fs, entry) &&
                S_ISDIR(entry->node->mode) && entry->node->writable) {
                g_queue_push_tail(&dirs, entry->node);
            }
        }
        fs_host_trim(fs);
    }
}

static unsigned hash_host_id(const void *id)
{
    return g_int64_hash(&((const FsHostId *)id)->inode);
}

static gboolean equal_host_ids(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(FsHostId));
}

static int add_writable(Fs *fs, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    FsNode *node = fs->root;

    for (char **name = names; *name; name++) {
        FsEntry *entry;
        int error;

        if (!**name) {
            continue;
        }
        error = fs_lookup(fs, node, *name, &entry);
        if (error) {
            return error;
        }
        node = entry->node;
    }
    if (!S_ISDIR(node->mode)) {
        return -ENOTDIR;
    }
    if (!node->on_host) {
        return -EPERM;
    }
    if (!node->writable) {
        make_writable(fs, node);
        g_ptr_array_add(fs->writable, node);
    }
    return 0;
}

int fs_compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool fail(GError **error, int code, const char *what, const char *path)
{
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(-code),
                "cannot %s '%s': %s", what, path, g_strerror(-code));
    return false;
}

static bool plant(Fs *fs, const FsConfig *config, GError **error)
{
    static const char *const hidden[] = { "dev", "proc", "run", "sys" };
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    struct statx st;
    int code = fs_host_open_root(fs->root, config->root, &st);

    if (code) {
        return fail(error, code, "share", config->root);
    }
    copy_attributes(fs, fs->root, &st);
    fs_node_id(fs, fs->root);
    fs_input_see(fs, fs->root, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(hidden); i++) {
        attach_empty(fs, entry_found(fs->root, hidden[i]));
    }

    /* A directory is writable before anything is loaded from it. */
    for (const char *const *path = config->writable; path && *path; path++) {
        g_ptr_array_add(paths, g_canonicalize_filename(*path, "/"));
    }
    g_ptr_array_sort(paths, fs_compare_strings);
    for (unsigned i = 0; i < paths->len; i++) {
        code = add_writable(fs, paths->pdata[i]);
        if (code) {
            return fail(error, code, "let the guest write to", paths->pdata[i]);
        }
    }
    return true;
}

Fs *fs_new(const FsConfig *config, GError **error)
{
    g_autoptr(Fs) fs = g_new(Fs, 1);

    *fs = (Fs){
        .commit = config->commit,
        .digest = config->digest,
        .live = config->live,
        .host_uid = geteuid(),
        .host_gid = getegid(),
        .found = g_ptr_array_new(),
        .writable = g_ptr_array_new(),
        .by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
        .by_host_id = g_hash_table_new(hash_host_id, equal_host_ids),
        .memory_left = config->max_memory,
        .aside_fd = -1,
        .max_aside = config->max_aside,
        .free_slots = g_array_new(false, false, sizeof(uint32_t)),
        .inputs = g_ptr_array_new_with_free_func(fs_input_free),
    };
    fs_clock_init(&fs->clock);
    fs->root = node_found(fs);
    return plant(fs, config, error) ? g_steal_pointer(&fs) : NULL;
}

void fs_free(Fs *fs)
{
    g_autoptr(GList) known = g_hash_table_get_values(fs->by_id);

    for (GList *link = known; link; link = link->next) {
        FsNode *node = link->data;

        if (node->made) {
            node_free(fs, node);
        }
    }
    for (unsigned i = 0; i < fs->found->len; i++) {
        node_free(fs, fs->found->pdata[i]);
    }
    if (fs->aside_fd >= 0) {
        close(fs->aside_fd);
    }
    fs_clock_destroy(&fs->clock);
    g_ptr_array_unref(fs->found);
    g_ptr_array_unref(fs->writable);
    g_ptr_array_unref(fs->inputs);
    g_hash_table_unref(fs->by_id);
    g_hash_table_unref(fs->by_host_id);
    g_array_unref(fs->free_slots);
    g_free(fs);
}
