// SPDX-License-Identifier: GPL-2.0-only
/*
 * Templates: events that user space opens once, for the kernel to copy to each
 * CPU. perf_event_open() has then checked their attributes and their groups.
 */

#include <linux/file.h>
#include <linux/uaccess.h>

#include "template.h"

#ifdef CONFIG_DYNAMIC_FTRACE
#include "../trace/trace.h"

#define locked_hash(ops_hash, member)                 \
	rcu_dereference_protected((ops_hash)->member, \
				  lockdep_is_held(&(ops_hash)->regex_lock))

/* ftrace:function hands its filter on to ftrace. */
static bool has_function_filter(struct perf_event *event)
{
	struct ftrace_ops_hash *hash;

	if (!perf_event_traces_functions(event))
		return false;

	hash = event->hw.ftrace_ops->func_hash;
	guard(mutex)(&hash->regex_lock);
	return !ftrace_hash_empty(locked_hash(hash, filter_hash)) ||
	       !ftrace_hash_empty(locked_hash(hash, notrace_hash));
}
#else
static bool has_function_filter(struct perf_event *event)
{
	return false;
}
#endif

/* Will a copy of its attributes, on any CPU, do the same? */
static int check_copyable(struct perf_event *event)
{
	struct perf_event_ext *ext = perf_event_ext(event);

	if (event->attach_state & PERF_ATTACH_TASK)
		return -EINVAL;
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return -EINVAL;
#endif

	if (event->pmu->task_ctx_nr == perf_invalid_context || has_aux(event) ||
	    event->pmu->capabilities & PERF_PMU_CAP_EXCLUSIVE ||
	    (ext && READ_ONCE(ext->prog)))
		return -EOPNOTSUPP;

	/* The attributes of a probe point into its creator's memory. */
	if (!strcmp(event->pmu->name, "kprobe") ||
	    !strcmp(event->pmu->name, "uprobe"))
		return -EOPNOTSUPP;

#ifdef CONFIG_EVENT_TRACING
	if (ext && READ_ONCE(ext->filter))
		return -EOPNOTSUPP;
#endif
	return has_function_filter(event) ? -EOPNOTSUPP : 0;
}

/**
 * perf_templates_get - look up templates by descriptor
 * @templates: zeroed; for perf_templates_put(), also if this fails
 * @nr: length of @templates and of @fds
 * @fds: disabled CPU events, in which each group's siblings follow its leader
 * @check: the caller's own conditions
 *
 * Return: 0 or a negative errno.
 */
int perf_templates_get(struct perf_template *templates, unsigned int nr,
		       const s32 __user *fds,
		       int (*check)(struct perf_event *event))
{
	unsigned int leader = 0;

	for (unsigned int i = 0; i < nr; i++) {
		struct perf_event *event, *group;
		struct file *file;
		s32 fd;
		int err;

		if (get_user(fd, fds + i))
			return -EFAULT;

		file = perf_event_get(fd);
		if (IS_ERR(file))
			return PTR_ERR(file);
		templates[i].file = file;
		event = file->private_data;

		err = check_copyable(event) ?: check(event);
		if (err)
			return err;

		group = READ_ONCE(event->group_leader);
		if (group == event)
			leader = i;
		else if (group != perf_template_event(&templates[leader]))
			return -EINVAL;

		/* A sibling twice makes a group that nobody has validated. */
		for (unsigned int j = leader; j < i; j++) {
			if (templates[j].file == file)
				return -EINVAL;
		}

		/* A template must not compete with its copies. */
		if (READ_ONCE(group->state) > PERF_EVENT_STATE_OFF)
			return -EBUSY;

		templates[i].leader = leader;
		if (leader == i || !is_software_event(event))
			templates[leader].pmu = event->pmu;
	}
	return 0;
}

void perf_templates_put(struct perf_template *templates, unsigned int nr)
{
	for (unsigned int i = 0; i < nr && templates[i].file; i++)
		fput(templates[i].file);
}

/* Copy a structure whose first member is its __u32 size. */
int perf_copy_sized(void *to, size_t size, const void __user *from,
		    u32 first_size)
{
	u32 user_size;

	if (get_user(user_size, (const u32 __user *)from))
		return -EFAULT;
	if (user_size < first_size)
		return -EINVAL;
	if (user_size > PAGE_SIZE)
		return -E2BIG;

	return copy_struct_from_user(to, size, from, user_size);
}

/* The attributes for perf_cpu_event_create() to make a copy of @template. */
void perf_template_attr(const struct perf_template *template,
			struct perf_event_attr *attr)
{
	struct perf_event *event = perf_template_event(template);

	*attr = event->attr;
	attr->disabled = !!template->pmu;

	/* Finding the PMU may have changed the type, or taken one from config. */
	if (is_sampling_event(event))
		attr->type = event->ext->orig_type;
	if ((attr->type == PERF_TYPE_HARDWARE ||
	     attr->type == PERF_TYPE_HW_CACHE) &&
	    event->pmu->capabilities & PERF_PMU_CAP_EXTENDED_HW_TYPE)
		attr->config |= (u64)event->pmu->type << PERF_PMU_TYPE_SHIFT;
}
