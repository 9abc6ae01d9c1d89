/*
 * How often each of the kernel's instructions retires, for a guest to read
 *
 * While a vCPU records, the accelerator runs its kernel one instruction at a
 * time.  Counting whole blocks would be quicker, but where a block begins can
 * depend on the host.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "hw/pmu/vpmu.h"

/* Beyond so many addresses, the rest count as address 0. */
#define MAX_HOTSPOTS (1 << 20)

typedef struct Hotspot {
    uint64_t address;
    uint64_t count;
} Hotspot;

struct Hotspots {
    GPtrArray *in_order; /* of their first retiring */
    GHashTable *by_address;
    bool recording;
    uint64_t address; /* of the instruction that was next at the last mark */
    uint64_t total;   /* of the kernel's instructions then */
};

static Hotspot *find_hotspot(Hotspots *h, uint64_t address)
{
    Hotspot *spot = g_hash_table_lookup(h->by_address, &address);

    if (spot) {
        return spot;
    }
    if (address && h->in_order->len >= MAX_HOTSPOTS) {
        return find_hotspot(h, 0);
    }
    spot = g_new(Hotspot, 1);
    *spot = (Hotspot){ .address = address };
    g_ptr_array_add(h->in_order, spot);
    g_hash_table_add(h->by_address, spot);
    return spot;
}

bool vpmu_hotspots_mark(VPMUCpu *vcpu)
{
    const PMUCounts *kernel = &vcpu->pmu.truth.tally[PMU_RING_KERNEL];
    uint64_t total = kernel->of[VPMU_INSTRUCTIONS];
    CPUX86State *env = cpu_env(vcpu->cs);
    Hotspots *h = vcpu->hotspots;

    if (h->recording && total != h->total) {
        find_hotspot(h, h->address)->count += total - h->total;
    }
    h->total = total;
    h->address = env->eip;
    return h->recording && !(env->hflags & HF_CPL_MASK);
}

void vpmu_hotspots_reset(VPMUCpu *vcpu)
{
    Hotspots *h = vcpu->hotspots;

    if (h) {
        g_hash_table_remove_all(h->by_address);
        g_ptr_array_set_size(h->in_order, 0);
        h->recording = false;
    }
}

void vpmu_hotspots_free(VPMUCpu *vcpu)
{
    if (vcpu->hotspots) {
        g_hash_table_unref(vcpu->hotspots->by_address);
        g_ptr_array_unref(vcpu->hotspots->in_order);
        g_clear_pointer(&vcpu->hotspots, g_free);
    }
}

PMUCpuid vpmu_hotspots_cpuid(VPMUCpu *vcpu, uint32_t request)
{
    Hotspots *h = vcpu->hotspots;
    const Hotspot *spot;

    if (!h) {
        h = vcpu->hotspots = g_new0(Hotspots, 1);
        h->in_order = g_ptr_array_new_with_free_func(g_free);
        h->by_address = g_hash_table_new(g_int64_hash, g_int64_equal);
    }
    if (request == VPMU_HOTSPOTS_START || request == VPMU_HOTSPOTS_STOP) {
        vpmu_accel()->settle(vcpu);
        vpmu_hotspots_mark(vcpu);
        if (request == VPMU_HOTSPOTS_START) {
            vpmu_hotspots_reset(vcpu);
        }
        h->recording = request == VPMU_HOTSPOTS_START;
        return (PMUCpuid){ .eax = h->in_order->len };
    }
    if (request >= h->in_order->len) {
        return (PMUCpuid){ 0 };
    }
    spot = h->in_order->pdata[request];
    return (PMUCpuid){ .eax = spot->address,
                       .edx = spot->address >> 32,
                       .ebx = spot->count,
                       .ecx = spot->count >> 32 };
}
