/*
 * Lockstep: a TLB whose contents are the guest's doing alone
 *
 * Open-addressed hash tables that never evict, one of them for global pages.
 * The guest sees only which keys they hold and their values, so their size and
 * layout are free to vary.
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
FIELD(VALUE, GLOBAL, 8, 1) /* in a saved state, to tell the tables apart */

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

typedef struct Table {
    Entry *entries;
    unsigned bits;
    unsigned generation;
    uint32_t count;
    uint32_t spaces; /* those in use, one bit each */
} Table;

typedef struct LockstepTLB {
    Table local, global;
} LockstepTLB;

static void allocate(Table *table, unsigned bits)
{
    table->entries = g_new0(Entry, 1 << bits);
    table->bits = bits;
}

static bool is_live(const Table *table, const Entry *entry)
{
    return FIELD_EX64(entry->key, KEY, GENERATION) == table->generation;
}

/* The entry that has @key, or else the free one where it belongs. */
static Entry *find(const Table *table, uint64_t key)
{
    /* Fibonacci hashing, but neighbouring pages share a cache line. */
    uint64_t page = key >> TARGET_PAGE_BITS;
    uint64_t group = page >> 2 << 5 | FIELD_EX64(key, KEY, SPACE);
    size_t i = (group * UINT64_C(0x9e3779b97f4a7c15) >> (64 - table->bits)) ^
               (page & 3);

    key = FIELD_DP64(key, KEY, GENERATION, table->generation);
    while (table->entries[i].key != key && is_live(table, &table->entries[i])) {
        i = (i + 1) & ((1 << table->bits) - 1);
    }
    return &table->entries[i];
}

static void grow(Table *table)
{
    g_autofree Entry *old = table->entries;
    size_t size = (size_t)1 << table->bits;

    allocate(table, table->bits + 1);
    for (size_t i = 0; i < size; i++) {
        if (is_live(table, &old[i])) {
            *find(table, old[i].key) = old[i];
        }
    }
}

static Entry *find_or_add(Table *table, uint64_t key)
{
    Entry *entry;

    if (table->count >= 1u << (table->bits - 1)) {
        grow(table);
    }
    entry = find(table, key);
    if (!is_live(table, entry)) {
        entry->key = FIELD_DP64(key, KEY, GENERATION, table->generation);
        entry->value = 0;
        table->spaces |= 1 << FIELD_EX64(key, KEY, SPACE);
        table->count++;
    }
    return entry;
}

static uint64_t make_key(vaddr addr, unsigned space)
{
    uint64_t size = space < SPACE_LARGE ? TARGET_PAGE_SIZE :
                                          large_sizes[space - SPACE_LARGE];

    return (addr & -size) | space;
}

static Table *table_for(LockstepTLB *tlb, bool global)
{
    return global ? &tlb->global : &tlb->local;
}

static uint64_t value_of(const Table *table, uint64_t key)
{
    const Entry *entry = find(table, key);

    return is_live(table, entry) ? entry->value : 0;
}

bool lockstep_tlb_lookup(CPUState *cpu, vaddr addr, MMUAccessType access,
                         int mmu_idx, hwaddr *paddr, int *prot, int *page_size,
                         bool *global)
{
    uint64_t key = make_key(addr, mmu_idx);
    uint64_t value = value_of(&cpu->lockstep_tlb->local, key);

    *global = !value;
    if (*global) {
        value = value_of(&cpu->lockstep_tlb->global, key);
    }
    *paddr = value & -TARGET_PAGE_SIZE;
    *prot = FIELD_EX64(value, VALUE, PROTECTION);
    *page_size = 1 << FIELD_EX64(value, VALUE, PAGE_BITS);
    return *prot & 1 << access;
}

static void insert(LockstepTLB *tlb, vaddr addr, int mmu_idx, hwaddr paddr,
                   int prot, uint64_t page_size, bool global)
{
    Table *table = table_for(tlb, global);
    uint64_t key = make_key(addr, mmu_idx);

    find(table_for(tlb, !global), key)->value = 0;
    find_or_add(table, key)->value = (paddr & -TARGET_PAGE_SIZE) | prot |
                                     ctz64(page_size)
                                         << R_VALUE_PAGE_BITS_SHIFT;
    for (unsigned i = 0; i < ARRAY_SIZE(large_sizes); i++) {
        if (page_size == large_sizes[i]) {
            find_or_add(table, make_key(addr, SPACE_LARGE + i));
        }
    }
}

/*
 * Keep the page that is being run.  Whether that would be walked again depends
 * on which of its jumps are linked, and so on the host.
 */
static void make_room(CPUState *cpu)
{
    int mmu_idx = cpu_mmu_index(cpu, true);
    vaddr pc = cpu->cc->get_pc(cpu);
    int prot, page_size;
    bool global, mapped;
    hwaddr paddr;

    mapped = lockstep_tlb_lookup(cpu, pc, MMU_INST_FETCH, mmu_idx, &paddr,
                                 &prot, &page_size, &global);
    lockstep_tlb_flush(cpu);
    tlb_flush_unseen(cpu);
    if (mapped) {
        insert(cpu->lockstep_tlb, pc, mmu_idx, paddr, prot, page_size, global);
    }
}

void lockstep_tlb_insert(CPUState *cpu, vaddr addr, int mmu_idx, hwaddr paddr,
                         int prot, uint64_t page_size, bool global)
{
    LockstepTLB *tlb = cpu->lockstep_tlb;

    /* This adds up to two entries. */
    if (tlb->local.count + tlb->global.count + 2 > CAPACITY) {
        make_room(cpu);
    }
    insert(tlb, addr, mmu_idx, paddr, prot, page_size, global);
}

static void reset(Table *table)
{
    g_free(table->entries);
    allocate(table, MIN_BITS);
    table->generation = 1;
}

static void flush(Table *table)
{
    if (table->count && ++table->generation == 1 << R_KEY_GENERATION_LENGTH) {
        reset(table);
    }
    table->count = 0;
    table->spaces = 0;
}

void lockstep_tlb_flush_local(CPUState *cpu)
{
    flush(&cpu->lockstep_tlb->local);
}

void lockstep_tlb_flush(CPUState *cpu)
{
    flush(&cpu->lockstep_tlb->local);
    flush(&cpu->lockstep_tlb->global);
}

static bool flush_page(Table *table, vaddr addr)
{
    for (uint32_t spaces = table->spaces; spaces; spaces &= spaces - 1) {
        unsigned space = ctz32(spaces);
        Entry *entry = find(table, make_key(addr, space));

        if (space >= SPACE_LARGE && is_live(table, entry)) {
            return false;
        }
        entry->value = 0;
    }
    return true;
}

bool lockstep_tlb_flush_page(CPUState *cpu, vaddr addr)
{
    return flush_page(&cpu->lockstep_tlb->local, addr) &&
           flush_page(&cpu->lockstep_tlb->global, addr);
}

static void put_table(QEMUFile *f, const Table *table, uint64_t mark)
{
    for (size_t i = 0; i < (size_t)1 << table->bits; i++) {
        const Entry *entry = &table->entries[i];

        if (is_live(table, entry)) {
            qemu_put_be64(f, entry->key & ~(uint64_t)R_KEY_GENERATION_MASK);
            qemu_put_be64(f, entry->value | mark);
        }
    }
}

static int put_entries(QEMUFile *f, void *opaque, size_t size,
                       const VMStateField *field, JSONWriter *vmdesc)
{
    const LockstepTLB *tlb = opaque;

    qemu_put_be32(f, tlb->local.count + tlb->global.count);
    put_table(f, &tlb->local, 0);
    put_table(f, &tlb->global, R_VALUE_GLOBAL_MASK);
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
        uint64_t value = qemu_get_be64(f);

        if (FIELD_EX64(key, KEY, SPACE) >= SPACE_COUNT) {
            return -EINVAL;
        }
        find_or_add(table_for(opaque, value & R_VALUE_GLOBAL_MASK), key)
            ->value = FIELD_DP64(value, VALUE, GLOBAL, 0);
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

    reset(&tlb->local);
    reset(&tlb->global);
    cpu->lockstep_tlb = tlb;
    vmstate_register(NULL, cpu->cpu_index, &vmstate_lockstep_tlb, tlb);
}

void lockstep_tlb_destroy(CPUState *cpu)
{
    LockstepTLB *tlb = g_steal_pointer(&cpu->lockstep_tlb);

    vmstate_unregister(NULL, &vmstate_lockstep_tlb, tlb);
    g_free(tlb->local.entries);
    g_free(tlb->global.entries);
    g_free(tlb);
}
