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
    VPMU_QUANTITY_COUNT,
} VPMUQuantity;

/* X(enumerator, name) for each of those. */
#define VPMU_QUANTITIES(X)             \
    X(VPMU_INSTRUCTIONS, instructions) \
    X(VPMU_CYCLES, cycles)             \
    X(VPMU_LOADS, loads)               \
    X(VPMU_STORES, stores)             \
    X(VPMU_BRANCHES, branches)         \
    X(VPMU_CONDITIONAL, conditional)   \
    X(VPMU_NOT_TAKEN, not_taken)       \
    X(VPMU_NEAR_TAKEN, near_taken)     \
    X(VPMU_NEAR_CALLS, near_calls)     \
    X(VPMU_NEAR_RETURNS, near_returns) \
    X(VPMU_FAR_BRANCHES, far_branches)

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
