/*
 * The model of the caches and TLBs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/model/memory.h"

#include <criterion/criterion.h>
#include <glib.h>

#define L1_SETS 64
#define L1_WAYS 2

/* Two of these share a bit among the sharers. */
#define CPUS 3
static const unsigned indexes[CPUS] = { 0, 1, 65 };

static MemoryCpu *cpus[CPUS];

static void build(uint32_t llc_sets, bool prefetch)
{
    const MemoryShape shape = {
        .sets = { L1_SETS, L1_SETS, 128, 2, 2, 4, llc_sets },
        .ways = { L1_WAYS, L1_WAYS, 4, 2, 2, 4, 8 },
        .prefetch = prefetch,
    };
    MemoryBus *bus = memory_bus_new(&shape, 66);

    for (int i = 0; i < CPUS; i++) {
        cpus[i] = memory_cpu_new(bus, indexes[i]);
    }
}

static PMUQuantities touch(int cpu, MemoryAccess access, uint64_t line)
{
    return memory_access(cpus[cpu], access, line * MEMORY_LINE,
                         line * MEMORY_LINE, 12);
}

#define assert_finds(cpu, access, line, expected) \
    cr_assert_eq(touch(cpu, access, line) & (Q_DEMAND | Q_PREFETCHES), expected)

Test(memory, a_line_changes_hands)
{
    build(1024, false);
    assert_finds(0, MEMORY_LOAD, 5, Q(LOADS_FROM_MEMORY));
    assert_finds(0, MEMORY_STORE, 5, 0);
    assert_finds(1, MEMORY_LOAD, 5, Q(LOADS_FROM_PEER));
    assert_finds(2, MEMORY_LOAD, 5, Q(LOADS_FROM_LLC));
    assert_finds(0, MEMORY_LOAD, 5, 0);
    assert_finds(1, MEMORY_STORE, 5, Q(STORES_FROM_LLC));
    assert_finds(2, MEMORY_STORE, 5, Q(STORES_FROM_PEER));
    memory_flush_line(cpus[0], 5 * MEMORY_LINE);
    assert_finds(2, MEMORY_STORE, 5, Q(STORES_FROM_MEMORY));
}

Test(memory, prefetching_stops_at_the_page)
{
    build(1024, true);
    assert_finds(0, MEMORY_LOAD, 61,
                 Q(LOADS_FROM_MEMORY) | Q(PREFETCHES_FROM_MEMORY));
    assert_finds(0, MEMORY_LOAD, 62,
                 Q(LOADS_FROM_L2) | Q(PREFETCHES_FROM_MEMORY));
    assert_finds(0, MEMORY_LOAD, 63, Q(LOADS_FROM_L2));
    assert_finds(0, MEMORY_FETCH, 64, Q(CODE_FROM_MEMORY));
}

Test(memory, a_flushed_page_is_walked_again)
{
    build(1024, false);
    cr_assert(touch(0, MEMORY_LOAD, 0) & Q(LOAD_WALKS));
    cr_assert(touch(0, MEMORY_FETCH, 0) & Q(CODE_STLB_HITS));
    cr_assert(touch(0, MEMORY_STORE, 65) & Q(STORE_WALKS));
    memory_flush_page(cpus[0], 0);
    cr_assert_eq(touch(0, MEMORY_LOAD, 0), Q(LOAD_WALKS));
    cr_assert_eq(touch(0, MEMORY_STORE, 65), 0);
    memory_flush_tlbs(cpus[0]);
    cr_assert_eq(touch(0, MEMORY_STORE, 65), Q(STORE_WALKS));
}

/* The naive L1 cache: when each line was last used, or 0 if it is not there. */
#define LINES (5 * L1_SETS)

static void naive_use(unsigned *used, unsigned line, unsigned now)
{
    unsigned held = 0, oldest = line;

    used[line] = now;
    for (unsigned other = line % L1_SETS; other < LINES; other += L1_SETS) {
        held += used[other] != 0;
        oldest = used[other] && used[other] < used[oldest] ? other : oldest;
    }
    if (held > L1_WAYS) {
        used[oldest] = 0;
    }
}

Test(memory, loads_hit_just_where_a_naive_cache_has_the_line)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static unsigned used[CPUS][LINES];
    unsigned wrong = 0, hits = 0;

    build(1024, true);
    for (unsigned now = 1; now < 500000; now++) {
        int cpu = g_rand_int_range(random, 0, CPUS);
        unsigned line = g_rand_int_range(random, 0, LINES);
        bool store = !g_rand_int_range(random, 0, 8);
        bool hit =
            !(touch(cpu, store ? MEMORY_STORE : MEMORY_LOAD, line) & Q_DATA);

        wrong += store ? hit && !used[cpu][line] : hit != !!used[cpu][line];
        hits += hit;
        for (int other = 0; store && other < CPUS; other++) {
            used[other][line] = 0;
        }
        naive_use(used[cpu], line, now);
    }
    cr_assert_eq(wrong, 0);
    cr_assert_gt(hits, 100000);
}

Test(memory, what_the_last_level_evicts_is_gone_everywhere)
{
    build(1, false);
    touch(0, MEMORY_LOAD, 0);
    for (uint64_t line = 1; line <= 8; line++) {
        assert_finds(0, MEMORY_LOAD, 0, 0);
        touch(2, MEMORY_LOAD, line);
    }
    assert_finds(0, MEMORY_LOAD, 0, Q(LOADS_FROM_MEMORY));
}
