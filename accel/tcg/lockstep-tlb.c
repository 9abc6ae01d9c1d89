/*
 * Lockstep: a TLB whose contents are the guest's doing alone
 *
 * An open-addressed hash table that never evicts.  The guest sees only which
 * keys it holds and their values, so its size and layout are free to vary.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/lockstep-tlb.h"
#include "cpu.h"
#include "exec/cputlb.h"
#include "migration/qemu-file-types.h"
#include "migration/vmstate.h"
#include "hw/registerfields.h"

/*
 * A key is a virtual page and a space: an MMU index, or one that marks the
 * large pages in use.  Only keys of the current generation exist, which makes a
 * flush an increment.
 */
FIELD(KEY, SPACE, 0, 5)
FIELD(KEY, GENERATION, 5, 7)

FIELD(VALUE, PROTECTION, 0, 3)
FIELD(VALUE, PAGE_BITS, 3, 5)

#define SPACE_LARGE NB_MMU_MODES

static const uint64_t large_sizes[] = { 1 << 21, 1 << 22, 1 << 30 };

#define SPACE_COUNT (SPACE_LARGE + ARRAY_SIZE(large_sizes))

#define MIN_BITS 9

/* A gigabyte of pages, after which the TLB flushes itself. */
#define CAPACITY (1 << 18)

typedef struct Entry {
    uint64_t key;
    uint64_t value; /* a physical page and those fields; 0 once flushed */
} Entry;

typedef struct LockstepTLB {
    Entry *entries;
    unsigned bits;
    unsigned generation;
    uint32_t count;
    uint32_t spaces; /* those in use, one bit each */
} LockstepTLB;

static void allocate(LockstepTLB *tlb, unsigned bits)
{
    tlb->entries = g_new0(Entry, 1 << bits);
    tlb->bits = bits;
}

static bool is_live(const LockstepTLB *tlb, const Entry *entry)
{
    return FIELD_EX64(entry->key, KEY, GENERATION) == tlb->generation;
}

/* The entry that has @key, or else the free one where it belongs. */
static Entry *find(const LockstepTLB *tlb, uint64_t key)
{
    /* Fibonacci hashing, but neighbouring pages share a cache line. */
    uint64_t page = key >> TARGET_PAGE_BITS;
    uint64_t group = page >> 2 << 5 | FIELD_EX64(key, KEY, SPACE);
    size_t i =
        (group * UINT64_C(0x9e3779b97f4a7c15) >> (64 - tlb->bits)) ^ (page & 3);

    key = FIELD_DP64(key, KEY, GENERATION, tlb->generation);
    while (tlb->entries[i].key != key && is_live(tlb, &tlb->entries[i])) {
        i = (i + 1) & ((1 << tlb->bits) - 1);
    }
    return &tlb->entries[i];
}

static void grow(LockstepTLB *tlb)
{
    g_autofree Entry *old = tlb->entries;
    size_t size = (size_t)1 << tlb->bits;

    allocate(tlb, tlb->bits + 1);
    for (size_t i = 0; i < size; i++) {
        if (is_live(tlb, &old[i])) {
            *find(tlb, old[i].key) = old[i];
        }
    }
}

static Entry *find_or_add(LockstepTLB *tlb, uint64_t key)
{
    Entry *entry;

    if (tlb->count >= 1u << (tlb->bits - 1)) {
        grow(tlb);
    }
    entry = find(tlb, key);
    if (!is_live(tlb, entry)) {
        entry->key = FIELD_DP64(key, KEY, GENERATION, tlb->generation);
        entry->value = 0;
        tlb->spaces |= 1 << FIELD_EX64(key, KEY, SPACE);
        tlb->count++;
    }
    return entry;
}

static uint64_t make_key(vaddr addr, unsigned space)
{
    uint64_t size = space < SPACE_LARGE ? TARGET_PAGE_SIZE :
                                          large_sizes[space - SPACE_LARGE];

    return (addr & -size) | space;
}

bool lockstep_tlb_lookup(CPUState *cpu, vaddr addr, MMUAccessType access,
                         int mmu_idx, hwaddr *paddr, int *prot, int *page_size)
{
    const Entry *entry = find(cpu->lockstep_tlb, make_key(addr, mmu_idx));

    *paddr = entry->value & -TARGET_PAGE_SIZE;
    *prot = FIELD_EX64(entry->value, VALUE, PROTECTION);
    *page_size = 1 << FIELD_EX64(entry->value, VALUE, PAGE_BITS);
    return is_live(cpu->lockstep_tlb, entry) && (*prot & 1 << access);
}

void lockstep_tlb_insert(CPUState *cpu, vaddr addr, int mmu_idx, hwaddr paddr,
                         int prot, uint64_t page_size)
{
    LockstepTLB *tlb = cpu->lockstep_tlb;

    /* This adds up to two entries. */
    if (tlb->count + 2 > CAPACITY) {
        lockstep_tlb_flush(cpu);
        tlb_flush_unseen(cpu);
    }

    find_or_add(tlb, make_key(addr, mmu_idx))->value =
        (paddr & -TARGET_PAGE_SIZE) | prot |
        ctz64(page_size) << R_VALUE_PAGE_BITS_SHIFT;
    for (unsigned i = 0; i < ARRAY_SIZE(large_sizes); i++) {
        if (page_size == large_sizes[i]) {
            find_or_add(tlb, make_key(addr, SPACE_LARGE + i));
        }
    }
}

void lockstep_tlb_flush(CPUState *cpu)
{
    LockstepTLB *tlb = cpu->lockstep_tlb;

    if (tlb->count && ++tlb->generation == 1 << R_KEY_GENERATION_LENGTH) {
        g_free(tlb->entries);
        allocate(tlb, MIN_BITS);
        tlb->generation = 1;
    }
    tlb->count = 0;
    tlb->spaces = 0;
}

bool lockstep_tlb_flush_page(CPUState *cpu, vaddr addr)
{
    LockstepTLB *tlb = cpu->lockstep_tlb;

    for (uint32_t spaces = tlb->spaces; spaces; spaces &= spaces - 1) {
        unsigned space = ctz32(spaces);
        Entry *entry = find(tlb, make_key(addr, space));

        if (space >= SPACE_LARGE && is_live(tlb, entry)) {
            return false;
        }
        entry->value = 0;
    }
    return true;
}

static int put_entries(QEMUFile *f, void *opaque, size_t size,
                       const VMStateField *field, JSONWriter *vmdesc)
{
    const LockstepTLB *tlb = opaque;

    qemu_put_be32(f, tlb->count);
    for (size_t i = 0; i < (size_t)1 << tlb->bits; i++) {
        const Entry *entry = &tlb->entries[i];

        if (is_live(tlb, entry)) {
            qemu_put_be64(f, entry->key & ~(uint64_t)R_KEY_GENERATION_MASK);
            qemu_put_be64(f, entry->value);
        }
    }
    return 0;
}

/* Loading the CPU itself, which comes first, has flushed both TLBs. */
static int get_entries(QEMUFile *f, void *opaque, size_t size,
                       const VMStateField *field)
{
    uint32_t count = qemu_get_be32(f);

    if (count > CAPACITY) {
        return -EINVAL;
    }
    while (count--) {
        uint64_t key = qemu_get_be64(f);

        if (FIELD_EX64(key, KEY, SPACE) >= SPACE_COUNT) {
            return -EINVAL;
        }
        find_or_add(opaque, key)->value = qemu_get_be64(f);
    }
    return 0;
}

static const VMStateInfo vmstate_info_entries = {
    .name = "entries",
    .get = get_entries,
    .put = put_entries,
};

static const VMStateDescription vmstate_lockstep_tlb = {
    .name = "vpmu-lockstep-tlb",
    .version_id = 1,
    .minimum_version_id = 1,
    .fields =
        (const VMStateField[]){
            { .name = "entries",
              .info = &vmstate_info_entries,
              .flags = VMS_SINGLE },
            VMSTATE_END_OF_LIST(),
        },
};

void lockstep_tlb_create(CPUState *cpu)
{
    LockstepTLB *tlb = g_new0(LockstepTLB, 1);

    allocate(tlb, MIN_BITS);
    tlb->generation = 1;
    cpu->lockstep_tlb = tlb;
    vmstate_register(NULL, cpu->cpu_index, &vmstate_lockstep_tlb, tlb);
}

void lockstep_tlb_destroy(CPUState *cpu)
{
    LockstepTLB *tlb = g_steal_pointer(&cpu->lockstep_tlb);

    vmstate_unregister(NULL, &vmstate_lockstep_tlb, tlb);
    g_free(tlb->entries);
    g_free(tlb);
}
