/*
 * Lockstep: many vCPUs, the same run every time
 *
 * One host thread runs every vCPU and every timer of the virtual clock.  Time
 * is made of the cycles that the vCPUs retire.  The host may interrupt that
 * thread whenever it likes, but nothing that the guest can see depends on
 * whether it did.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_LOCKSTEP_H
#define ACCEL_TCG_LOCKSTEP_H

#include "system/cpu-timers.h"

#define lockstep_enabled() (icount_enabled() == ICOUNT_LOCKSTEP)

/*
 * Stop the guest and its clock until the matching lockstep_release(), while
 * the main loop keeps running.  A device that cannot finish a request inside
 * the MMIO access that made it calls this from that access; the guest then
 * cannot tell that the request did not complete at once.  Holds nest, need
 * the BQL, and do nothing outside lockstep.
 */
void lockstep_hold(void);
void lockstep_release(void);

/* For the accelerator: turn lockstep on if the PMU device asks for it. */
bool lockstep_init(bool mttcg, Error **errp);
void lockstep_init_ops(AccelOpsClass *ops);

/* Whether a seed varies the schedule.  This never changes. */
bool lockstep_is_seeded(void);

/* What RDRAND and RDSEED return. */
uint64_t lockstep_entropy(void);

#endif
