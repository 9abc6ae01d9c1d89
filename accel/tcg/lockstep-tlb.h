/*
 * Lockstep: a TLB whose contents are the guest's doing alone
 *
 * A guest can tell what its TLB holds: a hit sets no Accessed bit, and still
 * uses a mapping that was changed but not yet flushed.  What QEMU's soft TLB
 * holds depends on the host, since it is filled by lookups that the translation
 * cache may have saved, and empty after a restore.
 *
 * So behind it is one that keeps every translation from its first use until the
 * guest flushes it, and that is saved with the machine.  The soft TLB only
 * ever holds part of that, and can be emptied unseen.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_LOCKSTEP_TLB_H
#define ACCEL_TCG_LOCKSTEP_TLB_H

#include "exec/hwaddr.h"
#include "exec/mmu-access-type.h"
#include "exec/vaddr.h"

void lockstep_tlb_create(CPUState *cpu);
void lockstep_tlb_destroy(CPUState *cpu);

/* Returns false if the page tables must be walked. */
bool lockstep_tlb_lookup(CPUState *cpu, vaddr addr, MMUAccessType access,
                         int mmu_idx, hwaddr *paddr, int *prot, int *page_size,
                         bool *global);

/* Keep what a walk found.  The soft TLB need not know the page's size. */
void lockstep_tlb_insert(CPUState *cpu, vaddr addr, int mmu_idx, hwaddr paddr,
                         int prot, uint64_t page_size, bool global);

/* The caller flushes the soft TLB too. */
void lockstep_tlb_flush(CPUState *cpu);
void lockstep_tlb_flush_local(CPUState *cpu);

/* Returns false if @addr is in a large page, which takes a full flush. */
bool lockstep_tlb_flush_page(CPUState *cpu, vaddr addr);

#endif
