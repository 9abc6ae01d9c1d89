/*
 * -device vpmu under KVM: the hooks in target/i386/kvm/
 *
 * Each does nothing without the device.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_KVM_VPMU_H
#define ACCEL_KVM_VPMU_H

struct kvm_cpuid2;

/* Once the CPU's features have been cut down to what KVM supports. */
bool vpmu_kvm_realize(CPUState *cs, Error **errp);

/* The general counters that CPUID is to show, where KVM has @offered. */
uint32_t vpmu_kvm_counters(uint32_t offered);

/* Append our leaves to a table that has room for @limit entries. */
void vpmu_kvm_add_leaves(struct kvm_cpuid2 *table, uint32_t limit);

/* These run on the vCPU's thread, and return 0 or a negative errno. */
int vpmu_kvm_get_registers(CPUState *cs);
int vpmu_kvm_put_registers(CPUState *cs);

/* Within the back end: give a vCPU its place in the saved state. */
void vpmu_kvm_keep_state(CPUState *cs);

#endif
