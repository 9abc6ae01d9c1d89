/*
 * The caches and TLBs, loaded from a saved state that holds anything at all
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/model/memory.h"
#include "tests/fuzz/fuzz.h"

/* One of these is unplugged, so a state can name a sharer that is not there. */
#define MAX_CPUS 3

static void damage(Bytes *in, MemoryState state)
{
    size_t at = take(in, 2) % state.count, count = 1 + take(in, 1);
    uint64_t word = take(in, 1 + take(in, 1) % 8);

    for (; count && at < state.count; count--) {
        state.words[at++] = word;
    }
}

static void step(Bytes *in, MemoryCpu *cpu)
{
    static const unsigned page_bits[] = { 12, 21, 22, 30 };
    unsigned choice = take(in, 1) % 8, bits = PICK(in, page_bits);
    uint64_t physical = take(in, 2) << MEMORY_LINE_BITS;
    uint64_t virtual = physical ^ take(in, 1) << 56;

    if (choice < MEMORY_ACCESS_COUNT) {
        memory_access(cpu, choice, virtual, physical, bits);
    } else if (choice == 3) {
        memory_flush_line(cpu, physical);
    } else if (choice == 4) {
        memory_flush_page(cpu, virtual);
    } else if (choice == 5) {
        memory_flush_tlbs(cpu);
    } else {
        damage(in, choice == 6 ? cpu->state : cpu->bus->state);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Bytes input = { data, size }, *in = &input;
    MemoryShape shape = { .prefetch = take(in, 1) % 2 };
    MemoryCpu *cpus[MAX_CPUS - 1];
    MemoryBus *bus;

    for (MemoryUnit unit = 0; unit < MEMORY_UNIT_COUNT; unit++) {
        unsigned choice = take(in, 1);

        shape.sets[unit] = unit <= MEMORY_L1D ? MEMORY_RECENT : 1 << choice % 4;
        shape.ways[unit] = 1 + choice / 4 % 4;
    }
    bus = memory_bus_new(&shape, MAX_CPUS);
    for (unsigned i = 0; i < G_N_ELEMENTS(cpus); i++) {
        cpus[i] = memory_cpu_new(bus, i);
    }
    while (in->size) {
        step(in, PICK(in, cpus));
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(cpus); i++) {
        memory_cpu_free(cpus[i]);
    }
    memory_bus_free(bus);
    return 0;
}
