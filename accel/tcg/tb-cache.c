/*
 * A jump cache that is indexed by where the code is in host memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/tb-cache.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "exec/ramlist.h"

#define TB_CACHE_BITS 16

/* In a block's host_pc: its second page has to be checked as well. */
#define TWO_PAGES (UINT64_C(1) << 63)

static TranslationBlock *cache[1 << TB_CACHE_BITS];

static TranslationBlock **slot(uint64_t host_pc, uint64_t mode)
{
    uint64_t hash = (host_pc ^ mode) * UINT64_C(0x9e3779b97f4a7c15);

    return &cache[hash >> (64 - TB_CACHE_BITS)];
}

/* Returns false unless the soft TLB has @pc as plain RAM to execute. */
static bool find_host_pc(CPUState *cpu, int mmu_idx, vaddr pc,
                         uint64_t *host_pc)
{
    const CPUTLBDescFast *tlb = &cpu->neg.tlb.f[mmu_idx];
    const CPUTLBEntry *entry =
        (void *)tlb->table +
        (pc >> (TARGET_PAGE_BITS - CPU_TLB_ENTRY_BITS) & tlb->mask);

    *host_pc = pc + entry->addend;
    return entry->addr_code == (pc & -TARGET_PAGE_SIZE);
}

/* An invalid block has CF_INVALID, which no lookup asks for. */
static uint64_t mode_of(const TranslationBlock *tb)
{
    return tb_cache_mode(tb->flags, tb_cflags(tb));
}

TranslationBlock *tb_cache_lookup(CPUState *cpu, vaddr pc, uint64_t cs_base,
                                  uint32_t flags, uint32_t cflags)
{
    int mmu_idx = cpu_mmu_index(cpu, true);
    uint64_t mode = tb_cache_mode(flags, cflags);
    TranslationBlock *tb;
    uint64_t host_pc;

    if (!find_host_pc(cpu, mmu_idx, pc, &host_pc) &&
        (get_page_addr_code(cpu_env(cpu), pc) == (tb_page_addr_t)-1 ||
         !find_host_pc(cpu, mmu_idx, pc, &host_pc))) {
        return NULL;
    }
    tb = qatomic_rcu_read(slot(host_pc, mode));
    if (!tb || (tb->host_pc & ~TWO_PAGES) != host_pc || mode_of(tb) != mode ||
        tb->cs_base != cs_base) {
        return NULL;
    }
    if ((tb->host_pc & TWO_PAGES) &&
        get_page_addr_code(cpu_env(cpu), ROUND_UP(pc, TARGET_PAGE_SIZE)) !=
            tb_page_addr1(tb)) {
        return NULL;
    }
    return tb;
}

void tb_cache_insert(CPUState *cpu, vaddr pc, TranslationBlock *tb)
{
    uint64_t host_pc;

    if (tb_page_addr0(tb) != (tb_page_addr_t)-1 &&
        find_host_pc(cpu, cpu_mmu_index(cpu, true), pc, &host_pc)) {
        bool two_pages = tb_page_addr1(tb) != (tb_page_addr_t)-1;

        qatomic_set(&tb->host_pc, host_pc | (two_pages ? TWO_PAGES : 0));
        qatomic_rcu_set(slot(host_pc, mode_of(tb)), tb);
    }
}

/* A jump in 64-bit code, where cs_base is 0, that leaves the mode as it is. */
const void *helper_lookup_near(CPUX86State *env, uint64_t mode,
                               uint32_t mmu_idx)
{
    CPUState *cpu = env_cpu(env);
    uint64_t host_pc;

    if (likely(find_host_pc(cpu, (int)mmu_idx, env->eip, &host_pc) &&
               QTAILQ_EMPTY(&cpu->breakpoints))) {
        const TranslationBlock *tb = qatomic_rcu_read(slot(host_pc, mode));

        if (likely(tb && tb->host_pc == host_pc && mode_of(tb) == mode)) {
            return tb->tc.ptr;
        }
    }
    return helper_lookup_tb_ptr(env);
}

void tb_cache_flush(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(cache); i++) {
        qatomic_set(&cache[i], NULL);
    }
}

/* Other memory may come to be at the same address. */
static void ram_removed(RAMBlockNotifier *notifier, void *host, size_t size,
                        size_t max_size)
{
    tb_cache_flush();
}

void tb_cache_init(void)
{
    static RAMBlockNotifier notifier = { .ram_block_removed = ram_removed };

    ram_block_notifier_add(&notifier);
}
