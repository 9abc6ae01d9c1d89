/*
 * What the programs that run in a guest share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_GUEST_H
#define TESTS_GUEST_GUEST_H

#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hw/pmu/guest-abi.h"

#define PAGE ((size_t)4096)

/* It is volatile because making each access is the whole point. */
typedef volatile char Touched;

#define EXACT_QUANTITIES (VPMU_FAR_BRANCHES + 1)

/* End the program, with the reason, unless a call has succeeded. */
#define must(condition) ((condition) ? (void)0 : err(2, "%s", #condition))

/* One number of the calling vCPU's ground truth. */
uint64_t truth(VPMUTruthGroup group, unsigned index);

/* A running user-mode event on the calling thread; @attr may add to that. */
int open_event(struct perf_event_attr attr);
uint64_t read_event(int fd);

/*
 * The event that counts an exact quantity on this vendor; config is 0 if none.
 */
struct perf_event_attr event_for(VPMUQuantity quantity);

void *map_anonymous(size_t size, int protection);
uint64_t parse_number(const char *text);
uint64_t now_ns(void);

/* Retire exactly 2 * @rounds instructions, and a few to get there. */
void spin(uint64_t rounds);

int cpu_count(void);
void pin_to(int cpu);

/* Run @function at once on each of the first @count vCPUs, and wait for all. */
void on_cpus(int count, void (*function)(int cpu));

/* For those threads: spin until all have come, with or without PAUSE. */
void spin_barrier(bool pause);

#endif
