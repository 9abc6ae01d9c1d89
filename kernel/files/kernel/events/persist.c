// SPDX-License-Identifier: GPL-2.0-only
/*
 * Persistent events: sets, their names, and the limit on their memory.
 *
 * Events that outlive their creator, and are found again through a PMU in
 * sysfs, are the idea of Borislav Petkov and Robert Richter.
 *
 * Documentation/userspace-api/perf_persist.rst describes the interface, and
 * persist.h the design.
 */

#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/security.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sysctl.h>

#include "persist.h"
#include "internal.h"
#include "template.h"

static DEFINE_MUTEX(names_mutex);
static LIST_HEAD(running_sets);
static u64 last_id;
static bool have_sysfs;

static unsigned long sysctl_max_kb __read_mostly;
static atomic_long_t charged_bytes;

void persist_uncharge(struct persist_set *set, long bytes)
{
	atomic_long_sub(bytes, &set->charged);
	atomic_long_sub(bytes, &charged_bytes);
}

/* Nobody's memory cgroup is charged: the set would keep it from going away. */
int persist_charge(struct persist_set *set, long bytes)
{
	unsigned long total = atomic_long_add_return(bytes, &charged_bytes);

	atomic_long_add(bytes, &set->charged);
	if (DIV_ROUND_UP(total, SZ_1K) <= READ_ONCE(sysctl_max_kb))
		return 0;

	persist_uncharge(set, bytes);
	return -ENOSPC;
}

static ssize_t memory_kb_show(struct device *dev, struct device_attribute *attr,
			      char *page)
{
	return sysfs_emit(page, "%lu\n",
			  DIV_ROUND_UP(atomic_long_read(&charged_bytes),
				       SZ_1K));
}
static DEVICE_ATTR_RO(memory_kb);

PMU_FORMAT_ATTR(set, "config:0-63");
PMU_FORMAT_ATTR(member, "config1:0-31");

static struct attribute *pmu_attrs[] = { &dev_attr_memory_kb.attr, NULL };
static struct attribute *format_attrs[] = { &format_attr_set.attr,
					    &format_attr_member.attr, NULL };
static struct attribute *no_attrs[] = { NULL };

static const struct attribute_group pmu_group = { .attrs = pmu_attrs };
static const struct attribute_group format_group = { .name = "format",
						     .attrs = format_attrs };
static const struct attribute_group events_group = { .name = "events",
						     .attrs = no_attrs };
static const struct attribute_group *pmu_groups[] = { &pmu_group, &format_group,
						      &events_group, NULL };

/* A reader is no event, and never gets here: see perf_persist_open(). */
static int refuse_event(struct perf_event *event)
{
	return -ENOENT;
}

static struct pmu persist_pmu = {
	.task_ctx_nr = perf_invalid_context,
	.attr_groups = pmu_groups,
	.event_init = refuse_event,
};

bool perf_is_persist_reader(const struct perf_event_attr *attr)
{
	return have_sysfs && attr->type == persist_pmu.type;
}

static ssize_t show_set(struct device *dev, struct device_attribute *attr,
			char *page)
{
	return sysfs_emit(page, "set=%#llx\n",
			  container_of(attr, struct persist_set, sysfs)->id);
}

static int add_to_sysfs(struct persist_set *set)
{
	sysfs_attr_init(&set->sysfs.attr);
	set->sysfs.attr.name = set->name;
	set->sysfs.attr.mode = 0444;
	set->sysfs.show = show_set;
	return sysfs_add_file_to_group(&persist_pmu.dev->kobj, &set->sysfs.attr,
				       events_group.name);
}

/* The caller fills in up to @max_events members, and counts them. */
struct persist_set *persist_alloc(unsigned int max_events)
{
	struct persist_set *set;

	set = kvzalloc(struct_size(set, members, max_events + 1), GFP_KERNEL);
	if (set) {
		kref_init(&set->ref);
		mutex_init(&set->mutex);
		init_waitqueue_head(&set->removal);
	}
	return set;
}

static void free_set(struct kref *ref)
{
	struct persist_set *set = container_of(ref, struct persist_set, ref);

	persist_cpus_free(set);
	kvfree(set->note);
	/* Events and buffers are freed after a grace period. */
	rcu_barrier();
	persist_uncharge(set, atomic_long_read(&set->charged));
	mutex_destroy(&set->mutex);
	kvfree(set);
}

void persist_put(struct persist_set *set)
{
	kref_put(&set->ref, free_set);
}

/* What it takes to tell, long afterwards, which code a sample was in. */
static const struct persist_member task_member = {
	.name = "dummy:u",
	.attr = {
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.task = 1,
		.comm = 1,
		.comm_exec = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
	},
};

/* But for raw data and branch stacks, whose size only the PMU knows. */
static size_t largest_sample(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	size_t size = sizeof(struct perf_event_header) + event->header_size +
		      event->id_header_size;
	size_t words = 0;

	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		words += 1 + attr->sample_max_stack +
			 sysctl_perf_event_max_contexts_per_stack;
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		words += 1 + hweight64(attr->sample_regs_user);
	if (attr->sample_type & PERF_SAMPLE_REGS_INTR)
		words += 1 + hweight64(attr->sample_regs_intr);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		words += 2 + attr->sample_stack_user / sizeof(u64);
	return min_t(size_t, size + words * sizeof(u64), U16_MAX);
}

/* A sample that does not fit would be lost, or overwrite its own header. */
static int check_buffer_size(struct persist_set *set)
{
	for (unsigned int i = 0; i < set->nr_events; i++) {
		struct perf_event *event = persist_any_event(set, i);

		if (is_sampling_event(event) &&
		    largest_sample(event) >= set->buffer_size)
			return -EMSGSIZE;
	}
	return 0;
}

/* Create the members on each CPU. A @buffer_size of 0 is the default. */
int persist_prepare(struct persist_set *set, u64 buffer_size)
{
	size_t size;
	int err;

	if (!buffer_size)
		buffer_size = PERF_PERSIST_DEFAULT_SIZE;
	if (buffer_size > PERF_PERSIST_MAX_SIZE)
		return -E2BIG;
	if (buffer_size < PAGE_SIZE || !is_power_of_2(buffer_size))
		return -EINVAL;

	for (unsigned int i = 0; i < set->nr_events; i++) {
		if (set->members[i].attr.sample_period)
			set->buffer_size = buffer_size;
	}
	if (set->buffer_size) {
		set->members[set->nr_events] = task_member;
		set->members[set->nr_events].leader = set->nr_events;
		set->nr_events++;
	}

	for (unsigned int i = 0; i < set->nr_events; i++) {
		struct perf_event_attr *attr = &set->members[i].attr;

		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
		attr->sample_id_all = 1;
		/* Only thus can records be told apart once some are overwritten. */
		attr->write_backward = !set->keep_oldest;
		attr->watermark = 0;
		/* This keeps precise samples from waiting in the hardware. */
		attr->wakeup_events = attr->precise_ip ? INT_MAX : 0;
	}

	size = struct_size(set, members, set->nr_events) +
	       nr_cpu_ids * sizeof(*set->cpus);
	err = persist_charge(set, size) ?: persist_cpus_init(set);
	return err ?: check_buffer_size(set);
}

/* The name of a file, and of an event to perf, which ignores case. */
static bool valid_name(const char *name)
{
	size_t len = strnlen(name, PERF_PERSIST_NAME_LEN);

	return len < PERF_PERSIST_NAME_LEN && *name >= 'a' && *name <= 'z' &&
	       strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") == len;
}

static struct persist_set *find_set(const char *name)
{
	struct persist_set *set;

	list_for_each_entry(set, &running_sets, entry) {
		if (!strcmp(set->name, name))
			return set;
	}
	return NULL;
}

struct persist_set *persist_get(u64 id)
{
	struct persist_set *set;

	guard(mutex)(&names_mutex);
	list_for_each_entry(set, &running_sets, entry) {
		if (set->id == id) {
			kref_get(&set->ref);
			return set;
		}
	}
	return NULL;
}

/* Name a prepared set and start its events. It then owns the charged @note. */
int persist_start(struct persist_set *set, const char *name, void *note,
		  size_t note_size)
{
	int err;

	if (!valid_name(name))
		return -EINVAL;

	guard(mutex)(&names_mutex);
	if (set->state != PERSIST_NEW)
		return -EBUSY;
	if (find_set(name))
		return -EEXIST;

	set->id = ++last_id;
	strscpy(set->name, name);
	err = have_sysfs ? add_to_sysfs(set) : 0;
	if (err)
		return err;

	set->note = note;
	/* Pairs with the acquire in get_note(). */
	smp_store_release(&set->note_size, note_size);
	kref_get(&set->ref);
	list_add_tail(&set->entry, &running_sets);
	persist_set_state(set, PERSIST_RUNNING);
	return 0;
}

/* PERF_EVENT_IOC_UNPERSIST */
int perf_persist_remove(const char __user *uname)
{
	char name[PERF_PERSIST_NAME_LEN + 1] = {};
	struct persist_set *set;

	if (!perfmon_capable())
		return -EACCES;
	if (strncpy_from_user(name, uname, PERF_PERSIST_NAME_LEN) < 0)
		return -EFAULT;

	mutex_lock(&names_mutex);
	set = find_set(name);
	if (set) {
		list_del(&set->entry);
		if (have_sysfs)
			sysfs_remove_file_from_group(&persist_pmu.dev->kobj,
						     &set->sysfs.attr,
						     events_group.name);
		persist_set_state(set, PERSIST_REMOVED);
	}
	mutex_unlock(&names_mutex);

	if (!set)
		return -ENOENT;
	persist_put(set);
	return 0;
}

static int check_template(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	/* The set has its own record of the tasks, on the default clock. */
	if (attr->mmap || attr->mmap2 || attr->mmap_data || attr->comm ||
	    attr->task || attr->context_switch || attr->namespaces ||
	    attr->cgroup || attr->ksymbol || attr->bpf_event ||
	    attr->text_poke || attr->use_clockid)
		return -EOPNOTSUPP;
	return 0;
}

static int get_members(struct persist_set *set,
		       const struct perf_template *templates,
		       const struct perf_persist_attr *attr)
{
	const char __user *names = u64_to_user_ptr(attr->names);

	for (unsigned int i = 0; i < attr->nr_events; i++) {
		struct persist_member *member = &set->members[set->nr_events++];
		size_t size = sizeof(member->name);

		perf_template_attr(&templates[i], &member->attr);
		member->leader = templates[i].leader;
		member->pmu = templates[i].pmu;

		if (copy_from_user(member->name, names + i * size, size))
			return -EFAULT;
		if (strnlen(member->name, size) == size)
			return -EINVAL;
	}
	return 0;
}

static int create_set(struct persist_set *set,
		      const struct perf_persist_attr *attr)
{
	struct perf_template *templates;
	int err;

	templates = kcalloc(attr->nr_events, sizeof(*templates), GFP_KERNEL);
	if (!templates)
		return -ENOMEM;

	set->creator = current_euid();
	set->keep_oldest = attr->flags & PERF_PERSIST_KEEP_OLDEST;
	err = perf_templates_get(templates, attr->nr_events,
				 u64_to_user_ptr(attr->events), check_template);
	if (!err)
		err = get_members(set, templates, attr);
	if (!err)
		err = persist_prepare(set, attr->buffer_size);

	perf_templates_put(templates, attr->nr_events);
	kfree(templates);
	return err;
}

/* PERF_EVENT_IOC_PERSIST */
int perf_persist_create(void __user *uattr)
{
	struct perf_persist_attr attr;
	struct persist_set *set;
	int ret;

	if (!perfmon_capable())
		return -EACCES;
	/* The events would name tasks as this namespace does, and outlive it. */
	if (!task_is_in_init_pid_ns(current))
		return -EPERM;

	ret = security_perf_event_open(PERF_SECURITY_OPEN) ?:
		      perf_copy_sized(&attr, sizeof(attr), uattr,
				      PERF_PERSIST_ATTR_SIZE_VER0);
	if (ret)
		return ret;
	if (attr.flags & ~PERF_PERSIST_KEEP_OLDEST || !attr.nr_events)
		return -EINVAL;
	if (attr.nr_events > PERF_PERSIST_MAX_EVENTS)
		return -E2BIG;

	set = persist_alloc(attr.nr_events);
	if (!set)
		return -ENOMEM;

	ret = create_set(set, &attr) ?: persist_creator_fd(set);
	persist_put(set);
	return ret;
}

/* After the architecture's PMU, and before the other CPUs come up. */
static int __init persist_early_init(void)
{
	sysctl_max_kb = totalram_pages() / 4 * (PAGE_SIZE / SZ_1K);
	if (!WARN_ON(persist_hotplug_init()))
		persist_boot_create();
	return 0;
}
early_initcall(persist_early_init);

static struct ctl_table persist_sysctls[] = {
	{
		.procname = "perf_event_persist_max_kb",
		.data = &sysctl_max_kb,
		.maxlen = sizeof(sysctl_max_kb),
		.mode = 0644,
		.proc_handler = proc_doulongvec_minmax,
	},
};

/* The bus of PMUs is there from device_initcall() on. */
static int __init persist_late_init(void)
{
	struct persist_set *set;
	int err;

	register_sysctl_init("kernel", persist_sysctls);

	err = perf_pmu_register(&persist_pmu, "persistent", -1);
	if (WARN_ON(err || !persist_pmu.dev))
		return err;

	guard(mutex)(&names_mutex);
	have_sysfs = true;
	list_for_each_entry(set, &running_sets, entry)
		WARN_ON(add_to_sysfs(set));
	return 0;
}
late_initcall(persist_late_init);
