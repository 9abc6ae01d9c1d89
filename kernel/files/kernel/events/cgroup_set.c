// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cgroup counter sets: the file, and the limit on their memory.
 *
 * Documentation/userspace-api/perf_cgroup_set.rst describes the interface, and
 * cgroup_set.h the design.
 */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/security.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sysctl.h>

#include "cgroup_set.h"
#include "internal.h"

static unsigned long sysctl_max_kb __read_mostly;
static atomic_long_t charged_bytes;

/* @bytes may be negative. */
void cgroup_set_force_charge(struct cgroup_set *set, long bytes)
{
	atomic_long_add(bytes, &set->charged);
	atomic_long_add(bytes, &charged_bytes);
}

int cgroup_set_charge(struct cgroup_set *set, long bytes)
{
	cgroup_set_force_charge(set, bytes);
	if (DIV_ROUND_UP(atomic_long_read(&charged_bytes), SZ_1K) <=
	    READ_ONCE(sysctl_max_kb))
		return 0;

	cgroup_set_force_charge(set, -bytes);
	return -ENOSPC;
}

static int check_members(struct cgroup_set *set,
			 int (*check)(struct perf_event *event))
{
	int err = 0;

	for (unsigned int i = 0; i < set->nr_events && !err; i++)
		err = check(perf_template_event(&set->members[i]));
	return err;
}

/* Take a snapshot of at most @size bytes, and return its size. */
static ssize_t snapshot(struct cgroup_set *set, size_t size, void **result)
{
	size_t row_size = cgroup_set_row_size(set);
	struct perf_cgroup_set_header *header;
	bool rows = size != sizeof(*header);
	size_t needed = sizeof(*header);

	guard(mutex)(&set->mutex);
	if (rows)
		needed += set->nr_rows * row_size;
	if (size < needed)
		return -ENOSPC;

	header = kvzalloc(needed, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!header)
		return -ENOMEM;

	if (rows)
		cgroup_set_read_rows(set, header + 1);

	*header = (struct perf_cgroup_set_header){
		.size = sizeof(*header),
		.flags = set->incomplete ? PERF_CGROUP_SET_INCOMPLETE : 0,
		.nr_rows = set->nr_rows,
		.row_size = row_size,
		.nr_lines = set->nr_lines,
		.nr_events = set->nr_events,
	};
	*result = header;
	return needed;
}

static ssize_t cgroup_set_read(struct file *file, char __user *buf, size_t size,
			       loff_t *pos)
{
	struct cgroup_set *set = file->private_data;
	void *result = NULL;
	ssize_t ret;

	ret = check_members(set, security_perf_event_read);
	if (ret)
		return ret;

	/* A fault may take for ever, and CPU hotplug waits for the mutex. */
	ret = snapshot(set, size, &result);
	if (ret > 0 && copy_to_user(buf, result, ret))
		ret = -EFAULT;
	kvfree(result);
	return ret;
}

static struct cgroup_subsys_state *get_css(int fd)
{
	CLASS(fd, f)(fd);

	if (fd_empty(f))
		return ERR_PTR(-EBADF);

	return css_tryget_online_from_dir(fd_file(f)->f_path.dentry,
					  &perf_event_cgrp_subsys);
}

static int add_cgroup(struct cgroup_set *set,
		      struct perf_cgroup_set_add __user *uarg)
{
	struct cgroup_subsys_state *css;
	struct perf_cgroup_set_add arg;
	int err;

	if (copy_from_user(&arg, uarg, sizeof(arg)))
		return -EFAULT;
	if (arg.flags)
		return -EINVAL;

	css = get_css(arg.fd);
	if (IS_ERR(css))
		return PTR_ERR(css);

	err = put_user(cgroup_id(css->cgroup), &uarg->id) ?:
		      cgroup_set_add(set, css);
	css_put(css);
	return err;
}

static long cgroup_set_ioctl(struct file *file, unsigned int cmd,
			     unsigned long arg)
{
	struct cgroup_set *set = file->private_data;
	void __user *uarg = (void __user *)arg;
	u64 id;
	int err;

	err = check_members(set, security_perf_event_write);
	if (err)
		return err;

	switch (cmd) {
	case PERF_EVENT_IOC_ENABLE:
	case PERF_EVENT_IOC_DISABLE:
		cgroup_set_enable(set, cmd == PERF_EVENT_IOC_ENABLE);
		return 0;
	case PERF_EVENT_IOC_RESET:
		cgroup_set_reset(set);
		return 0;
	case PERF_CGROUP_SET_IOC_ADD:
		return add_cgroup(set, uarg);
	case PERF_CGROUP_SET_IOC_DEL:
		if (copy_from_user(&id, uarg, sizeof(id)))
			return -EFAULT;
		return cgroup_set_del(set, id);
	default:
		return -ENOTTY;
	}
}

static void free_set(struct cgroup_set *set)
{
	perf_templates_put(set->members, set->nr_events);
	atomic_long_sub(atomic_long_read(&set->charged), &charged_bytes);
	mutex_destroy(&set->mutex);
	kfree(set);
}

static int cgroup_set_release(struct inode *inode, struct file *file)
{
	struct cgroup_set *set = file->private_data;

	cgroup_set_cpus_free(set);
	cgroup_set_rows_free(set);
	free_set(set);
	return 0;
}

static const struct file_operations cgroup_set_fops = {
	.read = cgroup_set_read,
	.unlocked_ioctl = cgroup_set_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = cgroup_set_release,
};

static int check_template(struct perf_event *event)
{
	if (is_sampling_event(event))
		return -EINVAL;

	return event->attr.exclude_kernel ? 0 : perf_allow_kernel();
}

static int get_cpus(struct cpumask *mask, const u32 __user *cpus, u32 nr)
{
	u32 cpu, lowest = 0;

	if (!nr)
		cpumask_copy(mask, cpu_possible_mask);

	for (u32 i = 0; i < nr; i++) {
		if (get_user(cpu, cpus + i))
			return -EFAULT;
		if (cpu < lowest || cpu >= nr_cpu_ids || !cpu_possible(cpu))
			return -EINVAL;

		cpumask_set_cpu(cpu, mask);
		lowest = cpu + 1;
	}
	return 0;
}

static int get_attr(struct perf_cgroup_set_attr *attr,
		    struct perf_cgroup_set_attr __user *uattr)
{
	int err = perf_copy_sized(attr, sizeof(*attr), uattr,
				  PERF_CGROUP_SET_ATTR_SIZE_VER0);

	if (err)
		return err;

	if (attr->flags & ~PERF_CGROUP_SET_PER_CPU || !attr->nr_events)
		return -EINVAL;
	return attr->nr_events > PERF_CGROUP_SET_MAX_EVENTS ? -E2BIG : 0;
}

static int create_set(const struct perf_cgroup_set_attr *attr,
		      const struct cpumask *cpus)
{
	struct cgroup_set *set;
	int ret;

	set = kzalloc(struct_size(set, members, attr->nr_events),
		      GFP_KERNEL_ACCOUNT);
	if (!set)
		return -ENOMEM;

	mutex_init(&set->mutex);
	set->nr_events = attr->nr_events;
	set->per_cpu = attr->flags & PERF_CGROUP_SET_PER_CPU;
	set->nr_lines = set->per_cpu ? cpumask_weight(cpus) : 1;
	set->line_size =
		struct_size_t(struct cgroup_line, counts, set->nr_events);

	ret = perf_templates_get(set->members, set->nr_events,
				 u64_to_user_ptr(attr->events), check_template);
	if (ret)
		goto err_set;

	ret = cgroup_set_rows_init(set);
	if (ret)
		goto err_set;

	ret = cgroup_set_cpus_init(set, cpus);
	if (ret)
		goto err_cpus;

	ret = anon_inode_getfd("[perf_cgroup_set]", &cgroup_set_fops, set,
			       O_RDWR | O_CLOEXEC);
	if (ret >= 0)
		return ret;

err_cpus:
	cgroup_set_cpus_free(set);
	cgroup_set_rows_free(set);
err_set:
	free_set(set);
	return ret;
}

/* PERF_EVENT_IOC_CGROUP_SET */
int perf_cgroup_set_create(void __user *uattr)
{
	struct perf_cgroup_set_attr attr;
	cpumask_var_t cpus;
	int ret;

	/* The caller may have been given events that it could not open. */
	ret = security_perf_event_open(PERF_SECURITY_OPEN) ?: perf_allow_cpu();
	if (ret)
		return ret;

	ret = get_attr(&attr, uattr);
	if (ret)
		return ret;

	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;

	ret = get_cpus(cpus, u64_to_user_ptr(attr.cpus), attr.nr_cpus);
	if (!ret)
		ret = create_set(&attr, cpus);
	free_cpumask_var(cpus);
	return ret;
}

static struct ctl_table cgroup_set_sysctls[] = {
	{
		.procname = "perf_event_cgroup_set_max_kb",
		.data = &sysctl_max_kb,
		.maxlen = sizeof(sysctl_max_kb),
		.mode = 0644,
		.proc_handler = proc_doulongvec_minmax,
	},
};

static int __init cgroup_set_sysctl_init(void)
{
	sysctl_max_kb = totalram_pages() / 16 * (PAGE_SIZE / SZ_1K);
	register_sysctl_init("kernel", cgroup_set_sysctls);
	return 0;
}
subsys_initcall(cgroup_set_sysctl_init);
