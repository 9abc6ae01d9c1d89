/*
 * What a stretch of a guest's time costs its kernel; needs hotspots=on
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_AGENT_COST_H
#define TOOLS_AGENT_COST_H

#include <stddef.h>
#include <stdint.h>

typedef struct Spot {
    uint64_t address, count;
} Spot;

typedef struct Cost {
    uint64_t instructions, msr_writes;
    Spot *spots;
    size_t spot_count;
} Cost;

/*
 * These three act on the calling vCPU and add to @cost, which starts as zeros.
 * The first two make no system call.
 */
void cost_start(Cost *cost);
void cost_stop(Cost *cost);
void cost_collect(Cost *cost);

/* Print a JSON object with a member for each of the @names. */
void costs_print(const char *const *names, Cost *costs, size_t count);

#endif
