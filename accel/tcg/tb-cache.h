/*
 * A jump cache that is indexed by where the code is in host memory
 *
 * QEMU's own is indexed by virtual address.  So each vCPU needs one, and it is
 * emptied at each switch of address space, and in all vCPUs whenever a block is
 * invalidated.  This one is reached through the soft TLB instead, and holds for
 * every mapping of a page and for all vCPUs.
 *
 * An entry is no more than a guess: the address of code in front of a block,
 * which checks that it is the one wanted.  A jump to another page can thus be
 * linked to that check as well.  See tb-entry.c.inc.
 *
 * Blocks must be CF_PCREL.  Entries are read without a lock.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_TB_CACHE_H
#define ACCEL_TCG_TB_CACHE_H

#include "exec/translation-block.h"

#define TB_CACHE_BITS       16
#define TB_CACHE_MULTIPLIER 0x9e3779b1u

/* The cache line before tb->tc.ptr.  Each check runs on into the next. */
typedef struct TBEntry {
    TranslationBlock *tb;
    uint8_t exits[26];
    uint8_t check_mode[15];
    uint8_t check_host_pc[15];
} TBEntry;

/* Each is a TBEntry's check_mode, or else tb_cache_miss. */
extern const void *tb_cache[1 << TB_CACHE_BITS];

/* Host code that looks up the vCPU's next block in C, and goes there. */
extern const void *tb_cache_miss;

void tb_cache_init(void);
void tb_cache_flush(void);

/* Like the hash table's lookup, this can fault on a block's second page. */
TranslationBlock *tb_cache_lookup(CPUState *cpu, vaddr pc, uint64_t cs_base,
                                  uint32_t flags, uint32_t cflags);

void tb_cache_insert(TranslationBlock *tb);

/* @tb has just been marked CF_INVALID, from @cflags. */
void tb_cache_remove(const TranslationBlock *tb, uint32_t cflags);

/* The two words of a block's key that a jump can know in advance. */
static inline uint64_t tb_cache_mode(uint32_t flags, uint32_t cflags)
{
    return (uint64_t)cflags << 32 | flags;
}

/* What is added to the host address before it is multiplied. */
static inline uint32_t tb_cache_salt(uint64_t mode)
{
    return mode * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static inline const TBEntry *tb_entry(const TranslationBlock *tb)
{
    return (const TBEntry *)tb->tc.ptr - 1;
}

#endif
