/*
 * The vpmu command: picks a subcommand
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/vpmu/commands.h"
#include "tools/vpmu/util.h"

static const struct {
    const char *name;
    int (*main)(char **argv, GError **error);
    const char *summary;
} commands[] = {
    { "run", run_main, "Run a command in a guest that has an exact PMU" },
    { "build", build_main,
      "Build a Linux tree, with any patches, for a guest" },
    { "check", check_main, "Hold a kernel's perf core to the ground truth" },
    { "compare", compare_main, "Show what a change to the kernel costs" },
    { "events", events_main, "List the events that the PMU counts" },
    { "doctor", doctor_main, "Say what this host lacks, and how to fix it" },
    { "domain", domain_main, "Print a libvirt domain that has the PMU" },
    { "stat", stat_main, "Show what a libvirt domain's vCPUs have retired" },
};

static void usage(FILE *out)
{
    fputs("Usage: vpmu COMMAND [OPTIONS]\n"
          "       vpmu --help | --version\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    }
    fputs("\nSee \"vpmu COMMAND --help\" for a command's options.\n", out);
}

/* GLib's help has an ellipsis, which it would print as a question mark. */
static void print_help(const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);

    g_string_replace(plain, "[OPTION\u2026]", "[OPTION...]", 1);
    fputs(plain->str, stdout);
}

/* Or the next file that we open would be taken for a standard stream. */
static void fill_standard_descriptors(void)
{
    int fd;

    do {
        fd = open("/dev/null", O_RDWR);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    close_fd(&fd);
}

static void anchor_temporary_directory(void)
{
    const char *directory = g_getenv("TMPDIR");

    if (directory && *directory) {
        g_autofree char *path = absolute_path(directory);

        g_setenv("TMPDIR", path, true);
    }
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    anchor_temporary_directory();
    if (argc < 2) {
        usage(stderr);
        return STATUS_ERROR;
    }
    if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h")) {
        usage(stdout);
        return 0;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("vpmu " VPMU_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(argv[1], commands[i].name)) {
            g_autofree char *name = g_strconcat("vpmu ", argv[1], NULL);
            g_autoptr(GError) error = NULL;
            int status;

            g_set_prgname(name);
            g_set_print_handler(print_help);
            status = commands[i].main(argv + 1, &error);
            if (error) {
                notice("%s", error->message);
            }
            return status;
        }
    }
    notice("unknown command '%s'; see \"vpmu --help\"", argv[1]);
    return STATUS_ERROR;
}
