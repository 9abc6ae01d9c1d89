/*
 * vpmu doctor: what this host lacks, and what to do about it
 *
 * Each check tries the thing itself, where it could read a setting and guess.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "tools/vpmu/build.h"
#include "tools/vpmu/cache.h"
#include "tools/vpmu/commands.h"
#include "tools/vpmu/qemu-args.h"

#define STATUS_UNFIT 1

/* A default guest's memory, and the buffer for its translated code. */
#define GUEST_MEMORY GiB
#define CODE_MEMORY  GiB

/* For the limits in docs/sharing.md. */
#define DESCRIPTORS 4096

#define SNAPSHOT_SIZE (64 * MiB)

#define REINSTALL "run make in the checkout, or install vpmu again"
#define LIBRARIES \
    "install the library that is named; or, if all are there, " REINSTALL

static bool check_proc(GError **error)
{
    return access("/proc/self/exe", F_OK) == 0 ||
           fail_errno(error, "cannot find /proc/self/exe");
}

static bool check_files(GError **error)
{
    static const char *const names[] = {
        "qemu-system-x86_64",
        "firmware/qboot.rom",
        "firmware/bios-256k.bin",
        "firmware/pvh.bin",
        "guest/kernel-patched",
        "guest/kernel-stock",
        "guest/init",
        "guest/bin/perf",
        "guest/bin/tips.txt",
        "guest/shell.cpio",
        "vpmu-libvirt.so",
        "guest/bin/vpmu-agent",
        "guest/check-root.cpio",
        "share/base.config",
        "share/newer.config",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = installed_path(names[i]);

        if (access(path, R_OK) < 0) {
            return fail_errno(error, "cannot read %s", path);
        }
    }
    return true;
}

/* Run one of our programs; @messages, if not NULL, gets its stderr. */
static bool try_program(GStrv arguments, char **messages, GError **error)
{
    g_auto(GStrv) argv = g_strdupv(arguments);
    g_autofree char *text = NULL;
    int status;

    g_free(argv[0]);
    argv[0] = installed_path(arguments[0]);
    if (!g_spawn_sync("/", argv, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL,
                      NULL, &text, &status, error)) {
        return false;
    }
    g_strdelimit(g_strstrip(text), "\n", ' ');
    if (status && *text) {
        return fail(error, "%s", text);
    }
    if (messages) {
        *messages = g_steal_pointer(&text);
    }
    return g_spawn_check_wait_status(status, error);
}

static bool check_emulator(GError **error)
{
    return try_program(STRV("qemu-system-x86_64", "--version"), NULL, error);
}

/* In a guest it has the host's libraries. */
static bool check_perf(GError **error)
{
    return try_program(STRV("guest/bin/perf", "--version"), NULL, error);
}

static bool try_mapping(size_t size, int protection, const char *what,
                        GError **error)
{
    void *memory =
        mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? fail_errno(error, "cannot map %s", what) :
                                  !munmap(memory, size);
}

static bool check_memory(GError **error)
{
    return try_mapping(GUEST_MEMORY + CODE_MEMORY, PROT_NONE,
                       "2 GiB of addresses", error) &&
           try_mapping(GUEST_MEMORY, PROT_READ | PROT_WRITE, "1 GiB of memory",
                       error);
}

static bool check_code(GError **error)
{
    return try_mapping(1, PROT_READ | PROT_WRITE | PROT_EXEC,
                       "memory that can be both written and executed", error);
}

static bool try_guest(char *option, GError **error)
{
    g_autofree char *count = NULL;

    return try_program(STRV("vpmu", "run", option, "--no-cache", "--timeout",
                            "120", "perf", "stat", "-x,", "-e",
                            "instructions:u", "true"),
                       &count, error) &&
           (g_regex_match_simple("^[1-9][0-9]*,,instructions:u", count, 0, 0) ||
            fail(error, "perf stat printed '%s'", count));
}

static bool check_guest(GError **error)
{
    return try_guest("--mode=lockstep", error);
}

/* The embedded driver shows that libvirt will do, and disturbs no daemon. */
static bool check_libvirt(GError **error)
{
    return try_guest("--connect=qemu:///embed", error);
}

static bool check_kvm(GError **error)
{
    return try_guest("--mode=kvm", error);
}

static bool check_room(int fd, const char *directory, uint64_t size,
                       GError **error)
{
    struct statvfs s;

    return fstatvfs(fd, &s) < 0 || (uint64_t)s.f_bavail * s.f_frsize >= size ||
           fail(error, "%s has less than %u MiB free", directory,
                (unsigned)(size / MiB));
}

static bool check_cache(GError **error)
{
    g_autofree char *directory = cache_path("boots");
    auto_fd fd = cache_create(directory, NULL);

    return fd < 0 ? fail_errno(error, "cannot create a file in %s", directory) :
                    check_room(fd, directory, SNAPSHOT_SIZE, error);
}

static bool check_scratch(GError **error)
{
    g_autofree char *path = NULL;
    auto_fd fd = g_file_open_tmp("vpmu-XXXXXX", &path, error);

    return fd >= 0 && !unlink(path) &&
           check_room(fd, g_get_tmp_dir(), MiB, error);
}

static bool check_descriptors(GError **error)
{
    struct rlimit limit;

    /* QEMU raises its soft limit by itself. */
    return getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
           limit.rlim_max >= DESCRIPTORS ||
           fail(error, "a process may have only %u open",
                (unsigned)limit.rlim_max);
}

typedef struct Check {
    const char *name;
    bool (*passes)(GError **error);
    const char *remedy;
    const char *needed_for; /* NULL if no guest runs without it */
} Check;

/* Each of those that no guest runs without relies on the ones before it. */
static const Check checks[] = {
    { "/proc", check_proc, "as root, run: mount -t proc proc /proc", NULL },
    { "vpmu's files", check_files, REINSTALL, NULL },
    { "the emulator", check_emulator, LIBRARIES, NULL },
    { "the guest's perf", check_perf, LIBRARIES, NULL },
    { "memory", check_memory,
      "raise ulimit -v and ulimit -d, or set vm.overcommit_memory to 0", NULL },
    { "translated code", check_code,
      "allow it: SELinux calls it execmem, systemd MemoryDenyWriteExecute",
      NULL },
    { "counting in a guest", check_guest,
      "\"vpmu run -v true\" shows more; a container must allow seccomp()",
      NULL },
    { "the boot cache", check_cache,
      "set XDG_CACHE_HOME to a directory of yours on a local disk",
      "starting without a boot" },
    { "temporary files", check_scratch,
      "set TMPDIR to a writable directory that has room",
      "writing outside the working directory, as to /tmp" },
    { "open files", check_descriptors,
      "raise ulimit -Hn to " G_STRINGIFY(DESCRIPTORS),
      "commands that keep many files open" },
    { "compilers", build_check_tools, "install the packages of those names",
      "\"vpmu build\", and a source tree as --kernel" },
    { "libvirt", check_libvirt,
      "install libvirt-daemon; as root, libvirt-daemon-system too",
      "--connect, and domains" },
    { "KVM's counters", check_kvm,
      "use a host that has a PMU and /dev/kvm, as a member of the group kvm",
      "--mode kvm alone" },
};

static bool perform(const Check *check)
{
    g_autoptr(GError) why = NULL;
    g_autofree char *reason = NULL;

    if (check->passes(&why)) {
        printf("ok       %s\n", check->name);
        return true;
    }
    reason = printable(why->message, strlen(why->message), "");
    printf("%-8s %s: %s\n", check->needed_for ? "limited" : "FAILED",
           check->name, reason);
    if (check->needed_for) {
        printf("         Needed for %s.\n", check->needed_for);
    }
    printf("         To fix: %s.\n", check->remedy);
    return check->needed_for;
}

int doctor_main(char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_auto(GStrv) arguments = g_strdupv(argv);
    bool fit = true;

    g_option_context_set_summary(
        context, "Try all that vpmu needs of this host, a guest included, and "
                 "say how to\nfix what is missing.");
    g_option_context_set_description(
        context, "The exit status is 0 if guests run, even with limits, and 1 "
                 "if they do not.");
    if (!g_option_context_parse_strv(context, &arguments, error) ||
        (arguments[1] &&
         !fail(error, "unexpected argument '%s'", arguments[1]))) {
        return STATUS_ERROR;
    }
    signal(SIGCHLD, SIG_DFL);
    setlinebuf(stdout);
    for (size_t i = 0; i < G_N_ELEMENTS(checks) && fit; i++) {
        fit = perform(&checks[i]);
    }
    return fit ? 0 : STATUS_UNFIT;
}
