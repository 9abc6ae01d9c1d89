/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * Persistent events: see Documentation/userspace-api/perf_persist.rst.
 */
#ifndef _UAPI_LINUX_PERF_PERSIST_H
#define _UAPI_LINUX_PERF_PERSIST_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PERF_PERSIST_MAX_EVENTS 256
#define PERF_PERSIST_DEFAULT_SIZE (512U << 10)
#define PERF_PERSIST_MAX_SIZE (1U << 30)
#define PERF_PERSIST_MAX_NOTE (1U << 30)

/* Of a set and of an event, with the NUL. */
#define PERF_PERSIST_NAME_LEN 32
#define PERF_PERSIST_EVENT_NAME_LEN 128

/* When a buffer is full, drop new records instead of overwriting old ones. */
#define PERF_PERSIST_KEEP_OLDEST (1U << 0)

/**
 * struct perf_persist_attr - argument of PERF_EVENT_IOC_PERSIST
 * @size: of this structure
 * @flags: PERF_PERSIST_KEEP_OLDEST or 0
 * @nr_events: length of @events and of @names
 * @buffer_size: in bytes, a power of two of pages; or 0 for the default
 * @events: address of an array of __s32, the descriptors of the events to copy
 * @names: address of an array of char[PERF_PERSIST_EVENT_NAME_LEN]
 */
struct perf_persist_attr {
	__u32 size;
	__u32 flags;
	__u32 nr_events;
	__u32 buffer_size;
	__aligned_u64 events;
	__aligned_u64 names;
};

#define PERF_PERSIST_ATTR_SIZE_VER0 32

/**
 * struct perf_persist_start - argument of PERF_PERSIST_IOC_START
 * @name: under which the set persists
 * @note: address of whatever the creator wants readers to know
 * @note_size: its length, which may be 0
 */
struct perf_persist_start {
	char name[PERF_PERSIST_NAME_LEN];
	__aligned_u64 note;
	__aligned_u64 note_size;
};

/**
 * struct perf_persist_info - result of PERF_PERSIST_IOC_INFO
 * @flags: as created
 * @nr_events: as created, and one more for the tasks if the set samples
 * @nr_cpus: one more than the highest possible CPU
 * @buffer_size: of each buffer, or 0 if the set only counts
 * @note_size: as started
 * @memory: bytes that count towards perf_event_persist_max_kb
 */
struct perf_persist_info {
	__u32 flags;
	__u32 nr_events;
	__u32 nr_cpus;
	__u32 buffer_size;
	__aligned_u64 note_size;
	__aligned_u64 memory;
};

/**
 * struct perf_persist_event - argument of PERF_PERSIST_IOC_EVENT
 * @index: of the event to describe
 * @leader: returns the index of its group's leader
 * @attr: address of a struct perf_event_attr to fill
 * @attr_size: the room there
 * @name: returns its name
 */
struct perf_persist_event {
	__u32 index;
	__u32 leader;
	__aligned_u64 attr;
	__aligned_u64 attr_size;
	char name[PERF_PERSIST_EVENT_NAME_LEN];
};

/* perf_persist_count::flags: the event is pinned, and has lost its counter. */
#define PERF_PERSIST_COUNT_STOPPED (1U << 0)

/**
 * struct perf_persist_count - one event on one CPU, since the set started
 * @id: as in its records; or 0 if its PMU does not serve this CPU
 * @flags: PERF_PERSIST_COUNT_STOPPED or 0
 * @value: what it has counted
 * @time_enabled: nanoseconds for which it was enabled
 * @time_running: nanoseconds for which it had a counter
 * @samples: how many it has taken, be they in the buffer or not
 * @lost: how many of its records have found the buffer full
 */
struct perf_persist_count {
	__aligned_u64 id;
	__aligned_u64 flags;
	__aligned_u64 value;
	__aligned_u64 time_enabled;
	__aligned_u64 time_running;
	__aligned_u64 samples;
	__aligned_u64 lost;
};

enum perf_persist_buffer {
	PERF_PERSIST_SAMPLES,
	PERF_PERSIST_TASKS,
};

/**
 * struct perf_persist_read - argument of PERF_PERSIST_IOC_READ
 * @cpu: a possible CPU
 * @buffer: an enum perf_persist_buffer
 * @position: from which to read: 0, or what an earlier call returned. Returns
 *	the number of bytes that have ever been written to the buffer.
 * @data: address of buffer_size bytes for the records, or 0
 * @data_size: returns how many of those bytes are valid
 * @counts: address of nr_events of struct perf_persist_count, or 0
 */
struct perf_persist_read {
	__u32 cpu;
	__u32 buffer;
	__aligned_u64 position;
	__aligned_u64 data;
	__aligned_u64 data_size;
	__aligned_u64 counts;
};

/* On an event. Takes a struct perf_persist_attr, and returns a set. */
#define PERF_EVENT_IOC_PERSIST _IO('$', 0xe8)
/* On an event. Takes the name of the set to remove. */
#define PERF_EVENT_IOC_UNPERSIST _IO('$', 0xe9)

/* On a set. PERF_PERSIST_IOC_NOTE takes the address of note_size bytes. */
#define PERF_PERSIST_IOC_START _IOW('$', 0xea, struct perf_persist_start)
#define PERF_PERSIST_IOC_INFO _IOR('$', 0xeb, struct perf_persist_info)
#define PERF_PERSIST_IOC_EVENT _IOWR('$', 0xec, struct perf_persist_event)
#define PERF_PERSIST_IOC_READ _IOWR('$', 0xed, struct perf_persist_read)
#define PERF_PERSIST_IOC_NOTE _IO('$', 0xee)

#endif /* _UAPI_LINUX_PERF_PERSIST_H */
