/*
 * Telling the model of the caches and TLBs what translated code does
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_TALLY_MEMORY_H
#define ACCEL_TCG_TALLY_MEMORY_H

#include "exec/memopidx.h"
#include "hw/core/cpu.h"

/* The rest may be called only if this is true. */
static inline bool tally_memory_is_on(CPUState *cpu)
{
    return unlikely(cpu->neg.tally.recent);
}

/*
 * A load or store of RAM within one page, before it is made.  Returns whether
 * it missed.  Like a fault, this may unwind to @ra, to start the instruction
 * again.
 */
bool tally_memory_access(CPUState *cpu, MMUAccessType type, vaddr addr,
                         unsigned size, const CPUTLBEntryFull *full,
                         uintptr_t ra);

/* The same for translated code, which has yet to look in the soft TLB. */
void tally_memory_ahead(CPUArchState *env, vaddr addr, MemOpIdx oi,
                        uintptr_t ra, MMUAccessType type);

/* The guest has flushed its TLB. */
void tally_memory_flush(CPUState *cpu);
void tally_memory_flush_page(CPUState *cpu, vaddr addr);

#endif
