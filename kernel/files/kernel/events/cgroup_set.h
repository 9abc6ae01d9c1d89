/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Cgroup counter sets: what cgroup_set.c, cgroup_set_cpu.c and
 * cgroup_set_rows.c share.
 *
 * A set has one copy of its events on each CPU. They are ordinary CPU events,
 * which the core schedules and rotates without knowing of cgroups. When a CPU
 * switches to a task that belongs to another row of the set, it adds what the
 * events have counted to the row that it leaves.
 *
 * Only that one row is charged, the task's nearest ancestor in the set, so the
 * cost depends neither on the number of cgroups nor on their depth. read() adds
 * up the subtrees.
 *
 * Lock order:
 *
 *   cgroup_mutex
 *     cpu_hotplug_lock
 *       cgroup_set::mutex
 *         perf_event_context::mutex
 *           rq::lock
 *             cgroup_line::lock
 */
#ifndef _KERNEL_EVENTS_CGROUP_SET_H
#define _KERNEL_EVENTS_CGROUP_SET_H

#include <linux/cgroup.h>
#include <linux/perf_event.h>
#include <linux/rbtree.h>
#include <uapi/linux/perf_cgroup_set.h>

#include "template.h"

/* One count for each event of a set. */
struct cgroup_line {
	raw_spinlock_t lock;
	struct perf_cgroup_set_count counts[];
};

/**
 * struct cgroup_row - a cgroup in a set
 * @id: the cgroup's, or 0 in the row that is above all others
 * @serial: tells rows apart in the CPUs' caches
 * @index: position in the result of the read() in progress
 * @css: the cgroup until it is released; a reference would keep it around
 * @by_id: in cgroup_set::rows
 * @parent: the row of the nearest ancestor in the set
 * @children: the rows whose @parent this is
 * @sibling: in the @children of @parent
 * @lines: what has been charged to this row itself. Only the sum over a subtree
 *	has a meaning, and that modulo 2^64.
 */
struct cgroup_row {
	u64 id;
	unsigned int serial;
	unsigned int index;
	struct cgroup_subsys_state __rcu *css;
	struct rb_node by_id;
	struct cgroup_row *parent;
	struct list_head children;
	struct list_head sibling;
	u64 lines[];
};

/* The row to charge for each cgroup, in a set or not, by the id of its css. */
struct cgroup_row_map {
	struct rcu_head rcu;
	unsigned int size;
	struct cgroup_row *rows[] __counted_by(size);
};

/**
 * struct cgroup_set - what a set's file refers to
 * @map: changes under cgroup_mutex; read with interrupts off
 * @nr_events: length of @members
 * @nr_lines: in a row
 * @line_size: of a struct cgroup_line
 * @per_cpu: whether each CPU has its own line in a row
 * @enabled: whether the online CPUs count
 * @incomplete: whether a pinned event was seen to have lost its counter
 * @mutex: protects @enabled, @online, the rows and their tree
 * @top: the row of the tasks that are in no other
 * @rows: all but @top, by id
 * @nr_rows: with @top
 * @next_serial: for the next row
 * @online: the CPUs whose events are attached to their context
 * @cpus: indexed by CPU number; NULL for those that are not in the set
 * @entry: in the list of all sets, under cgroup_mutex
 * @hotplug: instance of the hotplug state
 * @charged: bytes that count towards perf_event_cgroup_set_max_kb
 * @members: the events that each CPU has a copy of. They keep their PMUs around,
 *	and stand for the copies before the LSMs.
 */
struct cgroup_set {
	struct cgroup_row_map __rcu *map;
	unsigned int nr_events;
	unsigned int nr_lines;
	unsigned int line_size;
	bool per_cpu;
	bool enabled;
	bool incomplete;
	struct mutex mutex;
	struct cgroup_row *top;
	struct rb_root rows;
	unsigned int nr_rows;
	unsigned int next_serial;
	cpumask_var_t online;
	struct cgroup_set_cpu **cpus;
	struct list_head entry;
	struct hlist_node hotplug;
	atomic_long_t charged;
	struct perf_template members[] __counted_by(nr_events);
};

static inline struct cgroup_line *cgroup_line_at(struct cgroup_set *set,
						 void *lines, unsigned int i)
{
	return lines + (size_t)i * set->line_size;
}

static inline void cgroup_lines_init(struct cgroup_set *set, void *lines,
				     unsigned int nr)
{
	for (unsigned int i = 0; i < nr; i++)
		raw_spin_lock_init(&cgroup_line_at(set, lines, i)->lock);
}

/* Add @from, @sign times, to @to. */
static inline void cgroup_counts_add(struct perf_cgroup_set_count *to,
				     const struct perf_cgroup_set_count *from,
				     size_t nr, int sign)
{
	for (size_t i = 0; i < nr; i++) {
		to[i].value += sign * from[i].value;
		to[i].time_enabled += sign * from[i].time_enabled;
		to[i].time_running += sign * from[i].time_running;
	}
}

/* cgroup_set.c */
int cgroup_set_charge(struct cgroup_set *set, long bytes);
void cgroup_set_force_charge(struct cgroup_set *set, long bytes);

/* cgroup_set_cpu.c */
int cgroup_set_cpus_init(struct cgroup_set *set, const struct cpumask *cpus);
void cgroup_set_cpus_free(struct cgroup_set *set);
void cgroup_set_enable(struct cgroup_set *set, bool enable);
void cgroup_set_sync(struct cgroup_set *set);

/* cgroup_set_rows.c */
int cgroup_set_rows_init(struct cgroup_set *set);
void cgroup_set_rows_free(struct cgroup_set *set);
int cgroup_set_add(struct cgroup_set *set, struct cgroup_subsys_state *css);
int cgroup_set_del(struct cgroup_set *set, u64 id);
void cgroup_set_reset(struct cgroup_set *set);
size_t cgroup_set_row_size(struct cgroup_set *set);
void cgroup_set_read_rows(struct cgroup_set *set, void *buf);

#endif /* _KERNEL_EVENTS_CGROUP_SET_H */
