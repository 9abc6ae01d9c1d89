/*
 * The tables of the soft TLB: their size, and emptying them
 *
 * Part of accel/tcg/cputlb.c.  A flush visits only the entries that were filled
 * since the last one.  So a large table costs nothing but memory, and one grows
 * as soon as its conflicts have cost more than filling it again will.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

/* Translated code takes the index from the low 32 bits of an address. */
#define TLB_MAX_ENTRIES         (1 << 16)
#define TLB_GROWTH              4
#define TLB_CONFLICTS_PER_ENTRY 8

/* A victim returns only to the index that it was filled at. */
static void tlb_empty_filled(CPUState *cpu, int mmu_idx, bool global)
{
    CPUTLBDesc *desc = &cpu->neg.tlb.d[mmu_idx];
    CPUTLBDescFast *fast = cpu_tlb_fast(cpu, mmu_idx);
    unsigned long *filled = desc->filled[global];

    for (size_t i = 0; i < BITS_TO_LONGS(tlb_n_entries(fast)); i++) {
        for (; filled[i]; filled[i] &= filled[i] - 1) {
            memset(&fast->table[i * BITS_PER_LONG + ctzl(filled[i])], -1,
                   sizeof(CPUTLBEntry));
        }
    }
    memset(desc->vtable, -1, sizeof(desc->vtable));
}

static void tlb_flush_one_mmuidx_locked(CPUState *cpu, int mmu_idx)
{
    tlb_empty_filled(cpu, mmu_idx, false);
    tlb_empty_filled(cpu, mmu_idx, true);
    cpu->neg.tlb.d[mmu_idx].large_page_addr = -1;
    cpu->neg.tlb.d[mmu_idx].large_page_mask = -1;
}

void tlb_flush_local(CPUState *cpu)
{
    /* The model's TLBs have no global entries. */
    if (tally_memory_is_on(cpu)) {
        tally_memory_flush(cpu);
    }
    if (cpu->lockstep_tlb) {
        lockstep_tlb_flush_local(cpu);
    }
    qemu_spin_lock(&cpu->neg.tlb.c.lock);
    for (unsigned work = cpu->neg.tlb.c.dirty; work; work &= work - 1) {
        tlb_empty_filled(cpu, ctz32(work), false);
    }
    qemu_spin_unlock(&cpu->neg.tlb.c.lock);
}

static void tlb_table_new(CPUState *cpu, int mmu_idx, size_t entries)
{
    CPUTLBDesc *desc = &cpu->neg.tlb.d[mmu_idx];
    CPUTLBDescFast *fast = cpu_tlb_fast(cpu, mmu_idx);

    fast->mask = (entries - 1) << CPU_TLB_ENTRY_BITS;
    fast->table = qemu_memalign(sizeof(CPUTLBEntry), sizeof_tlb(fast));
    memset(fast->table, -1, sizeof_tlb(fast));
    desc->fulltlb = g_new(CPUTLBEntryFull, entries);
    desc->filled[false] = bitmap_new(entries);
    desc->filled[true] = bitmap_new(entries);
    desc->conflicts = 0;
    tlb_flush_one_mmuidx_locked(cpu, mmu_idx);
}

static void tlb_table_free(CPUState *cpu, int mmu_idx)
{
    CPUTLBDesc *desc = &cpu->neg.tlb.d[mmu_idx];

    qemu_vfree(cpu_tlb_fast(cpu, mmu_idx)->table);
    g_free(desc->fulltlb);
    g_free(desc->filled[false]);
    g_free(desc->filled[true]);
}

static void tlb_count_conflict(CPUState *cpu, int mmu_idx)
{
    size_t entries = tlb_n_entries(cpu_tlb_fast(cpu, mmu_idx));

    if (++cpu->neg.tlb.d[mmu_idx].conflicts >
            entries * TLB_CONFLICTS_PER_ENTRY &&
        entries < TLB_MAX_ENTRIES) {
        cpu->neg.tlb.c.crowded |= 1 << mmu_idx;
    }
}

void tlb_grow(CPUState *cpu)
{
    CPUTLB *tlb = &cpu->neg.tlb;

    qemu_spin_lock(&tlb->c.lock);
    for (; tlb->c.crowded; tlb->c.crowded &= tlb->c.crowded - 1) {
        int mmu_idx = ctz32(tlb->c.crowded);
        size_t entries = tlb_n_entries(cpu_tlb_fast(cpu, mmu_idx));

        tlb_table_free(cpu, mmu_idx);
        tlb_table_new(cpu, mmu_idx, entries * TLB_GROWTH);
    }
    qemu_spin_unlock(&tlb->c.lock);
}
