/*
 * What a stretch of a guest's time costs its kernel
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/agent/cost.h"

#include <cpuid.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hw/pmu/guest-abi.h"

typedef struct Symbol {
    uint64_t address;
    const char *name;
} Symbol;

typedef struct Symbols {
    Symbol *list;
    size_t count;
} Symbols;

/* EDX:EAX and ECX:EBX. */
static Spot ask(uint32_t leaf, uint32_t request)
{
    uint32_t a, b, c, d;

    __cpuid_count(leaf, request, a, b, c, d);
    return (Spot){ (uint64_t)d << 32 | a, (uint64_t)c << 32 | b };
}

static uint64_t msr_writes(void)
{
    return ask(VPMU_CPUID_TRUTH, VPMU_TRUTH(VPMU_TRUTH_MSR_WRITES, 0)).address;
}

static void *resize(void *array, size_t count, size_t size)
{
    array = reallocarray(array, count + 1, size);
    if (!array) {
        err(2, "cannot hold the costs");
    }
    return array;
}

void cost_start(Cost *cost)
{
    cost->msr_writes -= msr_writes();
    ask(VPMU_CPUID_HOTSPOTS, VPMU_HOTSPOTS_START);
}

void cost_stop(Cost *cost)
{
    ask(VPMU_CPUID_HOTSPOTS, VPMU_HOTSPOTS_STOP);
    cost->msr_writes += msr_writes();
}

void cost_collect(Cost *cost)
{
    uint32_t count = ask(VPMU_CPUID_HOTSPOTS, VPMU_HOTSPOTS_STOP).address;

    cost->spots = resize(cost->spots, cost->spot_count + count, sizeof(Spot));
    for (uint32_t i = 0; i < count; i++) {
        Spot spot = ask(VPMU_CPUID_HOTSPOTS, i);

        cost->spots[cost->spot_count++] = spot;
        cost->instructions += spot.count;
    }
}

static int by_address(const void *a, const void *b)
{
    const Symbol *x = a, *y = b;

    return x->address != y->address ?
               (x->address > y->address) - (x->address < y->address) :
               strcmp(x->name, y->name);
}

/* A function's clones and parts, such as NAME.isra.0, count as the function. */
static Symbols read_symbols(void)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    Symbols symbols = { resize(NULL, 1, sizeof(Symbol)), 1 };
    size_t room = 1;
    char line[1024];

    symbols.list[0] = (Symbol){ 0, "unknown" };
    while (file && fgets(line, sizeof(line), file)) {
        uint64_t address;
        char type, *name;

        /* NOLINTNEXTLINE(cert-err34-c): an address fits. */
        if (sscanf(line, "%" SCNx64 " %c %m[^.\t\n]", &address, &type, &name) !=
            3) {
            continue;
        }
        if (!address || !strchr("tTwW", type)) {
            free(name);
            continue;
        }
        if (symbols.count == room) {
            room *= 2;
            symbols.list = resize(symbols.list, room, sizeof(Symbol));
        }
        symbols.list[symbols.count++] = (Symbol){ address, name };
    }
    if (file) {
        fclose(file);
    }
    qsort(symbols.list, symbols.count, sizeof(Symbol), by_address);
    return symbols;
}

static const char *name_at(const Symbols *symbols, uint64_t address)
{
    size_t low = 0, high = symbols->count;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(symbols->list[middle].address <= address ? &low : &high) = middle;
    }
    return symbols->list[low].name;
}

typedef struct Share {
    const char *name;
    uint64_t count;
} Share;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const Share *)a)->name, ((const Share *)b)->name);
}

static void print_functions(const Cost *cost, const Symbols *symbols)
{
    Share *shares = resize(NULL, cost->spot_count, sizeof(Share));
    const char *comma = "";

    for (size_t i = 0; i < cost->spot_count; i++) {
        shares[i] = (Share){ name_at(symbols, cost->spots[i].address),
                             cost->spots[i].count };
    }
    qsort(shares, cost->spot_count, sizeof(Share), by_name);
    for (size_t i = 0; i < cost->spot_count; i++) {
        if (i + 1 < cost->spot_count && !by_name(&shares[i], &shares[i + 1])) {
            shares[i + 1].count += shares[i].count;
        } else {
            printf("%s\"%s\":%" PRIu64, comma, shares[i].name, shares[i].count);
            comma = ",";
        }
    }
    free(shares);
}

void costs_print(const char *const *names, Cost *costs, size_t count)
{
    static Symbols symbols;

    symbols = read_symbols();
    for (size_t i = 0; i < count; i++) {
        printf("%s\"%s\":{\"instructions\":%" PRIu64 ",\"msr-writes\":%" PRIu64
               ",\"functions\":{",
               i ? "," : "{", names[i], costs[i].instructions,
               costs[i].msr_writes);
        print_functions(&costs[i], &symbols);
        printf("}}\n");
    }
    printf("}\n");
}
