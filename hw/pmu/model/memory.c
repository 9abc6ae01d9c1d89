/*
 * A model of the caches and TLBs
 *
 * The last-level cache holds every line of the L1 data and L2 caches, and notes
 * who may have it, so that a store visits only those.  A line's flag means:
 *
 *   in the L1 data cache   no other vCPU has it, so a store need not ask
 *   in the L2 cache        it was prefetched, and is yet to be used
 *   in the last level      it was written, and no other vCPU has read it since
 *
 * Nothing but its own fetches changes an L1 instruction cache.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/model/memory.h"

#include <glib.h>

#define SHARER_BITS 64

/* A TLB's key is a page's number, and above that its size. */
#define KEY_SIZE_SHIFT 56

typedef enum Level {
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_LLC,
    LEVEL_PEER,
    LEVEL_MEMORY,
    LEVEL_COUNT,
} Level;

static const PMUQuantities found_in[MEMORY_ACCESS_COUNT][LEVEL_COUNT] = {
    [MEMORY_LOAD] = { 0, Q(LOADS_FROM_L2), Q(LOADS_FROM_LLC),
                      Q(LOADS_FROM_PEER), Q(LOADS_FROM_MEMORY) },
    [MEMORY_STORE] = { 0, Q(STORES_FROM_L2), Q(STORES_FROM_LLC),
                       Q(STORES_FROM_PEER), Q(STORES_FROM_MEMORY) },
    [MEMORY_FETCH] = { 0, Q(CODE_FROM_L2), Q(CODE_FROM_LLC), Q(CODE_FROM_LLC),
                       Q(CODE_FROM_MEMORY) },
};

static const PMUQuantities stlb_hit[MEMORY_ACCESS_COUNT] = {
    Q(LOAD_STLB_HITS), Q(STORE_STLB_HITS), Q(CODE_STLB_HITS)
};

static const PMUQuantities walk[MEMORY_ACCESS_COUNT] = { Q(LOAD_WALKS),
                                                         Q(STORE_WALKS),
                                                         Q(CODE_WALKS) };

static size_t size_of(const MemoryShape *shape, MemoryUnit unit)
{
    return (size_t)shape->sets[unit] * shape->ways[unit];
}

static Cache cache_at(uint64_t *words, const MemoryShape *shape,
                      MemoryUnit unit)
{
    return (Cache){ words, shape->sets[unit] - 1, shape->ways[unit] };
}

static MemoryState state_new(size_t count)
{
    return (MemoryState){ g_new0(uint64_t, count), count };
}

MemoryBus *memory_bus_new(const MemoryShape *shape, unsigned max_cpus)
{
    MemoryBus *bus = g_new(MemoryBus, 1);

    bus->state = state_new(2 * size_of(shape, MEMORY_LLC));
    bus->shape = *shape;
    bus->llc = cache_at(bus->state.words, shape, MEMORY_LLC);
    bus->sharers = bus->state.words + size_of(shape, MEMORY_LLC);
    bus->cpus = g_new0(MemoryCpu *, max_cpus);
    bus->max_cpus = max_cpus;
    return bus;
}

void memory_bus_free(MemoryBus *bus)
{
    g_free(bus->state.words);
    g_free(bus->cpus);
    g_free(bus);
}

MemoryCpu *memory_cpu_new(MemoryBus *bus, unsigned index)
{
    MemoryCpu *cpu = g_new(MemoryCpu, 1);
    size_t starts[MEMORY_LLC + 1] = { MEMORY_ACCESS_COUNT * MEMORY_RECENT };

    for (MemoryUnit unit = 0; unit < MEMORY_LLC; unit++) {
        starts[unit + 1] = starts[unit] + size_of(&bus->shape, unit);
    }
    cpu->state = state_new(starts[MEMORY_LLC]);
    cpu->recent = (void *)cpu->state.words;
    for (MemoryUnit unit = 0; unit < MEMORY_LLC; unit++) {
        cpu->unit[unit] =
            cache_at(cpu->state.words + starts[unit], &bus->shape, unit);
    }
    cpu->bus = bus;
    cpu->index = index;
    return bus->cpus[index] = cpu;
}

void memory_cpu_free(MemoryCpu *cpu)
{
    cpu->bus->cpus[cpu->index] = NULL;
    g_free(cpu->state.words);
    g_free(cpu);
}

static uint64_t sharer_bit(const MemoryCpu *cpu)
{
    return UINT64_C(1) << cpu->index % SHARER_BITS;
}

static uint64_t *sharers_of(const MemoryBus *bus, const uint64_t *entry)
{
    return bus->sharers + (entry - bus->llc.entries);
}

/* These two return whether the vCPU had the line. */
static bool invalidate(MemoryCpu *cpu, uint64_t line)
{
    bool in_l1 = cache_remove(&cpu->unit[MEMORY_L1D], line);

    if (in_l1) {
        cpu->recent[MEMORY_LOAD][line % MEMORY_RECENT] = 0;
        cpu->recent[MEMORY_STORE][line % MEMORY_RECENT] = 0;
    }
    return cache_remove(&cpu->unit[MEMORY_L2], line) || in_l1;
}

static bool disown(MemoryCpu *cpu, uint64_t line)
{
    const Cache *l1 = &cpu->unit[MEMORY_L1D], *l2 = &cpu->unit[MEMORY_L2];
    unsigned way = cache_find(l1, line);

    if (way < l1->ways) {
        cache_set(l1, line)[way] &= ~CACHE_FLAG;
        cpu->recent[MEMORY_STORE][line % MEMORY_RECENT] = 0;
    }
    return way < l1->ways || cache_find(l2, line) < l2->ways;
}

/*
 * Apply one of those to all @sharers but @except; returns whether any had it.
 */
static bool snoop(const MemoryBus *bus, uint64_t sharers,
                  const MemoryCpu *except, uint64_t line,
                  bool (*apply)(MemoryCpu *cpu, uint64_t line))
{
    bool found = false;

    for (; sharers; sharers &= sharers - 1) {
        for (unsigned i = __builtin_ctzll(sharers); i < bus->max_cpus;
             i += SHARER_BITS) {
            if (bus->cpus[i] && bus->cpus[i] != except) {
                found |= apply(bus->cpus[i], line);
            }
        }
    }
    return found;
}

static Level read_llc(MemoryCpu *cpu, uint64_t line)
{
    const MemoryBus *bus = cpu->bus;
    uint64_t *entry = cache_set(&bus->llc, line);
    uint64_t *sharers = sharers_of(bus, entry);
    uint64_t victim, before;
    unsigned way = cache_use(&bus->llc, line, &victim);
    bool hit = way < bus->llc.ways;

    if (bus->max_cpus == 1) {
        /* Spare the host a second line of its own cache. */
        if (!hit && victim) {
            invalidate(cpu, cache_key(victim));
        }
        return hit ? LEVEL_LLC : LEVEL_MEMORY;
    }
    way -= !hit;
    before = sharers[way];
    memmove(sharers + 1, sharers, way * sizeof(*sharers));
    sharers[0] = sharer_bit(cpu) | (hit ? before : 0);

    if (!hit) {
        snoop(bus, before, NULL, cache_key(victim), invalidate);
        return LEVEL_MEMORY;
    }
    if (*entry & CACHE_FLAG) {
        *entry &= ~CACHE_FLAG;
        return snoop(bus, before, cpu, line, disown) ? LEVEL_PEER : LEVEL_LLC;
    }
    return LEVEL_LLC;
}

/* Returns whether another vCPU had to give it up. */
static G_GNUC_NO_INLINE bool take_ownership(MemoryCpu *cpu, uint64_t line)
{
    const MemoryBus *bus = cpu->bus;
    uint64_t *entry, before;
    unsigned way;

    if (bus->max_cpus == 1) {
        return false;
    }
    way = cache_find(&bus->llc, line);
    if (way == bus->llc.ways) {
        return false;
    }
    entry = cache_set(&bus->llc, line) + way;
    before = *sharers_of(bus, entry);
    *sharers_of(bus, entry) = sharer_bit(cpu);
    *entry |= CACHE_FLAG;
    return snoop(bus, before, cpu, line, invalidate);
}

static G_GNUC_NO_INLINE PMUQuantities prefetch(MemoryCpu *cpu, uint64_t line)
{
    const Cache *l2 = &cpu->unit[MEMORY_L2];
    Level level;

    if (line % MEMORY_RECENT == 0 || cache_find(l2, line) < l2->ways) {
        return 0;
    }
    level = read_llc(cpu, line);
    cache_hit(l2, line);
    *cache_set(l2, line) |= CACHE_FLAG;
    return level == LEVEL_MEMORY ? Q(PREFETCHES_FROM_MEMORY) :
                                   Q(PREFETCHES_FROM_LLC);
}

/* Sets @streaming if the line was missing, or there only by a prefetch. */
static G_GNUC_NO_INLINE Level read_l2(MemoryCpu *cpu, uint64_t line,
                                      bool *streaming)
{
    const Cache *l2 = &cpu->unit[MEMORY_L2];
    uint64_t *entry = cache_set(l2, line);

    if (!cache_hit(l2, line)) {
        *streaming = true;
        return read_llc(cpu, line);
    }
    *streaming = *entry & CACHE_FLAG;
    *entry &= ~CACHE_FLAG;
    return LEVEL_L2;
}

static PMUQuantities access_data(MemoryCpu *cpu, MemoryAccess access,
                                 uint64_t line, uint64_t recent)
{
    const Cache *l1 = &cpu->unit[MEMORY_L1D];
    uint64_t *entry = cache_set(l1, line);
    bool streaming = false;
    Level level =
        cache_hit(l1, line) ? LEVEL_L1 : read_l2(cpu, line, &streaming);

    if (access == MEMORY_STORE && !(*entry & CACHE_FLAG)) {
        *entry |= CACHE_FLAG;
        if (take_ownership(cpu, line)) {
            level = MAX(level, LEVEL_LLC);
        }
    }
    cpu->recent[MEMORY_LOAD][line % MEMORY_RECENT] = recent;
    cpu->recent[MEMORY_STORE][line % MEMORY_RECENT] =
        *entry & CACHE_FLAG ? recent : 0;

    return found_in[access][level] |
           (streaming && cpu->bus->shape.prefetch ? prefetch(cpu, line + 1) :
                                                    0);
}

static PMUQuantities access_code(MemoryCpu *cpu, uint64_t line, uint64_t recent)
{
    bool streaming;

    cpu->recent[MEMORY_FETCH][line % MEMORY_RECENT] = recent;
    return cache_hit(&cpu->unit[MEMORY_L1I], line) ?
               0 :
               found_in[MEMORY_FETCH][read_l2(cpu, line, &streaming)];
}

static uint64_t page_key(uint64_t virtual, unsigned page_bits)
{
    return virtual >> page_bits | (uint64_t)page_bits << KEY_SIZE_SHIFT;
}

PMUQuantities memory_access(MemoryCpu *cpu, MemoryAccess access,
                            uint64_t virtual, uint64_t physical,
                            unsigned page_bits)
{
    uint64_t recent = virtual | (MEMORY_LINE - 1);
    uint64_t line = physical >> MEMORY_LINE_BITS;
    uint64_t page = page_key(virtual, page_bits);
    bool is_code = access == MEMORY_FETCH;
    PMUQuantities misses = 0;

    if (cpu->recent[access][line % MEMORY_RECENT] == recent) {
        return 0;
    }
    if (!cache_hit(&cpu->unit[is_code ? MEMORY_ITLB : MEMORY_DTLB], page)) {
        misses = cache_hit(&cpu->unit[MEMORY_STLB], page) ? stlb_hit[access] :
                                                            walk[access];
    }
    return misses | (is_code ? access_code(cpu, line, recent) :
                               access_data(cpu, access, line, recent));
}

void memory_flush_line(MemoryCpu *cpu, uint64_t physical)
{
    const MemoryBus *bus = cpu->bus;
    const Cache sharers = { bus->sharers, bus->llc.set_mask, bus->llc.ways };
    uint64_t line = physical >> MEMORY_LINE_BITS;
    unsigned way = cache_find(&bus->llc, line);

    if (way < bus->llc.ways) {
        snoop(bus, cache_set(&sharers, line)[way] | sharer_bit(cpu), NULL, line,
              invalidate);
        cache_free_way(&bus->llc, line, way);
        cache_free_way(&sharers, line, way);
    }
}

static void forget_recent(MemoryCpu *cpu)
{
    memset(cpu->recent, 0, MEMORY_ACCESS_COUNT * sizeof(*cpu->recent));
}

void memory_flush_tlbs(MemoryCpu *cpu)
{
    for (MemoryUnit unit = MEMORY_ITLB; unit <= MEMORY_STLB; unit++) {
        memset(cpu->unit[unit].entries, 0,
               size_of(&cpu->bus->shape, unit) * sizeof(uint64_t));
    }
    forget_recent(cpu);
}

void memory_flush_page(MemoryCpu *cpu, uint64_t virtual)
{
    static const unsigned page_bits[] = { 12, 21, 22, 30 };

    for (MemoryUnit unit = MEMORY_ITLB; unit <= MEMORY_STLB; unit++) {
        for (size_t i = 0; i < G_N_ELEMENTS(page_bits); i++) {
            cache_remove(&cpu->unit[unit], page_key(virtual, page_bits[i]));
        }
    }
    forget_recent(cpu);
}
