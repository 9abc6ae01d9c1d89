/*
 * Getting a guest as far as its job: by a boot, or from a snapshot of one
 *
 * The cache only ever saves time.  Whatever goes wrong with it, the run goes on
 * with an ordinary boot, and only -v tells.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/vpmu/boot.h"
#include "tools/vpmu/cache.h"
#include "tools/vpmu/initramfs.h"

#define CACHE_LIMIT (2 * GiB)

struct Boot {
    const Plan *plan;
    char *directory;
    char *key;
    int unsaved; /* the file for a snapshot that is still to be taken, or -1 */
};

static char *make_key(const Plan *plan)
{
    g_autofree char *qemu = qemu_path();
    Machine machine = plan->machine;
    const char *files[] = { qemu, qemu_firmware(&machine), machine.kernel,
                            NULL };
    g_autofree char *host_boot = NULL;
    g_auto(GStrv) words = NULL;

    machine.pace = false; /* it changes only how long the host waits */
    words = qemu_arguments(&machine, NULL);
    /* A parallel guest has measured the host's TSC, which may be another's. */
    if (!machine.lockstep &&
        g_file_get_contents("/proc/sys/kernel/random/boot_id", &host_boot, NULL,
                            NULL)) {
        words = g_environ_setenv(words, "host", host_boot, true);
    }
    /* Nothing binds libvirt to build the very machine that we do. */
    if (machine.uri) {
        words = g_environ_setenv(words, "libvirt", machine.uri, true);
    }
    return cache_key(words, files, plan->initramfs);
}

Boot *boot_new(const Plan *plan)
{
    Boot *boot = g_new(Boot, 1);

    *boot = (Boot){ .plan = plan, .unsaved = -1 };
    /* A debugger may want to see the boot. */
    if (plan->use_cache && !plan->gdb_time) {
        boot->directory = cache_path("boots");
        boot->key = make_key(plan);
    }
    return boot;
}

void boot_free(Boot *boot)
{
    close_fd(&boot->unsaved);
    g_free(boot->directory);
    g_free(boot->key);
    g_free(boot);
}

static void tell(const Boot *boot, const char *what, const GError *why)
{
    if (boot->plan->verbose) {
        notice("%s %s/%s%s%s", what, boot->directory, boot->key,
               why ? ": " : "", why ? why->message : "");
    }
}

static bool has_ended(const Emulator *e)
{
    return !g_strcmp0(e->migration_status, "completed") ||
           !g_strcmp0(e->migration_status, "failed");
}

/*
 * QEMU announces the end of a migration before it is ready to go on, and before
 * it says what went wrong.  The last thing it does is to withdraw its "yank".
 */
static bool await_cleanup(Emulator *e, GError **error)
{
    for (;;) {
        g_autoptr(JsonNode) yanks = NULL;
        g_autofree char *text = NULL;

        if (!emulator_call(e, "query-yank", NULL, &yanks, error)) {
            return false;
        }
        text = json_to_string(yanks, false);
        if (!strstr(text, "\"migration\"")) {
            return true;
        }
    }
}

/* @command is migrate or migrate-incoming. */
static bool migrate(Emulator *e, const char *command, GError **error)
{
    /* With mapped-ram, pages of zeros are holes that cost nothing to load. */
    static const char capabilities[] =
        "{\"capabilities\":[{\"capability\":\"events\",\"state\":true},"
        "{\"capability\":\"mapped-ram\",\"state\":true}]}";
    g_autofree char *uri =
        g_strdup_printf("{\"uri\":\"file:/proc/self/fd/%d,offset=%d\"}",
                        e->snapshot, CACHE_HEADER_SIZE);

    if (!emulator_call(e, "migrate-set-capabilities", capabilities, NULL,
                       error) ||
        !emulator_call(e, "migrate-set-parameters", "{\"max-bandwidth\":0}",
                       NULL, error) ||
        !emulator_call(e, command, uri, NULL, error)) {
        return false;
    }
    while (!has_ended(e)) {
        if (!emulator_receive(e, error)) {
            return false;
        }
    }
    if (!await_cleanup(e, error)) {
        return false;
    }
    if (g_str_equal(e->migration_status, "failed")) {
        g_autofree char *messages = emulator_read_messages(e);

        return fail(error, "%s", messages);
    }
    return true;
}

static Emulator *launch(const Boot *boot, int snapshot, bool restore,
                        GError **error)
{
    const Plan *plan = boot->plan;
    int64_t hold = plan->gdb_time ?: plan->time_limit;
    auto_fd initramfs = initramfs_open(plan->initramfs, error);
    g_autoptr(Emulator) emulator = NULL;

    if (initramfs < 0) {
        return NULL;
    }
    emulator = emulator_start(&plan->machine, &plan->share, initramfs, snapshot,
                              restore, error);
    /* Checking a snapshot takes about as long as QEMU needs to start. */
    if (!emulator || (restore && !cache_check(snapshot, boot->key, error)) ||
        !emulator_await(emulator, error) ||
        (restore && !migrate(emulator, "migrate-incoming", error)) ||
        (hold && !emulator_hold_at(emulator, hold, error)) ||
        !emulator_call(emulator, "cont", NULL, NULL, error)) {
        return NULL;
    }
    return g_steal_pointer(&emulator);
}

static Emulator *restore(Boot *boot)
{
    g_autoptr(GError) why = NULL;
    auto_fd snapshot = cache_open(boot->directory, boot->key, &why);
    Emulator *emulator =
        snapshot < 0 ? NULL : launch(boot, snapshot, true, &why);

    tell(boot, emulator ? "restored" : "cannot restore", why);
    return emulator;
}

Emulator *boot_start(Boot *boot, bool *from_cache, GError **error)
{
    if (boot->key) {
        g_autoptr(GError) why = NULL;
        Emulator *emulator = restore(boot);

        if (emulator) {
            *from_cache = true;
            return emulator;
        }
        boot->unsaved = cache_create(boot->directory, &why);
        if (boot->unsaved < 0) {
            tell(boot, "cannot save", why);
        }
    }
    return launch(boot, boot->unsaved, false, error);
}

bool boot_complete(Boot *boot, Emulator *emulator, GError **error)
{
    g_autoptr(GError) why = NULL;
    g_autofree char *key = NULL;

    if (boot->unsaved < 0) {
        return true;
    }
    /* What was rebuilt during the boot may or may not be what booted. */
    key = make_key(boot->plan);
    if (!g_str_equal(key, boot->key)) {
        return true;
    }
    if (!emulator_call(emulator, "stop", NULL, NULL, error)) {
        return false;
    }
    if (migrate(emulator, "migrate", &why) &&
        cache_publish(boot->directory, boot->key, boot->unsaved, &why)) {
        cache_trim(boot->directory, CACHE_LIMIT);
    } else {
        cache_abandon(boot->unsaved);
    }
    tell(boot, why ? "cannot save" : "saved", why);
    return emulator_call(emulator, "cont", NULL, NULL, error);
}
