/*
 * Lockstep: what devices need to know of the deterministic scheduler
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_LOCKSTEP_H
#define ACCEL_TCG_LOCKSTEP_H

/*
 * Stop the guest and its clock until the matching lockstep_release(), while
 * the main loop keeps running.  A device that cannot finish a request inside
 * the MMIO access that made it calls this from that access; the guest then
 * cannot tell that the request did not complete at once.  Holds nest, need
 * the BQL, and do nothing outside lockstep.
 */
void lockstep_hold(void);
void lockstep_release(void);

#endif
