/*
 * A jump cache that is indexed by where the code is in host memory
 *
 * QEMU's own is indexed by virtual address.  So each vCPU needs one, and it is
 * emptied at each switch of address space, and in all vCPUs whenever a block is
 * invalidated.  This one is reached through the soft TLB instead.  It holds for
 * every mapping of a page and for all vCPUs, and an entry is checked against
 * the block that it points to, so only freeing the blocks empties it.
 *
 * Blocks must be CF_PCREL.  Entries are read and written without a lock.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_TB_CACHE_H
#define ACCEL_TCG_TB_CACHE_H

#include "exec/translation-block.h"

void tb_cache_init(void);
void tb_cache_flush(void);

/* Like the hash table's lookup, this can fault on a block's second page. */
TranslationBlock *tb_cache_lookup(CPUState *cpu, vaddr pc, uint64_t cs_base,
                                  uint32_t flags, uint32_t cflags);

/* @tb must have been looked up or translated for @pc just now. */
void tb_cache_insert(CPUState *cpu, vaddr pc, TranslationBlock *tb);

/* The two words of a block's key that a jump can know in advance. */
static inline uint64_t tb_cache_mode(uint32_t flags, uint32_t cflags)
{
    return (uint64_t)cflags << 32 | flags;
}

#endif
