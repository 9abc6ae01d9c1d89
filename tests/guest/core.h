/*
 * The cases of perf-core, which hold for any Linux on any of our PMUs
 *
 * Each runs in a guest of its own with four vCPUs, and starts on vCPU 0 at a
 * real-time priority.  Nothing else runs in user mode there, so what the
 * device tallies for user mode is what the case itself has done.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_CORE_H
#define TESTS_GUEST_CORE_H

#include "tests/guest/events.h"
#include "tests/guest/tap.h"

#include <errno.h>

#define CPUS 4

typedef struct CoreCase {
    const char *name;
    void (*run)(void);
} CoreCase;

/* Each ends with a case that has no name. */
extern const CoreCase counting_cases[], sampling_cases[], system_cases[];

/* The most cycles that this machine's PMIs come late by. */
extern uint64_t pmi_delay;

#define expect_equal(value, wanted) expect_within(value, wanted, wanted)
#define expect_within(value, low, high) \
    check_range(__FILE_NAME__, __LINE__, #value, value, low, high)
void check_range(const char *file, int line, const char *what, int64_t value,
                 int64_t low, int64_t high);

/* perf_event_open() with no more than the size filled in; it must succeed. */
int raw_event(struct perf_event_attr attr, pid_t pid, int cpu, int group);
void control(int fd, unsigned long request);
Reading reading_of(int fd);

/* Goes round the three quantities that every vendor can count. */
VPMUQuantity common_quantity(unsigned n);

/* Over @job, @fd must gain by @reader what the calling vCPU does. */
void expect_true_count(uint64_t (*reader)(int fd), int fd,
                       VPMUQuantity quantity, void (*job)(void));
void spin_and_sleep(void);

/*
 * Where more than one task or vCPU is at work: how much more @fd counts over
 * job(ROUNDS + 1) than over job(1).  Each spin() in it adds SPUN instructions.
 */
#define ROUNDS INT64_C(100000)
#define SPUN   (2 * ROUNDS)
int64_t gain(int fd, void (*job)(uint64_t rounds));

#endif
