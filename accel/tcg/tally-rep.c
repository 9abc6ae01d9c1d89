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
#include "accel/tcg/tally.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "tcg/tcg.h"

static uint64_t bytes_to_page_end(target_ulong addr)
{
    return TARGET_PAGE_SIZE - addr % TARGET_PAGE_SIZE;
}

/* Returns NULL unless these bytes are plain RAM and may be accessed. */
static uint8_t *map_ram(CPUX86State *env, target_ulong addr, uint64_t bytes,
                        MMUAccessType type, uintptr_t ra)
{
    int mmu_idx = cpu_mmu_index(env_cpu(env), false);
    void *host;

    if (probe_access_flags(env, addr, (int)bytes, type, mmu_idx, true, &host,
                           ra)) {
        return NULL;
    }
    return host;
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
    uint8_t *src = NULL;
    uint8_t *dst;
    uint64_t bytes;

    count = MIN(count, bytes_to_page_end(regs[R_EDI]) >> size);
    if (is_movs) {
        count = MIN(count, bytes_to_page_end(regs[R_ESI]) >> size);
    }
    bytes = count << size;
    if (!count) {
        return 0;
    }

    if (is_movs) {
        src = map_ram(env, regs[R_ESI], bytes, MMU_DATA_LOAD, ra);
        if (!src) {
            return 0;
        }
    }
    dst = map_ram(env, regs[R_EDI], bytes, MMU_DATA_STORE, ra);
    if (!dst) {
        return 0;
    }

    if (!is_movs) {
        fill(dst, bytes, regs[R_EAX], size);
    } else if ((uintptr_t)dst - (uintptr_t)src >= bytes) {
        memmove(dst, src, bytes);
        regs[R_ESI] += bytes;
    } else {
        /* Later iterations read what earlier ones wrote. */
        return 0;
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
    uint64_t left = MIN(env->regs[R_ECX] - 1, tally_room(cpu, charge));

    if (env->df < 0) {
        return;
    }
    while (left) {
        uint64_t count = rep_page(env, size, is_movs, left, GETPC());

        if (!count) {
            break;
        }
        /* Now, since the next page may hold this very block, and unwind it. */
        cpu->neg.tally.budget -= count * charge;
        cpu->neg.tally.side[TALLY_SIDE_REPEAT] += count;
        left -= count;
    }
}
