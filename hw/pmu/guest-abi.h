/*
 * The ground truth, as a guest reads it
 *
 * CPUID works in every ring and needs no driver, so a test can hold the perf
 * core to these numbers without going through it.  docs/device.md is the
 * specification.  This header includes nothing, so that any guest can use it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_GUEST_ABI_H
#define HW_PMU_GUEST_ABI_H

/* EAX is the last vpmu leaf; EBX, ECX and EDX each hold the signature. */
#define VPMU_CPUID_SIGNATURE 0x40000100
#define VPMU_SIGNATURE       0x756d7076 /* "vpmu" */

/*
 * ECX is a VPMU_TRUTH() selector.  EDX:EAX is the calling vCPU's number, and
 * EBX is 1; all three are 0 if the selector names nothing.
 */
#define VPMU_CPUID_TRUTH         0x40000101
#define VPMU_TRUTH_GROUP_SHIFT   16
#define VPMU_TRUTH(group, index) ((group) << VPMU_TRUTH_GROUP_SHIFT | (index))

/*
 * ECX is the low half of an event select register.  EDX:EBX is its high half on
 * AMD, and on Intel the offcore response register.  EAX is a VPMUEventKind.
 */
#define VPMU_CPUID_EVENT 0x40000102

/*
 * With hotspots=on.  ECX starts or stops the calling vCPU's recording, and EAX
 * is then the number of entries.  Any other ECX selects one: EDX:EAX is an
 * address, and ECX:EBX how often the instruction there retired in ring 0.
 */
#define VPMU_CPUID_HOTSPOTS 0x40000103
#define VPMU_HOTSPOTS_START 0xffffffff
#define VPMU_HOTSPOTS_STOP  0xfffffffe

/*
 * Under KVM.  ECX is bits 15:0 of an event select register.  Bit N of EAX says
 * that the event counts if the register's bits 35:32 are N.
 */
#define VPMU_CPUID_ADMITTED 0x40000104

typedef enum VPMUEventKind {
    VPMU_EVENT_ABSENT,
    VPMU_EVENT_EXACT,
    VPMU_EVENT_MODELLED,
    VPMU_EVENT_ZERO,     /* by construction: it cannot happen on this machine */
    VPMU_EVENT_BORROWED, /* the host's, if VPMU_CPUID_ADMITTED has it */
} VPMUEventKind;

/* What the device tallies.  Only ever append. */
typedef enum VPMUQuantity {
    VPMU_INSTRUCTIONS,
    VPMU_CYCLES,
    VPMU_LOADS,
    VPMU_STORES,
    VPMU_BRANCHES,
    VPMU_CONDITIONAL,
    VPMU_NOT_TAKEN,
    VPMU_NEAR_TAKEN,
    VPMU_NEAR_CALLS,
    VPMU_NEAR_RETURNS,
    VPMU_FAR_BRANCHES,
    /* From the branch predictor: */
    VPMU_MISSED_TAKEN,
    VPMU_MISSED_NOT_TAKEN,
    VPMU_MISSED_JUMPS,
    VPMU_MISSED_CALLS,
    VPMU_MISSED_RETURNS,
    /* From the caches, by where a line was found: */
    VPMU_CODE_FROM_L2,
    VPMU_CODE_FROM_LLC,
    VPMU_CODE_FROM_MEMORY,
    VPMU_LOADS_FROM_L2,
    VPMU_LOADS_FROM_LLC,
    VPMU_LOADS_FROM_PEER,
    VPMU_LOADS_FROM_MEMORY,
    VPMU_STORES_FROM_L2,
    VPMU_STORES_FROM_LLC,
    VPMU_STORES_FROM_PEER,
    VPMU_STORES_FROM_MEMORY,
    VPMU_PREFETCHES_FROM_LLC,
    VPMU_PREFETCHES_FROM_MEMORY,
    /* From the TLBs: */
    VPMU_CODE_STLB_HITS,
    VPMU_CODE_WALKS,
    VPMU_LOAD_STLB_HITS,
    VPMU_LOAD_WALKS,
    VPMU_STORE_STLB_HITS,
    VPMU_STORE_WALKS,
    /* From detailed timing: */
    VPMU_CODE_STALLS,
    VPMU_DATA_STALLS,
    VPMU_QUANTITY_COUNT,
} VPMUQuantity;

/* X(enumerator, name) for each of those. */
#define VPMU_QUANTITIES(X)                                 \
    X(VPMU_INSTRUCTIONS, instructions)                     \
    X(VPMU_CYCLES, cycles)                                 \
    X(VPMU_LOADS, loads)                                   \
    X(VPMU_STORES, stores)                                 \
    X(VPMU_BRANCHES, branches)                             \
    X(VPMU_CONDITIONAL, conditional)                       \
    X(VPMU_NOT_TAKEN, not_taken)                           \
    X(VPMU_NEAR_TAKEN, near_taken)                         \
    X(VPMU_NEAR_CALLS, near_calls)                         \
    X(VPMU_NEAR_RETURNS, near_returns)                     \
    X(VPMU_FAR_BRANCHES, far_branches)                     \
    X(VPMU_MISSED_TAKEN, missed_taken)                     \
    X(VPMU_MISSED_NOT_TAKEN, missed_not_taken)             \
    X(VPMU_MISSED_JUMPS, missed_jumps)                     \
    X(VPMU_MISSED_CALLS, missed_calls)                     \
    X(VPMU_MISSED_RETURNS, missed_returns)                 \
    X(VPMU_CODE_FROM_L2, code_from_l2)                     \
    X(VPMU_CODE_FROM_LLC, code_from_llc)                   \
    X(VPMU_CODE_FROM_MEMORY, code_from_memory)             \
    X(VPMU_LOADS_FROM_L2, loads_from_l2)                   \
    X(VPMU_LOADS_FROM_LLC, loads_from_llc)                 \
    X(VPMU_LOADS_FROM_PEER, loads_from_peer)               \
    X(VPMU_LOADS_FROM_MEMORY, loads_from_memory)           \
    X(VPMU_STORES_FROM_L2, stores_from_l2)                 \
    X(VPMU_STORES_FROM_LLC, stores_from_llc)               \
    X(VPMU_STORES_FROM_PEER, stores_from_peer)             \
    X(VPMU_STORES_FROM_MEMORY, stores_from_memory)         \
    X(VPMU_PREFETCHES_FROM_LLC, prefetches_from_llc)       \
    X(VPMU_PREFETCHES_FROM_MEMORY, prefetches_from_memory) \
    X(VPMU_CODE_STLB_HITS, code_stlb_hits)                 \
    X(VPMU_CODE_WALKS, code_walks)                         \
    X(VPMU_LOAD_STLB_HITS, load_stlb_hits)                 \
    X(VPMU_LOAD_WALKS, load_walks)                         \
    X(VPMU_STORE_STLB_HITS, store_stlb_hits)               \
    X(VPMU_STORE_WALKS, store_walks)                       \
    X(VPMU_CODE_STALLS, code_stalls)                       \
    X(VPMU_DATA_STALLS, data_stalls)

typedef enum VPMUTruthGroup {
    /* Indexed by VPMUQuantity: */
    VPMU_TRUTH_USER,    /* retired in rings 1 to 3 */
    VPMU_TRUTH_KERNEL,  /* retired in ring 0 */
    VPMU_TRUTH_COUNTED, /* added to counters, summed over all of them */
    /* With index 0: */
    VPMU_TRUTH_PMIS,
    VPMU_TRUTH_MSR_WRITES,
} VPMUTruthGroup;

#endif
