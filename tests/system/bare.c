/*
 * The command line of a guest that starts without the runner
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/bare.h"

#define MAX_XAPIC_CPUS 255

static void add_taken(GStrvBuilder *args, const char *option, char *value)
{
    g_strv_builder_add_many(args, option, value, NULL);
    g_free(value);
}

static void add_linux(GStrvBuilder *args, const BareSpec *spec)
{
    g_strv_builder_add_many(args, "-kernel", BUILD_DIR "/guest/kernel-patched",
                            NULL);
    add_taken(args, "-initrd",
              g_build_filename(
                  BUILD_DIR, spec->initramfs ?: "tests/guest/initramfs", NULL));
    add_taken(args, "-append",
              g_strdup_printf("console=ttyS0 quiet panic=-1 nmi_watchdog=0 "
                              "-- \"%s\"",
                              spec->job));
}

GStrv bare_arguments(const BareSpec *spec)
{
    g_autoptr(GStrvBuilder) args = g_strv_builder_new();
    g_autofree char *emulator = g_build_filename(
        BUILD_DIR, spec->emulator ?: "qemu-system-x86_64", NULL);
    unsigned cpus = spec->cpus ?: 1;

    g_strv_builder_add_many(
        args, emulator, "-nodefaults", "-display", "none", "-serial", "stdio",
        "-machine", "q35,smm=off,sata=off,smbus=off,i8042=off,hpet=off", "-cpu",
        "Skylake-Client-v4,check=off", "-rtc", "base=2035-01-01,clock=vm",
        "-action", "reboot=shutdown", NULL);
    if (cpus > MAX_XAPIC_CPUS) {
        g_strv_builder_add_many(args, "-device",
                                "intel-iommu,intremap=on,eim=on", NULL);
    }
    add_taken(args, "-smp", g_strdup_printf("%u", cpus));
    add_taken(args, "-m", g_strdup_printf("%u", 192 + 2 * cpus));
    if (spec->firmware) {
        g_strv_builder_add_many(args, "-bios", spec->firmware, NULL);
    } else {
        add_linux(args, spec);
    }
    if (spec->args) {
        g_strv_builder_addv(args, (const char **)spec->args);
    }
    return g_strv_builder_end(args);
}
