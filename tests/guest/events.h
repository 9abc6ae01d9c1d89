/*
 * For the programs that exercise the guest's perf core
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_EVENTS_H
#define TESTS_GUEST_EVENTS_H

#include "tests/guest/guest.h"

#include <sys/ioctl.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))

#define MILLISECOND UINT64_C(1000000)
#define CGROUP_ROOT "/sys/fs/cgroup"
#define MUX_INTERVAL \
    "/sys/bus/event_source/devices/cpu/perf_event_mux_interval_ms"

/* What a rotation takes unless MUX_INTERVAL is changed. */
#define TICK (4 * MILLISECOND)

typedef struct Reading {
    uint64_t count, enabled, running;
} Reading;

/* For user mode, and in the format that take_reading() needs. */
struct perf_event_attr complete_attr(struct perf_event_attr attr);

/* perf_event_open() of that. */
int try_event(struct perf_event_attr attr, pid_t pid, int cpu, int group,
              unsigned long flags);

/* The same on the calling thread, and it must succeed. */
int own_event(struct perf_event_attr attr, int cpu, int group);

/* False if the event is pinned and has found no counter. */
bool take_reading(int fd, Reading *reading);
uint64_t count_of(int fd);

/* Goes round all the quantities, so that any number of events can be had. */
struct perf_event_attr nth_event(unsigned n);

struct perf_event_mmap_page *map_event(int fd, size_t data_pages);

typedef struct PageReading {
    uint64_t count, enabled;
    uint32_t index;
} PageReading;

/* With no system call.  It is volatile because the kernel writes to it. */
PageReading read_page(const volatile struct perf_event_mmap_page *page);

/* Run for about @cycles, at a different rate for most quantities. */
void work(uint64_t cycles);

/* A ground truth, summed over all vCPUs. Leaves the caller on vCPU 0. */
uint64_t total_truth(VPMUTruthGroup group, unsigned index);

/* Fork a process that runs @function and exits. */
pid_t spawn(void (*function)(void));
void wait_for(pid_t pid);

/* Make a cgroup below the root, and open it. */
int new_cgroup(unsigned number);

void write_text(const char *path, const char *text);

/* The numbers after the first @key that begins a line of the file. */
void scan_line(const char *path, const char *key, const char *format, ...)
    __attribute__((format(scanf, 3, 4)));

/* Run a test case for each seed that the command line names; see tap_end(). */
int run_seeds(int argc, char **argv, void (*run)(unsigned seed));

/* The same numbers for the same seed, below @limit. */
void seed_dice(uint64_t seed);
unsigned roll(unsigned limit);

/* Fold @value into a digest, by which two kernels are compared. */
uint64_t fold(uint64_t digest, uint64_t value);

#endif
