/*
 * A set-associative cache of keys, which evicts the least recently used
 *
 * Each set is kept in order of use, the newest first and any free entries last.
 * An entry has room for one flag.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_MODEL_CACHE_H
#define HW_PMU_MODEL_CACHE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CACHE_FLAG UINT64_C(1)

typedef struct Cache {
    uint64_t *entries;
    uint32_t set_mask;
    uint32_t ways;
} Cache;

static inline uint64_t *cache_set(const Cache *cache, uint64_t key)
{
    return cache->entries + (key & cache->set_mask) * cache->ways;
}

/* Never 0, which is a free entry. */
static inline uint64_t cache_entry(uint64_t key)
{
    return (key + 1) << 1;
}

static inline uint64_t cache_key(uint64_t entry)
{
    return (entry >> 1) - 1;
}

/* The way that holds @key, or else the number of ways. */
static inline unsigned cache_find(const Cache *cache, uint64_t key)
{
    const uint64_t *set = cache_set(cache, key);
    unsigned way = 0;

    while (way < cache->ways && (set[way] & ~CACHE_FLAG) != cache_entry(key)) {
        way++;
    }
    return way;
}

/*
 * Make @key the first of its set, with its flag if it was there.  Returns what
 * cache_find() would have; if it was not there, @victim is what made room.
 */
static inline unsigned cache_use(const Cache *cache, uint64_t key,
                                 uint64_t *victim)
{
    uint64_t *set = cache_set(cache, key);
    uint64_t wanted = cache_entry(key), newer = wanted;
    unsigned way, ways = cache->ways;

    for (way = 0; way < ways; way++) {
        uint64_t entry = set[way];

        set[way] = newer;
        newer = entry;
        if ((entry & ~CACHE_FLAG) == wanted) {
            set[0] = entry;
            break;
        }
    }
    *victim = newer;
    return way;
}

static inline bool cache_hit(const Cache *cache, uint64_t key)
{
    uint64_t victim;

    return *cache_set(cache, key) == cache_entry(key) ||
           cache_use(cache, key, &victim) < cache->ways;
}

static inline void cache_free_way(const Cache *cache, uint64_t key,
                                  unsigned way)
{
    uint64_t *set = cache_set(cache, key);

    memmove(set + way, set + way + 1, (cache->ways - 1 - way) * sizeof(*set));
    set[cache->ways - 1] = 0;
}

/* Returns whether it was there. */
static inline bool cache_remove(const Cache *cache, uint64_t key)
{
    unsigned way = cache_find(cache, key);

    if (way < cache->ways) {
        cache_free_way(cache, key, way);
    }
    return way < cache->ways;
}

#endif
