// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cgroup counter sets: each CPU's events, and the context switch.
 *
 * Reading shared counters at a cgroup switch, instead of reprogramming the PMU,
 * is Namhyung Kim's idea.
 */

#include <linux/cpuhotplug.h>
#include <linux/jump_label.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "cgroup_set.h"
#include "internal.h"

/*
 * Rows are shared by all CPUs, or their memory would grow with CPUs times
 * cgroups. To keep their cache lines from bouncing, a CPU charges the first
 * rows that it meets to lines of its own, and hands those in at the next sync.
 * A row that finds its slot taken is charged directly. Nothing is ever evicted,
 * so a switch does the same work either way.
 */
#define CACHE_SLOTS 16

struct cgroup_set_event {
	struct perf_event *event; /* NULL if its PMU does not serve this CPU */
	struct perf_cgroup_set_count charged; /* how much of it the rows have */
};

/**
 * struct cgroup_set_cpu - a CPU's part of a set
 * @entry: in the CPU's counting_sets
 * @set: the set
 * @row: of the current task
 * @line: where @row is charged: in the row, or in @cache
 * @line_index: this CPU's line in each row
 * @cached: the row for which each line of @cache stands, or NULL
 * @cache: CACHE_SLOTS lines
 * @events: one for each member of @set
 *
 * What changes here, only that CPU touches, with interrupts off.
 */
struct cgroup_set_cpu {
	struct hlist_node entry;
	struct cgroup_set *set;
	struct cgroup_row *row;
	struct cgroup_line *line;
	unsigned int line_index;
	struct cgroup_row *cached[CACHE_SLOTS];
	void *cache;
	struct cgroup_set_event events[];
};

DEFINE_STATIC_KEY_FALSE(perf_cgroup_sets);
static DEFINE_PER_CPU(struct hlist_head, counting_sets);
static enum cpuhp_state hotplug_state __ro_after_init;

static __always_inline void catch_up(u64 *sum, u64 *charged, u64 now)
{
	*sum += now - *charged;
	*charged = now;
}

/* Add all that the events have counted since last time to the current row. */
static void charge_row(struct cgroup_set_cpu *sc)
{
	struct cgroup_set_event *e = sc->events, *end = e + sc->set->nr_events;
	struct perf_cgroup_set_count *sum = sc->line->counts;
	u64 now = perf_cpu_context_time();

	raw_spin_lock(&sc->line->lock);
	for (; e < end; e++, sum++) {
		struct perf_event *event = e->event;
		u64 enabled, running;

		if (unlikely(!event))
			continue;
		if (likely(event->state == PERF_EVENT_STATE_ACTIVE))
			event->pmu->read(event);

		__perf_update_times(event, now, &enabled, &running);
		catch_up(&sum->time_enabled, &e->charged.time_enabled, enabled);
		catch_up(&sum->time_running, &e->charged.time_running, running);
		catch_up(&sum->value, &e->charged.value,
			 local64_read(&event->count));
	}
	raw_spin_unlock(&sc->line->lock);
}

static __always_inline void enter_row(struct cgroup_set_cpu *sc,
				      struct cgroup_row *row)
{
	unsigned int slot = row->serial % CACHE_SLOTS;

	if (!sc->cached[slot])
		sc->cached[slot] = row;

	sc->row = row;
	if (sc->cached[slot] == row)
		sc->line = cgroup_line_at(sc->set, sc->cache, slot);
	else
		sc->line = cgroup_line_at(sc->set, row->lines, sc->line_index);
}

static __always_inline struct cgroup_row *task_row(struct cgroup_set *set,
						   struct task_struct *task)
{
	int id = perf_cgroup_from_task(task, NULL)->css.id;

	/*
	 * The map had room for the cgroup before any task could join it. Pairs
	 * with the release that publishes task->cgroups.
	 */
	smp_rmb();
	return READ_ONCE(rcu_dereference_sched(set->map)->rows[id]);
}

/* This CPU is about to run @task, or runs it and it has changed cgroup. */
void __perf_cgroup_set_switch(struct task_struct *task)
{
	struct cgroup_set_cpu *sc;

	lockdep_assert_irqs_disabled();

	hlist_for_each_entry(sc, this_cpu_ptr(&counting_sets), entry) {
		struct cgroup_row *row = task_row(sc->set, task);

		if (row != sc->row) {
			charge_row(sc);
			enter_row(sc, row);
		}
	}
}

/* Bring the rows up to date, and let go of them all. */
static void leave_rows(struct cgroup_set_cpu *sc)
{
	struct cgroup_set *set = sc->set;

	charge_row(sc);

	for (int slot = 0; slot < CACHE_SLOTS; slot++) {
		struct cgroup_line *from, *to;

		if (!sc->cached[slot])
			continue;

		from = cgroup_line_at(set, sc->cache, slot);
		to = cgroup_line_at(set, sc->cached[slot]->lines,
				    sc->line_index);
		raw_spin_lock(&to->lock);
		cgroup_counts_add(to->counts, from->counts, set->nr_events, 1);
		raw_spin_unlock(&to->lock);

		memset(from->counts, 0, set->nr_events * sizeof(*from->counts));
		sc->cached[slot] = NULL;
	}

	for (unsigned int i = 0; i < set->nr_events; i++) {
		struct perf_event *event = sc->events[i].event;

		if (event && event->state == PERF_EVENT_STATE_ERROR)
			WRITE_ONCE(set->incomplete, true);
	}
}

static void sync_this_cpu(void *info)
{
	struct cgroup_set *set = info;
	struct cgroup_set_cpu *sc = set->cpus[smp_processor_id()];

	leave_rows(sc);
	enter_row(sc, task_row(set, current));
}

/*
 * Afterwards the rows have all that was counted before, and no CPU refers to a
 * row that was no longer in the map.
 */
void cgroup_set_sync(struct cgroup_set *set)
{
	/* A CPU needs the mutex to go offline. */
	lockdep_assert_held(&set->mutex);

	if (set->enabled)
		on_each_cpu_mask(set->online, sync_this_cpu, set, true);
}

static void start_charging(void *info)
{
	struct cgroup_set_cpu *sc = info;

	enter_row(sc, task_row(sc->set, current));
	hlist_add_head(&sc->entry, this_cpu_ptr(&counting_sets));
}

static void stop_charging(void *info)
{
	struct cgroup_set_cpu *sc = info;

	hlist_del(&sc->entry);
	leave_rows(sc);
}

static struct perf_event *leader_of(struct cgroup_set_cpu *sc, unsigned int i)
{
	return sc->events[sc->set->members[i].leader].event;
}

static void call_leaders(struct cgroup_set_cpu *sc,
			 void (*func)(struct perf_event *leader))
{
	for (unsigned int i = 0; i < sc->set->nr_events; i++) {
		if (sc->set->members[i].leader == i && sc->events[i].event)
			func(sc->events[i].event);
	}
}

/* The events only ever count while there is a row to charge. */
static void enable_cpu(struct cgroup_set *set, unsigned int cpu, bool enable)
{
	struct cgroup_set_cpu *sc = set->cpus[cpu];

	if (enable) {
		smp_call_function_single(cpu, start_charging, sc, true);
		call_leaders(sc, perf_event_enable);
	} else {
		call_leaders(sc, perf_event_disable);
		smp_call_function_single(cpu, stop_charging, sc, true);
	}
}

void cgroup_set_enable(struct cgroup_set *set, bool enable)
{
	unsigned int cpu;

	guard(mutex)(&set->mutex);
	if (set->enabled == enable)
		return;

	set->enabled = enable;
	for_each_cpu(cpu, set->online) {
		enable_cpu(set, cpu, enable);
		cond_resched();
	}
}

/*
 * The core detaches the events of a CPU that goes offline. Ours wait for it to
 * return, so that this can neither fail nor need cpu_hotplug_lock, which
 * creating a software event does.
 */
static int cgroup_set_cpu_online(unsigned int cpu, struct hlist_node *node)
{
	struct cgroup_set *set = container_of(node, struct cgroup_set, hotplug);
	struct cgroup_set_cpu *sc = set->cpus[cpu];

	if (!sc)
		return 0;

	guard(mutex)(&set->mutex);
	for (unsigned int i = 0; i < set->nr_events; i++) {
		if (sc->events[i].event)
			perf_cpu_event_attach(sc->events[i].event,
					      leader_of(sc, i));
	}
	cpumask_set_cpu(cpu, set->online);
	if (set->enabled)
		enable_cpu(set, cpu, true);
	return 0;
}

static int cgroup_set_cpu_offline(unsigned int cpu, struct hlist_node *node)
{
	struct cgroup_set *set = container_of(node, struct cgroup_set, hotplug);

	guard(mutex)(&set->mutex);
	if (cpumask_test_and_clear_cpu(cpu, set->online) && set->enabled)
		enable_cpu(set, cpu, false);
	return 0;
}

static int copy_event(struct cgroup_set_cpu *sc, int cpu, unsigned int i)
{
	unsigned int leader = sc->set->members[i].leader;
	struct perf_event_attr attr;
	struct perf_event *event;

	if (leader != i && !leader_of(sc, i))
		return 0;

	perf_template_attr(&sc->set->members[i], &attr);
	event = perf_cpu_event_create(&attr, cpu, leader_of(sc, i),
				      sc->set->members[leader].pmu);
	/* With several kinds of core, each PMU refuses the CPUs of the rest. */
	if (IS_ERR(event))
		return PTR_ERR(event) == -ENOENT ? 0 : PTR_ERR(event);

	sc->events[i].event = event;
	if (!kmem_cache_charge(event, GFP_KERNEL))
		return -ENOMEM;
	if (!event->ext)
		return 0;

	if (!kmem_cache_charge(event->ext, GFP_KERNEL))
		return -ENOMEM;
	return cgroup_set_charge(sc->set, sizeof(*event->ext));
}

static int init_cpu(struct cgroup_set *set, int cpu, unsigned int line_index)
{
	struct cgroup_set_cpu *sc;
	size_t head = struct_size(sc, events, set->nr_events);
	size_t size = head + CACHE_SLOTS * set->line_size;
	int err;

	err = cgroup_set_charge(set, size + set->nr_events *
						     sizeof(struct perf_event));
	if (err)
		return err;

	sc = kvzalloc_node(size, GFP_KERNEL_ACCOUNT, cpu_to_node(cpu));
	if (!sc)
		return -ENOMEM;

	sc->set = set;
	sc->line_index = line_index;
	sc->cache = (void *)sc + head;
	cgroup_lines_init(set, sc->cache, CACHE_SLOTS);
	set->cpus[cpu] = sc;

	for (unsigned int i = 0; i < set->nr_events && !err; i++)
		err = copy_event(sc, cpu, i);
	return err;
}

static void free_cpu(struct cgroup_set_cpu *sc)
{
	/* Siblings go before their leader, which they may still refer to. */
	for (int i = sc->set->nr_events - 1; i >= 0; i--) {
		if (sc->events[i].event)
			perf_event_release_kernel(sc->events[i].event);
	}
	kvfree(sc);
}

/* Whether this succeeds or not, cgroup_set_cpus_free() undoes it. */
int cgroup_set_cpus_init(struct cgroup_set *set, const struct cpumask *cpus)
{
	unsigned int cpu, nr = 0;
	int err;

	static_branch_inc(&perf_cgroup_sets);

	set->cpus =
		kvcalloc(nr_cpu_ids, sizeof(*set->cpus), GFP_KERNEL_ACCOUNT);
	if (!set->cpus || !zalloc_cpumask_var(&set->online, GFP_KERNEL_ACCOUNT))
		return -ENOMEM;

	for_each_cpu(cpu, cpus) {
		err = init_cpu(set, cpu, set->per_cpu ? nr++ : 0);
		if (err)
			return err;
		cond_resched();
	}

	return cpuhp_state_add_instance(hotplug_state, &set->hotplug);
}

void cgroup_set_cpus_free(struct cgroup_set *set)
{
	if (!hlist_unhashed(&set->hotplug))
		cpuhp_state_remove_instance(hotplug_state, &set->hotplug);

	for (unsigned int cpu = 0; set->cpus && cpu < nr_cpu_ids; cpu++) {
		if (set->cpus[cpu])
			free_cpu(set->cpus[cpu]);
		cond_resched();
	}
	kvfree(set->cpus);
	free_cpumask_var(set->online);

	static_branch_dec(&perf_cgroup_sets);
}

static int __init cgroup_set_hotplug_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN,
					    "perf/cgroup_set:online",
					    cgroup_set_cpu_online,
					    cgroup_set_cpu_offline);

	if (WARN_ON(state < 0))
		return state;

	hotplug_state = state;
	return 0;
}
subsys_initcall(cgroup_set_hotplug_init);
