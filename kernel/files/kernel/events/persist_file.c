// SPDX-License-Identifier: GPL-2.0-only
/*
 * Persistent events: the file through which a set is started and read.
 */

#include <linux/anon_inodes.h>
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/poll.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "persist.h"
#include "internal.h"
#include "template.h"

#define READ_FORMATS                                                       \
	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | \
	 PERF_FORMAT_ID | PERF_FORMAT_LOST)

/**
 * struct persist_file - a reader, or the creator
 * @set: to which this holds a reference
 * @cpu: the one that read(), poll() and mmap() are about
 * @member: the one that read() is about
 * @read_format: as for an event
 * @position: up to which this file has copied the samples of @cpu
 * @may_read_note: whether its opener had the right to
 */
struct persist_file {
	struct persist_set *set;
	unsigned int cpu;
	unsigned int member;
	u64 read_format;
	unsigned long position;
	bool may_read_note;
};

static struct perf_buffer *samples_of(struct persist_file *pf)
{
	return pf->set->cpus[pf->cpu]->buffers[PERF_PERSIST_SAMPLES];
}

static struct perf_persist_count *alloc_counts(struct persist_set *set)
{
	return kcalloc(set->nr_events, sizeof(struct perf_persist_count),
		       GFP_KERNEL);
}

static ssize_t persist_read(struct file *file, char __user *buf, size_t size,
			    loff_t *pos)
{
	struct persist_file *pf = file->private_data;
	struct perf_persist_count *counts __free(kfree) = alloc_counts(pf->set);
	struct perf_persist_count *count;
	u64 values[5], *v = values;
	size_t needed;

	if (!counts)
		return -ENOMEM;

	persist_snapshot(pf->set, pf->cpu, NULL, counts);
	count = &counts[pf->member];
	if (count->flags & PERF_PERSIST_COUNT_STOPPED)
		return 0;

	*v++ = count->value;
	if (pf->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		*v++ = count->time_enabled;
	if (pf->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		*v++ = count->time_running;
	if (pf->read_format & PERF_FORMAT_ID)
		*v++ = count->id;
	if (pf->read_format & PERF_FORMAT_LOST)
		*v++ = count->lost;

	needed = (v - values) * sizeof(*v);
	if (size < needed)
		return -ENOSPC;
	return copy_to_user(buf, values, needed) ? -EFAULT : needed;
}

/* rb->poll is no use here: the first reader to see it would take it from all. */
static __poll_t persist_poll(struct file *file, poll_table *wait)
{
	struct persist_file *pf = file->private_data;
	struct persist_set *set = pf->set;
	struct perf_buffer *rb = samples_of(pf);
	__poll_t events = 0;

	poll_wait(file, &set->removal, wait);

	/* A buffer wakes all of its events, so any one of them will do. */
	for (unsigned int i = 0; rb && i < set->nr_events; i++) {
		struct perf_event *event = set->cpus[pf->cpu]->events[i].event;

		if (event && is_sampling_event(event)) {
			poll_wait(file, &event->ext->waitq, wait);
			break;
		}
	}

	if (READ_ONCE(set->hung_up))
		events |= EPOLLHUP;
	if (rb && persist_written(set, rb) != READ_ONCE(pf->position))
		events |= EPOLLIN | EPOLLRDNORM;
	return events;
}

static vm_fault_t persist_fault(struct vm_fault *vmf)
{
	struct persist_file *pf = vmf->vma->vm_file->private_data;

	vmf->page = perf_mmap_to_page(samples_of(pf), vmf->pgoff);
	if (!vmf->page)
		return VM_FAULT_SIGBUS;

	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct persist_vm_ops = {
	.fault = persist_fault,
};

/* The file is read-only, so a shared mapping can never become writable. */
static int persist_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct persist_file *pf = file->private_data;

	if (!samples_of(pf))
		return -ENODATA;
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff ||
	    vma->vm_end - vma->vm_start != PAGE_SIZE + pf->set->buffer_size)
		return -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &persist_vm_ops;
	return 0;
}

static int start(struct persist_set *set,
		 struct perf_persist_start __user *uarg)
{
	struct perf_persist_start arg;
	void *note = NULL;
	int err;

	if (!perfmon_capable())
		return -EACCES;
	if (copy_from_user(&arg, uarg, sizeof(arg)))
		return -EFAULT;
	if (arg.note_size > PERF_PERSIST_MAX_NOTE)
		return -E2BIG;

	err = persist_charge(set, arg.note_size);
	if (err)
		return err;

	if (arg.note_size)
		note = kvmalloc(arg.note_size, GFP_KERNEL | __GFP_NOWARN);
	if (arg.note_size && !note)
		err = -ENOMEM;
	else if (copy_from_user(note, u64_to_user_ptr(arg.note), arg.note_size))
		err = -EFAULT;
	else
		err = persist_start(set, arg.name, note, arg.note_size);

	if (err) {
		kvfree(note);
		persist_uncharge(set, arg.note_size);
	}
	return err;
}

static int get_info(struct persist_set *set, void __user *uarg)
{
	struct perf_persist_info info = {
		.flags = set->keep_oldest ? PERF_PERSIST_KEEP_OLDEST : 0,
		.nr_events = set->nr_events,
		.nr_cpus = nr_cpu_ids,
		.buffer_size = set->buffer_size,
		.note_size = READ_ONCE(set->note_size),
		.memory = atomic_long_read(&set->charged),
	};

	return copy_to_user(uarg, &info, sizeof(info)) ? -EFAULT : 0;
}

static int get_event(struct persist_set *set, void __user *uarg)
{
	struct perf_persist_event arg;
	struct persist_member *member;
	struct perf_event_attr attr;

	if (copy_from_user(&arg, uarg, sizeof(arg)))
		return -EFAULT;
	if (arg.index >= set->nr_events || arg.attr_size < PERF_ATTR_SIZE_VER0)
		return -EINVAL;

	member = &set->members[array_index_nospec(arg.index, set->nr_events)];
	arg.leader = member->leader;
	strscpy_pad(arg.name, member->name);
	attr = member->attr;
	attr.size = min_t(u64, arg.attr_size, sizeof(attr));

	if (copy_to_user(u64_to_user_ptr(arg.attr), &attr, attr.size) ||
	    copy_to_user(uarg, &arg, sizeof(arg)))
		return -EFAULT;
	return 0;
}

/* It may hold anything that the creator was allowed to see. */
static int get_note(struct persist_file *pf, void __user *buf)
{
	/* Pairs with the release in persist_start(). */
	size_t size = smp_load_acquire(&pf->set->note_size);

	if (!pf->may_read_note)
		return -EACCES;
	return copy_to_user(buf, pf->set->note, size) ? -EFAULT : 0;
}

static int read_cpu(struct persist_file *pf, void __user *uarg)
{
	struct persist_set *set = pf->set;
	struct perf_persist_count *counts __free(kfree) = alloc_counts(set);
	struct perf_persist_read arg;
	struct persist_cpu *pc;
	struct perf_buffer *rb;
	unsigned long written;
	ssize_t size = 0;

	if (!counts)
		return -ENOMEM;
	if (copy_from_user(&arg, uarg, sizeof(arg)))
		return -EFAULT;
	if (arg.buffer >= PERSIST_NR_BUFFERS)
		return -EINVAL;

	pc = persist_cpu(set, arg.cpu);
	if (!pc)
		return -ENODEV;
	rb = pc->buffers[array_index_nospec(arg.buffer, PERSIST_NR_BUFFERS)];
	if (arg.data && !rb)
		return -ENODATA;

	written = persist_snapshot(set, arg.cpu, rb, counts);
	if (arg.data) {
		if ((long)(written - arg.position) < 0)
			return -EINVAL;

		size = persist_copy(set, arg.cpu, rb, arg.position, written,
				    u64_to_user_ptr(arg.data));
		if (size < 0)
			return size;
		if (rb == samples_of(pf))
			WRITE_ONCE(pf->position, written);
	}

	if (arg.counts && copy_to_user(u64_to_user_ptr(arg.counts), counts,
				       set->nr_events * sizeof(*counts)))
		return -EFAULT;

	arg.position = written;
	arg.data_size = size;
	return copy_to_user(uarg, &arg, sizeof(arg)) ? -EFAULT : 0;
}

static long persist_ioctl(struct file *file, unsigned int cmd,
			  unsigned long arg)
{
	struct persist_file *pf = file->private_data;
	void __user *uarg = (void __user *)arg;

	switch (cmd) {
	/* "perf stat" sends these. No reader may stop a set for the others. */
	case PERF_EVENT_IOC_ENABLE:
	case PERF_EVENT_IOC_DISABLE:
		return 0;
	case PERF_PERSIST_IOC_START:
		return start(pf->set, uarg);
	case PERF_PERSIST_IOC_INFO:
		return get_info(pf->set, uarg);
	case PERF_PERSIST_IOC_EVENT:
		return get_event(pf->set, uarg);
	case PERF_PERSIST_IOC_READ:
		return read_cpu(pf, uarg);
	case PERF_PERSIST_IOC_NOTE:
		return get_note(pf, uarg);
	default:
		return -ENOTTY;
	}
}

static int persist_release(struct inode *inode, struct file *file)
{
	struct persist_file *pf = file->private_data;

	persist_put(pf->set);
	kfree(pf);
	return 0;
}

static const struct file_operations persist_fops = {
	.read = persist_read,
	.poll = persist_poll,
	.mmap = persist_mmap,
	.unlocked_ioctl = persist_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = persist_release,
};

/* Could the caller have opened such an event itself? */
static int check_rights(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	int err = perf_allow_attr(attr);

	if (!err && attr->branch_sample_type &
			    (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV))
		err = perf_allow_kernel();
	if (!err && attr->type == PERF_TYPE_TRACEPOINT &&
	    (attr->sample_type & PERF_SAMPLE_RAW ||
	     perf_event_traces_functions(event)))
		err = perf_allow_tracepoint();
	if (!err && attr->type == PERF_TYPE_BREAKPOINT &&
	    attr->bp_addr >= TASK_SIZE_MAX && !capable(CAP_SYS_ADMIN))
		err = -EPERM;
	return err ?: security_perf_event_read(event);
}

/* What counts is what the set records, not what the reader has asked for. */
static int check_reader(struct persist_set *set)
{
	int err = perf_allow_cpu();

	if (!err && !task_is_in_init_pid_ns(current))
		err = -EPERM;

	for (unsigned int i = 0; i < set->nr_events && !err; i++)
		err = check_rights(persist_any_event(set, i));
	return err;
}

static bool has_cap(int cap)
{
	return ns_capable_noaudit(&init_user_ns, cap);
}

/* A note has the mappings of tasks, which /proc shows only to their tracers. */
static bool may_read_note(struct persist_set *set)
{
	return (has_cap(CAP_PERFMON) || has_cap(CAP_SYS_ADMIN)) &&
	       (uid_eq(current_euid(), set->creator) ||
		has_cap(CAP_SYS_PTRACE));
}

/* The caller keeps its reference to the set. */
static int new_fd(const struct persist_file *init, int flags)
{
	struct persist_file *pf =
		kmemdup(init, sizeof(*pf), GFP_KERNEL_ACCOUNT);
	int fd;

	if (!pf)
		return -ENOMEM;

	pf->may_read_note = may_read_note(pf->set);
	kref_get(&pf->set->ref);
	fd = anon_inode_getfd("[perf_persist]", &persist_fops, pf,
			      O_RDONLY | flags);
	if (fd < 0) {
		persist_put(pf->set);
		kfree(pf);
	}
	return fd;
}

/* The creator may have been given templates that it could not open. */
int persist_creator_fd(struct persist_set *set)
{
	struct persist_file pf = { .set = set,
				   .cpu = cpumask_first(cpu_possible_mask) };

	return check_reader(set) ?: new_fd(&pf, O_CLOEXEC);
}

static int open_reader(struct persist_set *set,
		       const struct perf_event_attr *attr, int cpu, int flags)
{
	struct persist_file pf = { .set = set,
				   .cpu = cpu,
				   .read_format = attr->read_format };
	int err = check_reader(set);

	if (err)
		return err;
	if (attr->sample_period)
		return -EOPNOTSUPP;
	if (attr->config1 >= set->nr_events || !persist_cpu(set, cpu) ||
	    attr->read_format & ~READ_FORMATS || attr->exclude_user ||
	    attr->exclude_kernel)
		return -EINVAL;

	pf.cpu = array_index_nospec(cpu, nr_cpu_ids);
	pf.member = array_index_nospec(attr->config1, set->nr_events);
	return new_fd(&pf, flags);
}

/* perf_event_open() of the PMU "persistent" */
int perf_persist_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
		      int group_fd, unsigned long flags)
{
	struct persist_set *set;
	int ret;

	if (pid != -1 || group_fd != -1 || flags & ~PERF_FLAG_FD_CLOEXEC)
		return -EINVAL;

	set = persist_get(attr->config);
	if (!set)
		return -ENOENT;

	ret = open_reader(set, attr, cpu, flags ? O_CLOEXEC : 0);
	persist_put(set);
	return ret;
}
