/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * Cgroup counter sets: see Documentation/userspace-api/perf_cgroup_set.rst.
 */
#ifndef _UAPI_LINUX_PERF_CGROUP_SET_H
#define _UAPI_LINUX_PERF_CGROUP_SET_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PERF_CGROUP_SET_MAX_EVENTS 256

/* perf_cgroup_set_attr::flags: keep each CPU's counts apart. */
#define PERF_CGROUP_SET_PER_CPU (1U << 0)

/**
 * struct perf_cgroup_set_attr - argument of PERF_EVENT_IOC_CGROUP_SET
 * @size: of this structure
 * @flags: PERF_CGROUP_SET_PER_CPU or 0
 * @nr_events: length of @events
 * @nr_cpus: length of @cpus, or 0 for all possible CPUs
 * @events: address of an array of __s32, the descriptors of the events to copy
 * @cpus: address of an array of __u32, CPU numbers in ascending order
 */
struct perf_cgroup_set_attr {
	__u32 size;
	__u32 flags;
	__u32 nr_events;
	__u32 nr_cpus;
	__aligned_u64 events;
	__aligned_u64 cpus;
};

#define PERF_CGROUP_SET_ATTR_SIZE_VER0 32

/**
 * struct perf_cgroup_set_add - argument of PERF_CGROUP_SET_IOC_ADD
 * @fd: the cgroup's directory
 * @flags: must be 0
 * @id: returns the cgroup's id, also with EEXIST
 */
struct perf_cgroup_set_add {
	__s32 fd;
	__u32 flags;
	__aligned_u64 id;
};

/* On an event. Takes a struct perf_cgroup_set_attr, and returns a set. */
#define PERF_EVENT_IOC_CGROUP_SET _IO('$', 0xe0)

/* On a set, as are PERF_EVENT_IOC_ENABLE, _DISABLE and _RESET. */
#define PERF_CGROUP_SET_IOC_ADD _IOWR('$', 0xe1, struct perf_cgroup_set_add)
#define PERF_CGROUP_SET_IOC_DEL _IOW('$', 0xe2, __u64)

/* perf_cgroup_set_header::flags: a pinned event has lost its counter. */
#define PERF_CGROUP_SET_INCOMPLETE (1U << 0)

/**
 * struct perf_cgroup_set_header - what read() returns before the rows
 * @size: offset of the first row
 * @flags: PERF_CGROUP_SET_INCOMPLETE or 0
 * @nr_rows: one for the CPUs as a whole, and one for each cgroup
 * @row_size: distance between rows
 * @nr_lines: in a row: one, or one for each CPU with PERF_CGROUP_SET_PER_CPU
 * @nr_events: in a line
 */
struct perf_cgroup_set_header {
	__u32 size;
	__u32 flags;
	__u32 nr_rows;
	__u32 row_size;
	__u32 nr_lines;
	__u32 nr_events;
};

/**
 * struct perf_cgroup_set_count - one event, while one cgroup ran
 * @value: what the event counted
 * @time_enabled: nanoseconds for which it was enabled
 * @time_running: nanoseconds for which it had a counter
 */
struct perf_cgroup_set_count {
	__aligned_u64 value;
	__aligned_u64 time_enabled;
	__aligned_u64 time_running;
};

/* perf_cgroup_set_row::flags: the cgroup has been deleted. */
#define PERF_CGROUP_ROW_DEAD (1U << 0)

/**
 * struct perf_cgroup_set_row - a cgroup and all its descendants
 * @id: the cgroup's id, or 0 in the first row, which is the CPUs' total
 * @parent: index of the row of its nearest ancestor in the set, or else 0
 * @flags: PERF_CGROUP_ROW_DEAD or 0
 * @counts: nr_lines times nr_events of them
 */
struct perf_cgroup_set_row {
	__aligned_u64 id;
	__u32 parent;
	__u32 flags;
	struct perf_cgroup_set_count counts[];
};

#endif /* _UAPI_LINUX_PERF_CGROUP_SET_H */
