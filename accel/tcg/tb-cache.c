/*
 * A jump cache that is indexed by where the code is in host memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/tb-cache.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/ramlist.h"

const void *tb_cache[1 << TB_CACHE_BITS];
const void *tb_cache_miss;

static const void **slot(uintptr_t host_pc, uint32_t flags, uint32_t cflags)
{
    uint32_t key = host_pc + tb_cache_salt(tb_cache_mode(flags, cflags));

    return &tb_cache[key * TB_CACHE_MULTIPLIER >> (32 - TB_CACHE_BITS)];
}

/* Returns false unless the soft TLB has @pc as plain RAM to execute. */
static bool find_host_pc(CPUState *cpu, int mmu_idx, vaddr pc,
                         uintptr_t *host_pc)
{
    const CPUTLBDescFast *tlb = cpu_tlb_fast(cpu, mmu_idx);
    const CPUTLBEntry *entry =
        (void *)tlb->table +
        (pc >> (TARGET_PAGE_BITS - CPU_TLB_ENTRY_BITS) & tlb->mask);

    *host_pc = pc + entry->addend;
    return entry->addr_code == (pc & -TARGET_PAGE_SIZE);
}

TranslationBlock *tb_cache_lookup(CPUState *cpu, vaddr pc, uint64_t cs_base,
                                  uint32_t flags, uint32_t cflags)
{
    int mmu_idx = cpu_mmu_index(cpu, true);
    TranslationBlock *tb;
    uintptr_t host_pc;
    const void *code;

    if (!find_host_pc(cpu, mmu_idx, pc, &host_pc) &&
        (get_page_addr_code(cpu_env(cpu), pc) == (tb_page_addr_t)-1 ||
         !find_host_pc(cpu, mmu_idx, pc, &host_pc))) {
        return NULL;
    }
    code = qatomic_rcu_read(slot(host_pc, flags, cflags));
    if (code == tb_cache_miss) {
        return NULL;
    }
    tb = ((const TBEntry *)(code - offsetof(TBEntry, check_mode)))->tb;
    if (tb->host_pc != host_pc || tb->flags != flags ||
        tb_cflags(tb) != cflags || tb->cs_base != cs_base) {
        return NULL;
    }
    if (tb_page_addr1(tb) != (tb_page_addr_t)-1 &&
        get_page_addr_code(cpu_env(cpu), ROUND_UP(pc, TARGET_PAGE_SIZE)) !=
            tb_page_addr1(tb)) {
        return NULL;
    }
    return tb;
}

void tb_cache_insert(TranslationBlock *tb)
{
    if (tb_page_addr0(tb) == (tb_page_addr_t)-1) {
        return;
    }
    /* Translated code cannot see CF_INVALID, which is set under this lock. */
    qemu_spin_lock(&tb->jmp_lock);
    if (!(tb->cflags & CF_INVALID)) {
        qatomic_rcu_set(slot(tb->host_pc, tb->flags, tb->cflags),
                        &tb_entry(tb)->check_mode[0]);
    }
    qemu_spin_unlock(&tb->jmp_lock);
}

void tb_cache_remove(const TranslationBlock *tb, uint32_t cflags)
{
    qatomic_cmpxchg(slot(tb->host_pc, tb->flags, cflags),
                    &tb_entry(tb)->check_mode[0], tb_cache_miss);
}

void tb_cache_flush(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(tb_cache); i++) {
        qatomic_set(&tb_cache[i], tb_cache_miss);
    }
}

/* Other memory may come to be at the same address. */
static void ram_removed(RAMBlockNotifier *notifier, void *host, size_t size,
                        size_t max_size)
{
    ram_addr_t start = qemu_ram_addr_from_host_nofail(host);

    tb_invalidate_phys_range(start, start + max_size - 1);
}

void tb_cache_init(void)
{
    static RAMBlockNotifier notifier = { .ram_block_removed = ram_removed };

    tb_cache_flush();
    ram_block_notifier_add(&notifier);
}
