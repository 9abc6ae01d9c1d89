/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Persistent events: what the files persist*.c share.
 *
 * A set has a copy of its events on each possible CPU. They are ordinary kernel
 * events that write to ordinary ring buffers, so a sample costs what it always
 * does. No task owns them and no mapping keeps them: the set does, and lives
 * while it has a name or a file.
 *
 * Readers never write to a set. They keep their own position, and a copy of a
 * buffer is checked afterwards for what the writer has overrun meanwhile.
 *
 * Lock order:
 *
 *   names_mutex, or cpu_hotplug_lock
 *     persist_set::mutex
 *       perf_event_context::mutex
 */
#ifndef _KERNEL_EVENTS_PERSIST_H
#define _KERNEL_EVENTS_PERSIST_H

#include <linux/device.h>
#include <linux/kref.h>
#include <linux/nospec.h>
#include <linux/perf_event.h>
#include <uapi/linux/perf_persist.h>

#define PERSIST_NR_BUFFERS (PERF_PERSIST_TASKS + 1)

enum persist_state {
	PERSIST_NEW, /* only the tasks are recorded */
	PERSIST_RUNNING,
	PERSIST_REMOVED,
};

/**
 * struct persist_member - an event of a set
 * @attr: of each CPU's copy
 * @leader: index of the member that leads this one's group
 * @pmu: in a leader, the PMU that schedules the group, or NULL for its own
 * @name: for readers
 */
struct persist_member {
	struct perf_event_attr attr;
	unsigned int leader;
	struct pmu *pmu;
	char name[PERF_PERSIST_EVENT_NAME_LEN];
};

struct persist_event {
	struct perf_event *event; /* NULL if its PMU does not serve this CPU */
	local64_t samples;
};

/**
 * struct persist_cpu - a CPU's part of a set
 * @online: whether @events are attached to their context
 * @buffers: NULL if the set only counts
 * @events: one for each member
 */
struct persist_cpu {
	bool online;
	struct perf_buffer *buffers[PERSIST_NR_BUFFERS];
	struct persist_event events[];
};

/**
 * struct persist_set - a set of persistent events
 * @ref: one for the name, and one for each file
 * @mutex: protects @state and persist_cpu::online
 * @state: changes under names_mutex too
 * @hung_up: the set is removed, and all of its events have stopped
 * @removal: where readers wait for that
 * @keep_oldest: or else the buffers are written backward, and overwritten
 * @buffer_size: in bytes, or 0 if the set only counts
 * @cpus: indexed by CPU number; NULL for those that are not possible
 * @hotplug: instance of the hotplug state
 * @charged: bytes that count towards perf_event_persist_max_kb
 * @id: what readers open. Set once, with @name, @note and @note_size.
 * @name: in sysfs
 * @creator: its effective user
 * @note: the creator's
 * @note_size: in bytes
 * @entry: in the list of running sets
 * @sysfs: the file that maps @name to @id
 * @nr_events: length of @members
 * @members: the events. If there are buffers, the last records the tasks.
 */
struct persist_set {
	struct kref ref;
	struct mutex mutex;
	enum persist_state state;
	bool hung_up;
	wait_queue_head_t removal;
	bool keep_oldest;
	unsigned int buffer_size;
	struct persist_cpu **cpus;
	struct hlist_node hotplug;
	atomic_long_t charged;
	u64 id;
	char name[PERF_PERSIST_NAME_LEN];
	kuid_t creator;
	void *note;
	size_t note_size;
	struct list_head entry;
	struct device_attribute sysfs;
	unsigned int nr_events;
	struct persist_member members[];
};

static inline struct persist_cpu *persist_cpu(struct persist_set *set,
					      unsigned int cpu)
{
	if (cpu >= nr_cpu_ids)
		return NULL;
	return set->cpus[array_index_nospec(cpu, nr_cpu_ids)];
}

/* persist.c */
struct persist_set *persist_alloc(unsigned int max_events);
int persist_prepare(struct persist_set *set, u64 buffer_size);
int persist_start(struct persist_set *set, const char *name, void *note,
		  size_t note_size);
struct persist_set *persist_get(u64 id);
void persist_put(struct persist_set *set);
int persist_charge(struct persist_set *set, long bytes);
void persist_uncharge(struct persist_set *set, long bytes);

/* persist_boot.c */
void __init persist_boot_create(void);

/* persist_cpu.c */
int __init persist_hotplug_init(void);
int persist_cpus_init(struct persist_set *set);
void persist_cpus_free(struct persist_set *set);
struct perf_event *persist_any_event(struct persist_set *set, unsigned int i);
void persist_set_state(struct persist_set *set, enum persist_state state);
unsigned long persist_written(struct persist_set *set, struct perf_buffer *rb);
unsigned long persist_snapshot(struct persist_set *set, unsigned int cpu,
			       struct perf_buffer *rb,
			       struct perf_persist_count *counts);
ssize_t persist_copy(struct persist_set *set, unsigned int cpu,
		     struct perf_buffer *rb, unsigned long from,
		     unsigned long to, void __user *buf);

/* persist_file.c */
int persist_creator_fd(struct persist_set *set);

#endif /* _KERNEL_EVENTS_PERSIST_H */
