/*
 * A model of the caches and TLBs
 *
 * It is told of accesses and says which misses they are; the data is elsewhere.
 * docs/models.md specifies it.  All vCPUs on one MemoryBus belong to one
 * thread.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_MODEL_MEMORY_H
#define HW_PMU_MODEL_MEMORY_H

#include <stddef.h>

#include "hw/pmu/model/cache.h"
#include "hw/pmu/quantities.h"

#define MEMORY_LINE_BITS 6
#define MEMORY_LINE      (1 << MEMORY_LINE_BITS)

/* The lines of a page.  An L1 cache must have at least as many sets. */
#define MEMORY_RECENT 64

typedef enum MemoryUnit {
    MEMORY_L1I,
    MEMORY_L1D,
    MEMORY_L2,
    MEMORY_ITLB,
    MEMORY_DTLB,
    MEMORY_STLB,
    MEMORY_LLC, /* the one that is shared */
    MEMORY_UNIT_COUNT,
} MemoryUnit;

typedef struct MemoryShape {
    uint32_t sets[MEMORY_UNIT_COUNT]; /* each a power of two */
    uint32_t ways[MEMORY_UNIT_COUNT];
    bool prefetch;
} MemoryShape;

typedef enum MemoryAccess {
    MEMORY_LOAD,
    MEMORY_STORE,
    MEMORY_FETCH,
    MEMORY_ACCESS_COUNT,
} MemoryAccess;

/* The whole of a model's state.  Any contents are safe. */
typedef struct MemoryState {
    uint64_t *words;
    size_t count;
} MemoryState;

typedef struct MemoryBus {
    MemoryState state;
    MemoryShape shape;
    Cache llc;
    uint64_t *sharers; /* beside each entry: a bit for each vCPU, modulo 64 */
    struct MemoryCpu **cpus;
    unsigned max_cpus;
} MemoryBus;

typedef struct MemoryCpu {
    MemoryState state;
    /*
     * By the line's place in its page, the virtual address of the last byte of
     * a line that this kind of access would find first in its set.  Such an
     * access changes nothing, so translated code need not report it.
     */
    uint64_t (*recent)[MEMORY_RECENT];
    Cache unit[MEMORY_LLC];
    MemoryBus *bus;
    unsigned index;
} MemoryCpu;

MemoryBus *memory_bus_new(const MemoryShape *shape, unsigned max_cpus);
void memory_bus_free(MemoryBus *bus);

MemoryCpu *memory_cpu_new(MemoryBus *bus, unsigned index);
void memory_cpu_free(MemoryCpu *cpu);

/* An access within one line, of a page that has 2^@page_bits bytes. */
PMUQuantities memory_access(MemoryCpu *cpu, MemoryAccess access,
                            uint64_t virtual, uint64_t physical,
                            unsigned page_bits);

/* CLFLUSH. */
void memory_flush_line(MemoryCpu *cpu, uint64_t physical);

void memory_flush_tlbs(MemoryCpu *cpu);
void memory_flush_page(MemoryCpu *cpu, uint64_t virtual);

#endif
