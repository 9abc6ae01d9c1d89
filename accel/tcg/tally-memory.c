/*
 * Telling the model of the caches and TLBs what translated code does
 *
 * Translated code looks in the model's table of recent lines, and comes here
 * only for what it does not find.  If the soft TLB lacks the page, that is left
 * to its slow path.  That path is also taken for the host's reasons, but then
 * the model finds the line in the table itself.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/tally-memory.h"
#include "accel/tcg/tally.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hw/pmu/vpmu.h"

static MemoryCpu *model_of(CPUState *cpu)
{
    return env_archcpu(cpu_env(cpu))->vpmu->memory;
}

static hwaddr physical(const CPUTLBEntryFull *full, vaddr addr)
{
    return full->phys_addr | addr % TARGET_PAGE_SIZE;
}

/*
 * Whether an instruction has to be restarted depends on where its block ends,
 * which is partly up to the host.  So the model must not see its accesses
 * twice. With an empty table they all come here, and are dropped up to this
 * one.
 */
static uint64_t no_lines[MEMORY_ACCESS_COUNT][MEMORY_RECENT];
static __thread struct {
    MemoryAccess access;
    vaddr addr;
} restarted_at;

static inline bool access_line(CPUState *cpu, MemoryAccess access, vaddr addr,
                               const CPUTLBEntryFull *full, uintptr_t ra)
{
    MemoryCpu *model = model_of(cpu);
    PMUQuantities misses;

    if (unlikely(cpu->neg.tally.recent == no_lines)) {
        if (access == restarted_at.access && addr == restarted_at.addr) {
            cpu->neg.tally.recent = model->recent;
        }
        return false;
    }

    misses = memory_access(model, access, addr, physical(full, addr),
                           full->extra.x86.lg_guest_page_size);
    if (misses && unlikely(tally_missed(cpu, misses))) {
        restarted_at.access = access;
        restarted_at.addr = addr;
        cpu->neg.tally.recent = no_lines;
        tally_stop_at(cpu, ra);
        cpu->neg.tally.recent = model->recent;
    }
    return misses;
}

QEMU_BUILD_BUG_ON((int)MEMORY_LOAD != MMU_DATA_LOAD ||
                  (int)MEMORY_STORE != MMU_DATA_STORE);

bool tally_memory_access(CPUState *cpu, MMUAccessType type, vaddr addr,
                         unsigned size, const CPUTLBEntryFull *full,
                         uintptr_t ra)
{
    vaddr last = addr + size - 1;
    bool missed = access_line(cpu, (MemoryAccess)type, addr, full, ra);

    if ((addr ^ last) >= MEMORY_LINE) {
        missed |= access_line(cpu, (MemoryAccess)type, last, full, ra);
    }
    return missed;
}

/*
 * Returns NULL unless the soft TLB lets @size bytes be accessed at full speed.
 */
static const CPUTLBEntryFull *look_up(CPUState *cpu, unsigned mmu_idx,
                                      MMUAccessType type, vaddr addr,
                                      unsigned size)
{
    const CPUTLBDescFast *tlb = cpu_tlb_fast(cpu, mmu_idx);
    size_t index = addr >> TARGET_PAGE_BITS & tlb->mask >> CPU_TLB_ENTRY_BITS;

    if (qatomic_read(&tlb->table[index].addr_idx[type]) !=
        ((addr + size - 1) & -TARGET_PAGE_SIZE)) {
        return NULL;
    }
    return &cpu->neg.tlb.d[mmu_idx].fulltlb[index];
}

QEMU_FLATTEN void tally_memory_ahead(CPUArchState *env, vaddr addr, MemOpIdx oi,
                                     uintptr_t ra, MMUAccessType type)
{
    unsigned size = memop_size(get_memop(oi));
    const CPUTLBEntryFull *full =
        look_up(env_cpu(env), get_mmuidx(oi), type, addr, size);

    /* What is about to fault for its alignment is no access. */
    if (full && !(addr & ((1 << memop_alignment_bits(get_memop(oi))) - 1))) {
        tally_memory_access(env_cpu(env), type, addr, size, full, ra);
    }
}

/* Returns NULL if @addr is not mapped, or is no memory. */
static const CPUTLBEntryFull *translate(CPUX86State *env, vaddr addr,
                                        MMUAccessType type, uintptr_t ra)
{
    CPUTLBEntryFull *full;
    void *host;
    int flags = probe_access_full(env, addr, 0, type,
                                  cpu_mmu_index(env_cpu(env), false), true,
                                  &host, &full, ra);

    return flags & (TLB_INVALID_MASK | TLB_MMIO) ? NULL : full;
}

void helper_tally_fetch(CPUX86State *env, target_ulong addr, uint32_t mmu_idx)
{
    const CPUTLBEntryFull *full =
        look_up(env_cpu(env), mmu_idx, MMU_INST_FETCH, addr, 1) ?:
            translate(env, addr, MMU_INST_FETCH, GETPC());

    if (full) {
        access_line(env_cpu(env), MEMORY_FETCH, addr, full, GETPC());
    }
}

void helper_tally_clflush(CPUX86State *env, target_ulong addr)
{
    const CPUTLBEntryFull *full = translate(env, addr, MMU_DATA_LOAD, GETPC());

    if (full) {
        memory_flush_line(model_of(env_cpu(env)), physical(full, addr));
    }
}

void tally_memory_flush(CPUState *cpu)
{
    memory_flush_tlbs(model_of(cpu));
}

void tally_memory_flush_page(CPUState *cpu, vaddr addr)
{
    memory_flush_page(model_of(cpu), addr);
}
