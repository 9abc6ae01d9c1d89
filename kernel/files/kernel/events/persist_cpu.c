// SPDX-License-Identifier: GPL-2.0-only
/*
 * Persistent events: each CPU's events and buffers.
 */

#include <linux/cpuhotplug.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "persist.h"
#include "internal.h"

static enum cpuhp_state hotplug_state __ro_after_init;

static bool records_tasks(struct persist_set *set, unsigned int i)
{
	return set->buffer_size && i == set->nr_events - 1;
}

static struct perf_event *leader_of(struct persist_set *set,
				    struct persist_cpu *pc, unsigned int i)
{
	return pc->events[set->members[i].leader].event;
}

/* A CPU's copy of member @i. Once the set is prepared, there is one. */
struct perf_event *persist_any_event(struct persist_set *set, unsigned int i)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		if (set->cpus[cpu]->events[i].event)
			return set->cpus[cpu]->events[i].event;
	}
	return NULL;
}

static void count_sample(struct perf_event *event)
{
	struct persist_event *pe = event->overflow_handler_context;

	local64_inc(&pe->samples);
}

static void output_forward(struct perf_event *event,
			   struct perf_sample_data *data, struct pt_regs *regs)
{
	count_sample(event);
	perf_event_output_forward(event, data, regs);
}

static void output_backward(struct perf_event *event,
			    struct perf_sample_data *data, struct pt_regs *regs)
{
	count_sample(event);
	perf_event_output_backward(event, data, regs);
}

/* Have just those events run that should. */
static void update_cpu(struct persist_set *set, struct persist_cpu *pc)
{
	lockdep_assert_held(&set->mutex);

	for (unsigned int i = 0; i < set->nr_events; i++) {
		struct perf_event *event = pc->events[i].event;
		bool run = set->state == PERSIST_RUNNING ||
			   (set->state == PERSIST_NEW && records_tasks(set, i));

		if (!event || set->members[i].leader != i)
			continue;
		if (run && pc->online)
			perf_event_enable(event);
		else
			perf_event_disable(event);
	}
}

void persist_set_state(struct persist_set *set, enum persist_state state)
{
	unsigned int cpu;

	guard(mutex)(&set->mutex);
	set->state = state;

	for_each_possible_cpu(cpu) {
		update_cpu(set, set->cpus[cpu]);
		cond_resched();
	}

	/* Whoever sees a hang-up has all the records after one more read. */
	if (state == PERSIST_REMOVED) {
		WRITE_ONCE(set->hung_up, true);
		wake_up_all(&set->removal);
	}
}

/*
 * The core detaches the events of a CPU that goes offline. Ours wait for it to
 * return, with their counts, what is left of their periods, and their buffers.
 */
static int persist_cpu_online(unsigned int cpu, struct hlist_node *node)
{
	struct persist_set *set =
		container_of(node, struct persist_set, hotplug);
	struct persist_cpu *pc = set->cpus[cpu];

	guard(mutex)(&set->mutex);
	for (unsigned int i = 0; i < set->nr_events; i++) {
		if (pc->events[i].event)
			perf_cpu_event_attach(pc->events[i].event,
					      leader_of(set, pc, i));
	}
	pc->online = true;
	update_cpu(set, pc);
	return 0;
}

static int persist_cpu_offline(unsigned int cpu, struct hlist_node *node)
{
	struct persist_set *set =
		container_of(node, struct persist_set, hotplug);

	guard(mutex)(&set->mutex);
	set->cpus[cpu]->online = false;
	update_cpu(set, set->cpus[cpu]);
	return 0;
}

/* The position of the @head of a buffer, which may be written backward. */
static unsigned long position(struct persist_set *set, unsigned long head)
{
	return set->keep_oldest ? head : -head;
}

/* How many bytes of complete records have ever gone into @rb. */
unsigned long persist_written(struct persist_set *set, struct perf_buffer *rb)
{
	return position(set, READ_ONCE(rb->user_page->data_head));
}

struct snapshot {
	struct persist_set *set;
	struct persist_cpu *pc;
	struct perf_buffer *rb;
	struct perf_persist_count *counts;
	unsigned long written;
};

/*
 * A sample is counted and written with interrupts off. So on its CPU only an
 * NMI can get between the two readings, and it is over by the time we go on.
 */
static void count_samples(void *info)
{
	struct snapshot *s = info;

	do {
		s->written = persist_written(s->set, s->rb);
		for (unsigned int i = 0; i < s->set->nr_events; i++)
			s->counts[i].samples =
				local64_read(&s->pc->events[i].samples);
	} while (s->written != persist_written(s->set, s->rb));
}

/**
 * persist_snapshot - read the counts of one CPU
 * @set: the set
 * @cpu: a possible CPU
 * @rb: one of that CPU's buffers, or NULL
 * @counts: zeroed; one for each member
 *
 * Return: the position of @rb at which the numbers of samples held.
 */
unsigned long persist_snapshot(struct persist_set *set, unsigned int cpu,
			       struct perf_buffer *rb,
			       struct perf_persist_count *counts)
{
	struct snapshot s = { set, set->cpus[cpu], rb, counts };

	/* The CPU needs the mutex to go offline, and then writes no more. */
	guard(mutex)(&set->mutex);
	if (rb && s.pc->online)
		smp_call_function_single(cpu, count_samples, &s, true);
	else if (rb)
		count_samples(&s);

	for (unsigned int i = 0; i < set->nr_events; i++) {
		struct perf_event *event = s.pc->events[i].event;
		struct perf_persist_count *count = &counts[i];

		if (!event)
			continue;

		count->id = event->id;
		count->value = perf_event_read_value(
			event, &count->time_enabled, &count->time_running);
		if (is_sampling_event(event))
			count->lost = atomic64_read(&event->ext->lost_samples);
		if (READ_ONCE(event->state) == PERF_EVENT_STATE_ERROR)
			count->flags = PERF_PERSIST_COUNT_STOPPED;
	}
	return s.written;
}

static void do_nothing(void *info)
{
}

/*
 * How far the writer may have come in what we have read until now. It moves the
 * head before it overwrites anything, but with no barrier unless we send it one.
 */
static unsigned long reserved_head(unsigned int cpu, struct perf_buffer *rb)
{
	smp_call_function_single(cpu, do_nothing, NULL, true);
	return local_read(&rb->head);
}

/**
 * persist_copy - copy records to user space, while more are being written
 * @set: the set
 * @cpu: a possible CPU
 * @rb: one of that CPU's buffers
 * @from: a position
 * @to: a later one, from persist_snapshot()
 * @buf: room for the whole buffer
 *
 * Return: the number of valid bytes, or -EFAULT. They are the newest of the
 * range if the rest has been overwritten.
 */
ssize_t persist_copy(struct persist_set *set, unsigned int cpu,
		     struct perf_buffer *rb, unsigned long from,
		     unsigned long to, void __user *buf)
{
	unsigned long chunk_size = PAGE_SIZE << page_order(rb);
	unsigned long size = min(to - from, perf_data_size(rb));
	unsigned long start = set->keep_oldest ? from : -to;
	unsigned long overrun, len;

	/* Pairs with B in perf_output_put_handle(). */
	smp_rmb();

	for (unsigned long done = 0; done < size; done += len) {
		unsigned long at = (start + done) & (perf_data_size(rb) - 1);
		unsigned long offset = at % chunk_size;

		len = min(size - done, chunk_size - offset);
		if (copy_to_user(buf + done,
				 rb->data_pages[at / chunk_size] + offset, len))
			return -EFAULT;
		cond_resched();
	}
	if (set->keep_oldest)
		return size;

	overrun = position(set, reserved_head(cpu, rb)) - to;
	return min(size, perf_data_size(rb) - min(overrun, perf_data_size(rb)));
}

static int create_event(struct persist_set *set, struct persist_cpu *pc,
			int cpu, unsigned int i)
{
	struct persist_member *member = &set->members[i];
	struct perf_event_attr attr = member->attr;
	struct perf_event *event;

	if (member->leader != i && !leader_of(set, pc, i))
		return 0;

	event = perf_cpu_event_create(&attr, cpu, leader_of(set, pc, i),
				      set->members[member->leader].pmu);
	/* With several kinds of core, each PMU refuses the CPUs of the rest. */
	if (IS_ERR(event))
		return PTR_ERR(event) == -ENOENT ? 0 : PTR_ERR(event);

	pc->events[i].event = event;
	if (is_sampling_event(event)) {
		event->overflow_handler = set->keep_oldest ? output_forward :
							     output_backward;
		event->overflow_handler_context = &pc->events[i];
		perf_cpu_event_set_output(
			event, pc->buffers[records_tasks(set, i) ?
						   PERF_PERSIST_TASKS :
						   PERF_PERSIST_SAMPLES]);
	}
	return 0;
}

static int init_cpu(struct persist_set *set, int cpu)
{
	struct persist_cpu *pc;
	int err = 0;

	pc = kzalloc_node(struct_size(pc, events, set->nr_events), GFP_KERNEL,
			  cpu_to_node(cpu));
	if (!pc)
		return -ENOMEM;
	set->cpus[cpu] = pc;

	/* Nobody can move data_tail, so a writable buffer fills up for good. */
	for (int i = 0; set->buffer_size && i < PERSIST_NR_BUFFERS; i++) {
		pc->buffers[i] =
			rb_alloc(set->buffer_size / PAGE_SIZE, 0, cpu,
				 set->keep_oldest ? RING_BUFFER_WRITABLE : 0);
		if (!pc->buffers[i])
			return -ENOMEM;
	}

	for (unsigned int i = 0; i < set->nr_events && !err; i++)
		err = create_event(set, pc, cpu, i);
	return err;
}

static size_t memory_per_cpu(struct persist_set *set)
{
	size_t pages = set->buffer_size / PAGE_SIZE;
	size_t size = struct_size_t(struct persist_cpu, events, set->nr_events);

	size += set->nr_events *
		(sizeof(struct perf_event) + sizeof(struct perf_event_ext));
	if (pages)
		size += PERSIST_NR_BUFFERS *
			((pages + 1) * PAGE_SIZE +
			 kmalloc_size_roundup(struct_size_t(
				 struct perf_buffer, data_pages, pages)));
	return size;
}

/* Whether this succeeds or not, persist_cpus_free() undoes it. */
int persist_cpus_init(struct persist_set *set)
{
	unsigned int cpu;
	long memory;
	int err;

	if (check_mul_overflow(memory_per_cpu(set), num_possible_cpus(),
			       &memory))
		return -ENOSPC;

	err = persist_charge(set, memory);
	if (err)
		return err;

	set->cpus = kvcalloc(nr_cpu_ids, sizeof(*set->cpus), GFP_KERNEL);
	if (!set->cpus)
		return -ENOMEM;

	for_each_possible_cpu(cpu) {
		err = init_cpu(set, cpu);
		if (err)
			return err;
		cond_resched();
	}

	for (unsigned int i = 0; i < set->nr_events; i++) {
		if (!persist_any_event(set, i))
			return -ENOENT;
	}

	return cpuhp_state_add_instance(hotplug_state, &set->hotplug);
}

static void free_cpu(struct persist_set *set, struct persist_cpu *pc)
{
	/* Siblings go before their leader, which they may still refer to. */
	for (int i = set->nr_events - 1; i >= 0; i--) {
		if (pc->events[i].event)
			perf_event_release_kernel(pc->events[i].event);
	}
	for (int i = 0; i < PERSIST_NR_BUFFERS && pc->buffers[i]; i++)
		ring_buffer_put(pc->buffers[i]);
	kfree(pc);
}

void persist_cpus_free(struct persist_set *set)
{
	if (!hlist_unhashed(&set->hotplug))
		cpuhp_state_remove_instance(hotplug_state, &set->hotplug);

	for (unsigned int cpu = 0; set->cpus && cpu < nr_cpu_ids; cpu++) {
		if (set->cpus[cpu])
			free_cpu(set, set->cpus[cpu]);
		cond_resched();
	}
	kvfree(set->cpus);
}

int __init persist_hotplug_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN,
					    "perf/persist:online",
					    persist_cpu_online,
					    persist_cpu_offline);

	if (state < 0)
		return state;

	hotplug_state = state;
	return 0;
}
