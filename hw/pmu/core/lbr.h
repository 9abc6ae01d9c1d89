/*
 * Intel's last branch records, in Skylake's format
 *
 * The registers are decoded into an action for each ring and kind of branch, so
 * that translated code can add a record by itself.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_CORE_LBR_H
#define HW_PMU_CORE_LBR_H

#include <stdbool.h>
#include <stdint.h>

#define LBR_ENTRIES 32
#define LBR_FORMAT  5

#define LBR_SELECT_MASK 0x3ff

#define LBR_INFO_MISSED_BIT 63
#define LBR_INFO_MAX_CYCLES 0xffff

typedef enum LBRKind {
    /* In the order of their bits in the select register: */
    LBR_CONDITIONAL,
    LBR_CALL,
    LBR_INDIRECT_CALL,
    LBR_RETURN,
    LBR_INDIRECT_JUMP,
    LBR_JUMP,
    LBR_FAR,
    LBR_CALL_NEXT, /* a call to the next instruction, which never returns */
    LBR_KIND_COUNT,
} LBRKind;

typedef enum LBRAction {
    LBR_IGNORE,
    LBR_PUSH,
    LBR_POP,
} LBRAction;

typedef struct LBR {
    uint64_t from[LBR_ENTRIES];
    uint64_t to[LBR_ENTRIES];
    uint64_t info[LBR_ENTRIES];
    uint64_t last_cycle; /* of the newest record */
    uint32_t top;
    uint16_t select;
    uint8_t action[2][LBR_KIND_COUNT]; /* first, whether it ends in ring 0 */
} LBR;

void lbr_decode(LBR *lbr, bool recording);

/* A branch that was predicted correctly, or that nothing predicts. */
void lbr_branch(LBR *lbr, LBRKind kind, bool to_kernel, uint64_t from,
                uint64_t to, uint64_t cycle);

#endif
