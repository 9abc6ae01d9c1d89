/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KERNEL_EVENTS_TEMPLATE_H
#define _KERNEL_EVENTS_TEMPLATE_H

#include <linux/fs.h>
#include <linux/perf_event.h>

/**
 * struct perf_template - an event that is to be copied to each CPU
 * @file: the event's
 * @leader: index of the template that leads this one's group
 * @pmu: in a leader, the PMU that schedules the group
 */
struct perf_template {
	struct file *file;
	unsigned int leader;
	struct pmu *pmu;
};

static inline struct perf_event *
perf_template_event(const struct perf_template *template)
{
	return template->file->private_data;
}

static inline bool perf_event_traces_functions(struct perf_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT && event->hw.ftrace_ops;
}

int perf_copy_sized(void *to, size_t size, const void __user *from,
		    u32 first_size);
int perf_templates_get(struct perf_template *templates, unsigned int nr,
		       const s32 __user *fds,
		       int (*check)(struct perf_event *event));
void perf_templates_put(struct perf_template *templates, unsigned int nr);
void perf_template_attr(const struct perf_template *template,
			struct perf_event_attr *attr);

#endif /* _KERNEL_EVENTS_TEMPLATE_H */
