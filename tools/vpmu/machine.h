/*
 * The description of a virtual machine, and the options that make one
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_MACHINE_H
#define TOOLS_VPMU_MACHINE_H

#include "hw/pmu/core/profile.h"
#include "tools/vpmu/util.h"

#define PMU_HELP "skylake, zen or k8, then any ,PROPERTY=VALUE (skylake)"

/* All that shapes a boot, but for the contents of the kernel and initramfs. */
typedef struct Machine {
    unsigned cpus;
    uint64_t memory; /* in bytes, a whole number of MiB */
    char *kernel;    /* the image's path */
    bool own_kernel; /* whether it is one that we build */
    char *append;    /* the user's kernel arguments, or NULL */
    bool packed;     /* its root is in the initramfs, not the host's */
    const PMUProfile *profile;
    const char *cpu_model;
    char *properties; /* of the device, each after a comma */
    bool detailed;
    bool lockstep;
    bool kvm;  /* with neither, it is parallel */
    char *uri; /* of the libvirt that is to start it, or NULL */
    /* These are for lockstep alone. */
    unsigned quantum;
    uint64_t seed;
    bool pace;
} Machine;

/* What the user wrote for each option, or NULL. */
typedef struct MachineOptions {
    char *cpus, *memory, *kernel, *append, *pmu, *timing, *mode, *seed,
        *quantum;
} MachineOptions;

void machine_options_add(MachineOptions *options, GOptionContext *context);
void machine_options_clear(MachineOptions *options);

/* Leaves @value alone if the option was not given. */
bool parse_number(const char *option, const char *text, uint64_t min,
                  uint64_t max, uint64_t *value, GError **error);

bool machine_init(Machine *machine, const MachineOptions *options,
                  GError **error);
bool machine_parse_pmu(Machine *machine, const char *text, GError **error);
void machine_clear(Machine *machine);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Machine, machine_clear)

/* As --mode names it. */
const char *machine_mode(const Machine *machine);
/* Whether APIC IDs outgrow 8 bits, so that interrupts must be remapped. */
bool machine_needs_iommu(const Machine *machine);
char *machine_kernel_arguments(const Machine *machine);

#endif
