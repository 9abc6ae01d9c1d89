/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests of cgroup counter sets share. They count page faults, of which
 * a worker causes exactly as many as it is told to.
 */
#ifndef SELFTESTS_PERF_CGROUP_SET_H
#define SELFTESTS_PERF_CGROUP_SET_H

#include <linux/perf_cgroup_set.h>
#include <mntent.h>

#include "common.h"

/* Change to the root of cgroup v2, if there is one that we may change. */
static inline bool enter_cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "r");
	struct mntent *mount;
	bool found = false;

	while (mounts && !found && (mount = getmntent(mounts)))
		found = !strcmp(mount->mnt_type, "cgroup2") &&
			!chdir(mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return found && !geteuid();
}

static inline bool move_to(const char *cgroup, pid_t pid)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
	return write_number(path, pid);
}

static inline int set_of(const int *fds, int nr, __u32 flags)
{
	struct perf_cgroup_set_attr attr = { .size = sizeof(attr),
					     .flags = flags,
					     .nr_events = nr,
					     .events = (uintptr_t)fds };

	return ioctl(fds[0], PERF_EVENT_IOC_CGROUP_SET, &attr);
}

/* A disabled set with a group: all page faults, and the minor ones. */
static inline int fault_set(__u32 flags)
{
	int fds[2], set, saved;

	fds[0] = open_template(software_event(PERF_COUNT_SW_PAGE_FAULTS), -1,
			       -1);
	fds[1] = open_template(software_event(PERF_COUNT_SW_PAGE_FAULTS_MIN),
			       -1, fds[0]);
	set = set_of(fds, 2, flags);
	saved = errno;
	close(fds[1]);
	close(fds[0]);
	errno = saved;
	return set;
}

/* Returns the id, or 0 with errno set. */
static inline __u64 add(int set, const char *cgroup)
{
	struct perf_cgroup_set_add arg = { .fd = open(cgroup, O_RDONLY) };
	int err = ioctl(set, PERF_CGROUP_SET_IOC_ADD, &arg) ? errno : 0;

	close(arg.fd);
	errno = err;
	return err ? 0 : arg.id;
}

static inline int del(int set, __u64 id)
{
	return ioctl(set, PERF_CGROUP_SET_IOC_DEL, &id);
}

/* The result lasts until the next call. */
static inline const struct perf_cgroup_set_header *read_set(int set)
{
	static __u64 buf[1 << 20];

	require(read(set, buf, sizeof(buf)) > 0);
	return (void *)buf;
}

static inline const struct perf_cgroup_set_row *
row_at(const struct perf_cgroup_set_header *header, __u32 index)
{
	return (void *)header + header->size + index * header->row_size;
}

static inline const struct perf_cgroup_set_row *
find_row(const struct perf_cgroup_set_header *header, __u64 id)
{
	for (__u32 i = 0; i < header->nr_rows; i++) {
		if (row_at(header, i)->id == id)
			return row_at(header, i);
	}
	return NULL;
}

static inline __u64 sum_lines(const struct perf_cgroup_set_header *header,
			      const struct perf_cgroup_set_row *row, int event)
{
	__u64 sum = 0;

	for (__u32 line = 0; line < header->nr_lines; line++)
		sum += row->counts[line * header->nr_events + event].value;
	return sum;
}

/* Shared with a worker, which waits for orders without ever sleeping. */
struct worker {
	pid_t pid;
	int faults_left;
};

static inline void work(struct worker *worker, int faults)
{
	__atomic_store_n(&worker->faults_left, faults, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&worker->faults_left, __ATOMIC_SEQ_CST))
		usleep(100);
}

static inline struct worker *start_worker(void)
{
	struct worker *worker = mmap(NULL, sizeof(*worker),
				     PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pid_t pid;

	require(worker != MAP_FAILED && page != MAP_FAILED);
	pid = spawn();
	while (!pid) {
		if (__atomic_load_n(&worker->faults_left, __ATOMIC_SEQ_CST)) {
			__atomic_store_n(page, 1, __ATOMIC_RELAXED);
			madvise(page, 1, MADV_DONTNEED);
			sched_yield();
			__atomic_sub_fetch(&worker->faults_left, 1,
					   __ATOMIC_SEQ_CST);
		} else {
			sched_yield();
		}
	}
	worker->pid = pid;
	/* After this its code and stack are mapped, and fault no more. */
	work(worker, 2);
	return worker;
}

#endif /* SELFTESTS_PERF_CGROUP_SET_H */
