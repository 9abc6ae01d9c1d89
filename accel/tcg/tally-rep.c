/*
 * REP MOVS and REP STOS, a page at a time
 *
 * Linux clears and copies all of its memory with these, a byte per iteration.
 * Where the iterations could do nothing but move bytes of RAM, do them at once
 * and charge them all.  Whatever else may happen (a fault, MMIO, a watchpoint,
 * a limit of the budget, the last iteration) is left to the translated loop.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/tally-memory.h"
#include "accel/tcg/tally.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hw/pmu/model/memory.h"
#include "tcg/tcg.h"

typedef struct Operand {
    target_ulong addr;
    MMUAccessType type;
    uint8_t *host;
    CPUTLBEntryFull page;
} Operand;

/* How many elements from @index on lie wholly in one block of @block bytes. */
static uint64_t run_within(const Operand *op, uint64_t index, MemOp size,
                           uint64_t block)
{
    return (block - (op->addr + (index << size)) % block) >> size;
}

/* Returns false unless these bytes are plain RAM and may be accessed. */
static bool map_ram(CPUX86State *env, Operand *op, uint64_t bytes, uintptr_t ra)
{
    int mmu_idx = cpu_mmu_index(env_cpu(env), false);
    CPUTLBEntryFull *page;

    if (probe_access_full(env, op->addr, (int)bytes, op->type, mmu_idx, true,
                          (void **)&op->host, &page, ra)) {
        return false;
    }
    op->page = *page;
    return true;
}

/*
 * Leave the memory model as up to @count iterations would; returns how many.
 * Once the second iteration on the same lines has hit, the rest change nothing.
 */
static uint64_t model_iterations(CPUState *cpu, const Operand *ops,
                                 int op_count, MemOp size, uint64_t count)
{
    uint64_t done = 0;
    bool second = false;

    while (done < count && tally_can_miss(cpu, done + MEMORY_LINE)) {
        uint64_t run = count - done;
        bool missed = false;

        for (const Operand *op = ops; op < ops + op_count; op++) {
            missed |=
                tally_memory_access(cpu, op->type, op->addr + (done << size),
                                    memop_size(size), &op->page, 0);
            run = MIN(run, run_within(op, done, size, MEMORY_LINE));
        }
        if (second && !missed && run) {
            done += run;
            second = false;
        } else {
            done++;
            second = run > 1;
        }
    }
    return done;
}

static void fill(uint8_t *dst, uint64_t bytes, uint64_t value, MemOp size)
{
    uint64_t pattern = dup_const(size, value);

    if (pattern == dup_const(MO_8, value)) {
        memset(dst, (uint8_t)value, bytes);
        return;
    }
    for (uint64_t i = 0; i < bytes; i += memop_size(size)) {
        stn_le_p(dst + i, (int)memop_size(size), value);
    }
}

/* Do up to @count iterations within one page; returns how many. */
static uint64_t rep_page(CPUX86State *env, MemOp size, bool is_movs,
                         uint64_t count, uintptr_t ra)
{
    target_ulong *regs = env->regs;
    Operand both[] = { { .addr = regs[R_ESI], .type = MMU_DATA_LOAD },
                       { .addr = regs[R_EDI], .type = MMU_DATA_STORE } };
    Operand *src = &both[0], *dst = &both[1], *first = is_movs ? src : dst;
    uint64_t bytes;

    for (Operand *op = first; op <= dst; op++) {
        count = MIN(count, run_within(op, 0, size, TARGET_PAGE_SIZE));
    }
    for (Operand *op = first; op <= dst; op++) {
        if (!count || !map_ram(env, op, count << size, ra)) {
            return 0;
        }
    }
    if (is_movs && (uintptr_t)dst->host - (uintptr_t)src->host < count
                                                                     << size) {
        /* Later iterations read what earlier ones wrote. */
        return 0;
    }
    if (tally_memory_is_on(env_cpu(env))) {
        count = model_iterations(env_cpu(env), first, 1 + is_movs, size, count);
    }

    bytes = count << size;
    if (is_movs) {
        memmove(dst->host, src->host, bytes);
        regs[R_ESI] += bytes;
    } else {
        fill(dst->host, bytes, regs[R_EAX], size);
    }
    regs[R_EDI] += bytes;
    regs[R_ECX] -= count;
    return count;
}

void helper_rep_bulk(CPUX86State *env, uint32_t size, uint32_t is_movs)
{
    CPUState *cpu = env_cpu(env);
    uint64_t charge = TALLY_ONE(TALLY_CYCLES) + TALLY_ONE(TALLY_STORES) +
                      (is_movs ? TALLY_ONE(TALLY_LOADS) : 0);

    while (env->df > 0) {
        uint64_t left = MIN(env->regs[R_ECX] - 1, tally_room(cpu, charge));
        uint64_t count = rep_page(env, size, is_movs, left, GETPC());

        if (!count) {
            break;
        }
        /* Now, since the next page may hold this very block, and unwind it. */
        cpu->neg.tally.budget -= count * charge;
        cpu->neg.tally.side[TALLY_SIDE_REPEAT] += count;
    }
}
