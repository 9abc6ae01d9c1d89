/*
 * Intel's last branch records, in Skylake's format
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/lbr.h"

#include <glib.h>

/* But for the last, a set bit keeps branches out. */
#define SELECT_KERNEL     (1u << 0)
#define SELECT_USER       (1u << 1)
#define SELECT_FIRST_KIND (1u << 2)
#define SELECT_CALL_STACK (1u << 9)

static LBRAction action_for(uint16_t select, LBRKind kind)
{
    bool call_stack = select & SELECT_CALL_STACK;

    if (kind == LBR_CALL_NEXT) {
        return call_stack ? LBR_IGNORE : action_for(select, LBR_CALL);
    }
    if (select & SELECT_FIRST_KIND << kind) {
        return LBR_IGNORE;
    }
    return call_stack && kind == LBR_RETURN ? LBR_POP : LBR_PUSH;
}

void lbr_decode(LBR *lbr, bool recording)
{
    for (int kernel = 0; kernel < 2; kernel++) {
        bool on = recording &&
                  !(lbr->select & (kernel ? SELECT_KERNEL : SELECT_USER));

        for (LBRKind kind = 0; kind < LBR_KIND_COUNT; kind++) {
            lbr->action[kernel][kind] =
                on ? action_for(lbr->select, kind) : LBR_IGNORE;
        }
    }
}

void lbr_branch(LBR *lbr, LBRKind kind, bool to_kernel, uint64_t from,
                uint64_t to, uint64_t cycle)
{
    switch (lbr->action[to_kernel][kind]) {
    case LBR_PUSH:
        lbr->top = (lbr->top + 1) % LBR_ENTRIES;
        lbr->from[lbr->top] = from;
        lbr->to[lbr->top] = to;
        lbr->info[lbr->top] = MIN(cycle - lbr->last_cycle, LBR_INFO_MAX_CYCLES);
        lbr->last_cycle = cycle;
        break;
    case LBR_POP:
        lbr->from[lbr->top] = lbr->to[lbr->top] = lbr->info[lbr->top] = 0;
        lbr->top = (lbr->top - 1) % LBR_ENTRIES;
        break;
    default:
        break;
    }
}
