/*
 * Lockstep: who runs next and for how long, and what time it is
 *
 * Everything here but round_clock() belongs to the lockstep thread, or to a
 * holder of the BQL while no vCPU runs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ACCEL_TCG_LOCKSTEP_ROUND_H
#define ACCEL_TCG_LOCKSTEP_ROUND_H

void round_init(unsigned max_cpus);
void round_add_cpu(CPUState *cpu);
void round_remove_cpu(CPUState *cpu);

/* The vCPU with this index, or NULL. */
CPUState *round_cpu(unsigned index);

/*
 * Have the next round look at a vCPU that may have been given work.  Needs only
 * the BQL.  Returns true if the running vCPU should stop for that.
 */
bool round_wake(CPUState *cpu);

/*
 * Run the timers that are due and choose a vCPU; NULL if all are idle.  Asking
 * again before the slice is over, and saving and loading in between, changes
 * nothing.
 */
CPUState *round_choose(void);

/*
 * Around the execution of the chosen vCPU, however early that returns.  It does
 * when the clock reaches @until.
 */
void round_enter(CPUState *cpu, int64_t until);
void round_leave(CPUState *cpu);

/* While all are idle: nanoseconds until the next timer, or -1; and a skip. */
int64_t round_deadline(void);
void round_skip(int64_t ns);

int64_t round_clock(void);
int64_t round_tsc(void);

#endif
