// SPDX-License-Identifier: GPL-2.0-only
/*
 * The rules and the errors of Documentation/userspace-api/perf_cgroup_set.rst.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <ftw.h>

#include "../kselftest_harness.h"
#include "cgroup_set.h"

#define TOP "perf_cgroup_set"
#define LIMIT "/proc/sys/kernel/perf_event_cgroup_set_max_kb"

static __u64 faults(int set, __u64 id)
{
	const struct perf_cgroup_set_header *header = read_set(set);
	const struct perf_cgroup_set_row *row = find_row(header, id);

	require(row);
	/* The other event of the group must agree. */
	require(sum_lines(header, row, 0) == sum_lines(header, row, 1));
	return sum_lines(header, row, 0);
}

static void work_in(struct worker *worker, const char *cgroup, int count)
{
	require(move_to(cgroup, worker->pid));
	work(worker, count);
}

static int remove_cgroup(const char *path, const struct stat *stat, int type,
			 struct FTW *ftw)
{
	return type == FTW_DP ? rmdir(path) : 0;
}

/* The working directory has the cgroups a, a/b, a/b/c and d. */
FIXTURE(cgroups)
{
	struct worker *worker;
	int set;
	long limit;
};

FIXTURE_SETUP(cgroups)
{
	if (!enter_cgroup_root())
		SKIP(return, "needs root and cgroup v2");

	self->set = fault_set(0);
	if (self->set < 0 && errno == ENOTTY)
		SKIP(return, "the kernel has no cgroup counter sets");
	ASSERT_LE(0, self->set);
	ASSERT_EQ(0, ioctl(self->set, PERF_EVENT_IOC_ENABLE, 0));

	require(!mkdir(TOP, 0755) && !chdir(TOP));
	require(!mkdir("a", 0755) && !mkdir("a/b", 0755) &&
		!mkdir("a/b/c", 0755));
	require(!mkdir("d", 0755));
	self->worker = start_worker();
	self->limit = read_number(LIMIT);
}

FIXTURE_TEARDOWN(cgroups)
{
	write_number(LIMIT, self->limit);
	reap(self->worker->pid);
	require(!chdir(".."));
	EXPECT_EQ(0, nftw(TOP, remove_cgroup, 16, FTW_DEPTH));
}

TEST_F(cgroups, rows_include_descendants)
{
	__u64 c = add(self->set, "a/b/c"), a = add(self->set, "a");
	__u64 d = add(self->set, "d");
	const struct perf_cgroup_set_header *header;
	struct stat directory;

	work_in(self->worker, "a", 1);
	work_in(self->worker, "a/b", 10);
	work_in(self->worker, "a/b/c", 100);
	work_in(self->worker, "d", 1000);
	EXPECT_EQ(111, faults(self->set, a));
	EXPECT_EQ(100, faults(self->set, c));
	EXPECT_EQ(1000, faults(self->set, d));

	header = read_set(self->set);
	EXPECT_EQ(4, header->nr_rows);
	EXPECT_EQ(0, row_at(header, 0)->id);
	EXPECT_LE(1111, row_at(header, 0)->counts[0].value);
	EXPECT_EQ(a, row_at(header, find_row(header, c)->parent)->id);
	EXPECT_EQ(0, find_row(header, a)->parent);
	EXPECT_LT(0, find_row(header, c)->counts[0].time_enabled);
	EXPECT_EQ(find_row(header, c)->counts[0].time_enabled,
		  find_row(header, c)->counts[0].time_running);

	require(!stat("d", &directory));
	EXPECT_EQ(directory.st_ino, (ino_t)d);
}

TEST_F(cgroups, any_depth)
{
	char path[512] = "d";
	__u64 ids[100];

	for (int i = 0; i < ARRAY_SIZE(ids); i++) {
		require(!mkdir(strcat(path, "/x"), 0755));
		ids[i] = add(self->set, path);
		work_in(self->worker, path, 1);
	}
	for (int i = 0; i < ARRAY_SIZE(ids); i++)
		EXPECT_EQ(ARRAY_SIZE(ids) - i, faults(self->set, ids[i]));
}

TEST_F(cgroups, adding_and_removing_changes_no_other_row)
{
	__u64 a = add(self->set, "a"), c = add(self->set, "a/b/c"), b;

	work_in(self->worker, "a/b/c", 100);
	b = add(self->set, "a/b");
	EXPECT_EQ(0, faults(self->set, b));

	work(self->worker, 10);
	work_in(self->worker, "a/b", 1);
	EXPECT_EQ(11, faults(self->set, b));

	ASSERT_EQ(0, del(self->set, b));
	EXPECT_EQ(NULL, find_row(read_set(self->set), b));
	work(self->worker, 1000);
	EXPECT_EQ(1111, faults(self->set, a));
	EXPECT_EQ(110, faults(self->set, c));
}

TEST_F(cgroups, a_deleted_cgroup_keeps_its_counts)
{
	__u64 old = add(self->set, "d"), top = add(self->set, "."), new;

	work_in(self->worker, "d", 5);
	EXPECT_EQ(0, find_row(read_set(self->set), old)->flags);
	require(move_to("a", self->worker->pid));
	ASSERT_EQ(0, rmdir("d"));
	EXPECT_EQ(PERF_CGROUP_ROW_DEAD,
		  find_row(read_set(self->set), old)->flags);

	/* The set does not keep it alive. */
	for (char line[64] = ""; strcmp(line, "nr_dying_descendants 0\n");) {
		FILE *file = fopen("cgroup.stat", "r");

		while (fgets(line, sizeof(line), file) &&
		       !strstr(line, "nr_dying_descendants"))
			;
		fclose(file);
		usleep(10000);
	}

	require(!mkdir("d", 0755));
	work_in(self->worker, "d", 20);
	new = add(self->set, "d");
	work(self->worker, 300);
	EXPECT_EQ(5, faults(self->set, old));
	EXPECT_EQ(300, faults(self->set, new));
	EXPECT_EQ(0, del(self->set, old));
	EXPECT_EQ(325, faults(self->set, top));
}

TEST_F(cgroups, enable_disable_reset)
{
	__u64 a = add(self->set, "a"), b;

	work_in(self->worker, "a/b", 1);
	ASSERT_EQ(0, ioctl(self->set, PERF_EVENT_IOC_DISABLE, 0));
	work(self->worker, 10);
	b = add(self->set, "a/b");
	ASSERT_EQ(0, ioctl(self->set, PERF_EVENT_IOC_ENABLE, 0));
	work(self->worker, 100);
	EXPECT_EQ(101, faults(self->set, a));
	EXPECT_EQ(100, faults(self->set, b));

	work(self->worker, 7);
	ASSERT_EQ(0, ioctl(self->set, PERF_EVENT_IOC_RESET, 0));
	work(self->worker, 3);
	EXPECT_EQ(3, faults(self->set, a));
	EXPECT_EQ(3, faults(self->set, b));
}

TEST_F(cgroups, several_sets)
{
	__u64 a = add(self->set, "a"), b;
	int sets[20];

	for (int i = 0; i < ARRAY_SIZE(sets); i++) {
		sets[i] = fault_set(0);
		b = add(sets[i], "a/b");
		ASSERT_EQ(0, ioctl(sets[i], PERF_EVENT_IOC_ENABLE, 0));
		work_in(self->worker, "a/b", 1);
		work_in(self->worker, "a", 1);
	}
	for (int i = 0; i < ARRAY_SIZE(sets); i++) {
		EXPECT_EQ(ARRAY_SIZE(sets) - i, faults(sets[i], b));
		close(sets[i]);
	}
	EXPECT_EQ(2 * ARRAY_SIZE(sets), faults(self->set, a));
}

TEST_F(cgroups, per_cpu_lines_and_hotplug)
{
	const struct perf_cgroup_set_row *row;
	int set;
	__u64 a;

	/* The set is to cover a CPU that is offline when it is created. */
	if (!set_online(1, false))
		SKIP(return, "CPU 1 cannot go offline");
	set = fault_set(PERF_CGROUP_SET_PER_CPU);
	a = add(set, "a");
	EXPECT_EQ(0, ioctl(set, PERF_EVENT_IOC_ENABLE, 0));

	for (int i = 0; i < 3; i++) {
		require(set_online(1, true) && pin(self->worker->pid, 1));
		work_in(self->worker, "a", 100);
		require(set_online(1, false) && pin(self->worker->pid, 0));
		work(self->worker, 1);
	}
	row = find_row(read_set(set), a);
	require(set_online(1, true));

	EXPECT_EQ(3, row->counts[0].value);
	EXPECT_EQ(3, row->counts[1].value);
	EXPECT_EQ(300, row->counts[2].value);
	EXPECT_EQ(300, row->counts[3].value);
}

TEST_F(cgroups, some_cpus)
{
	int event = open_template(software_event(PERF_COUNT_SW_PAGE_FAULTS), -1,
				  -1);
	__u32 cpu = 1;
	struct perf_cgroup_set_attr attr = { .size = sizeof(attr),
					     .nr_events = 1,
					     .events = (uintptr_t)&event,
					     .nr_cpus = 1,
					     .cpus = (uintptr_t)&cpu };
	int set;
	__u64 a;

	if (!pin(self->worker->pid, 1))
		SKIP(return, "needs two CPUs");
	set = ioctl(event, PERF_EVENT_IOC_CGROUP_SET, &attr);
	a = add(set, "a");
	ASSERT_EQ(0, ioctl(set, PERF_EVENT_IOC_ENABLE, 0));

	work_in(self->worker, "a", 10);
	require(pin(self->worker->pid, 0));
	work(self->worker, 1);
	EXPECT_EQ(10, find_row(read_set(set), a)->counts[0].value);
}

TEST_F(cgroups, bad_attributes)
{
	int event = open_template(software_event(PERF_COUNT_SW_DUMMY), -1, -1);
	const __u32 unsorted[] = { 0, 0 }, absent[] = { ~0U };
	struct {
		struct perf_cgroup_set_attr attr;
		__u64 future;
	} arg;

#define EXPECT_WITH(expected, ...)                                           \
	do {                                                                 \
		memset(&arg, 0, sizeof(arg));                                \
		arg.attr.size = sizeof(arg);                                 \
		arg.attr.nr_events = 1;                                      \
		arg.attr.events = (uintptr_t)&event;                         \
		__VA_ARGS__;                                                 \
		EXPECT_ERRNO(expected,                                       \
			     ioctl(event, PERF_EVENT_IOC_CGROUP_SET, &arg)); \
	} while (0)

	EXPECT_WITH(0, arg.future = 0);
	EXPECT_WITH(E2BIG, arg.future = 1);
	EXPECT_WITH(E2BIG, arg.attr.size = 1 << 30);
	EXPECT_WITH(EINVAL, arg.attr.size = 8);
	EXPECT_WITH(EINVAL, arg.attr.flags = 2);
	EXPECT_WITH(EINVAL, arg.attr.nr_events = 0);
	EXPECT_WITH(E2BIG, arg.attr.nr_events = PERF_CGROUP_SET_MAX_EVENTS + 1);
	EXPECT_WITH(EFAULT, arg.attr.events = 0);
	EXPECT_WITH(EBADF, arg.attr.events = (uintptr_t)&self->set);
	EXPECT_WITH(EFAULT, arg.attr.nr_cpus = 1);
	EXPECT_WITH(EINVAL, arg.attr.nr_cpus = 2,
		    arg.attr.cpus = (uintptr_t)unsorted);
	EXPECT_WITH(EINVAL, arg.attr.nr_cpus = 1,
		    arg.attr.cpus = (uintptr_t)absent);
	EXPECT_ERRNO(EFAULT, ioctl(event, PERF_EVENT_IOC_CGROUP_SET, NULL));
}

TEST_F(cgroups, bad_templates)
{
	struct perf_event_attr attr = software_event(PERF_COUNT_SW_PAGE_FAULTS);
	int fds[2];

	fds[0] = open_template(attr, 0, -1);
	EXPECT_ERRNO(EINVAL, set_of(fds, 1, 0));

	fds[0] = syscall(SYS_perf_event_open, &attr, open("a", O_RDONLY), 0, -1,
			 PERF_FLAG_PID_CGROUP);
	EXPECT_ERRNO(EINVAL, set_of(fds, 1, 0));

	/* A sibling before its leader, and then without it. */
	fds[1] = open_template(attr, -1, -1);
	fds[0] = open_template(attr, -1, fds[1]);
	EXPECT_ERRNO(EINVAL, set_of(fds, 2, 0));
	EXPECT_ERRNO(EINVAL, set_of(fds, 1, 0));

	EXPECT_ERRNO(0, set_of((int[]){ fds[1], fds[0] }, 2, 0));
	EXPECT_ERRNO(EINVAL, set_of((int[]){ fds[1], fds[0], fds[0] }, 3, 0));

	require(!ioctl(fds[1], PERF_EVENT_IOC_ENABLE, 0));
	EXPECT_ERRNO(EBUSY, set_of(&fds[1], 1, 0));

	attr.sample_period = 1;
	fds[0] = open_template(attr, -1, -1);
	EXPECT_ERRNO(EINVAL, set_of(fds, 1, 0));
}

TEST_F(cgroups, filtered_functions)
{
	static const char id[] =
		"/sys/kernel/tracing/events/ftrace/function/id";
	struct perf_event_attr attr = software_event(0);
	int fd;

	if (access(id, R_OK))
		SKIP(return, "needs the function tracer");

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = read_number(id);
	fd = open_template(attr, -1, -1);
	require(!ioctl(fd, PERF_EVENT_IOC_SET_FILTER, "ip == schedule"));
	EXPECT_ERRNO(EOPNOTSUPP, set_of(&fd, 1, 0));
}

TEST_F(cgroups, bad_requests)
{
	struct perf_cgroup_set_add arg = { .fd = open("a", O_RDONLY) };
	__u64 a = add(self->set, "a");
	struct perf_cgroup_set_header header[2];
	int set = self->set;

	EXPECT_ERRNO(EEXIST, ioctl(set, PERF_CGROUP_SET_IOC_ADD, &arg));
	EXPECT_EQ(a, arg.id);
	arg.flags = 1;
	EXPECT_ERRNO(EINVAL, ioctl(set, PERF_CGROUP_SET_IOC_ADD, &arg));
	arg = (struct perf_cgroup_set_add){ .fd = -1 };
	EXPECT_ERRNO(EBADF, ioctl(set, PERF_CGROUP_SET_IOC_ADD, &arg));
	arg.fd = open("a/cgroup.procs", O_RDONLY);
	EXPECT_ERRNO(EBADF, ioctl(set, PERF_CGROUP_SET_IOC_ADD, &arg));
	arg.fd = open("d", O_RDONLY);
	require(!rmdir("d"));
	EXPECT_ERRNO(ENOENT, ioctl(set, PERF_CGROUP_SET_IOC_ADD, &arg));
	EXPECT_ERRNO(EFAULT, ioctl(set, PERF_CGROUP_SET_IOC_ADD, NULL));

	EXPECT_ERRNO(ENOENT, del(set, 0));
	EXPECT_ERRNO(ENOENT, del(set, a + 1));
	EXPECT_ERRNO(EFAULT, ioctl(set, PERF_CGROUP_SET_IOC_DEL, NULL));
	EXPECT_ERRNO(ENOTTY, ioctl(set, PERF_EVENT_IOC_REFRESH, 1));

	EXPECT_ERRNO(ENOSPC, read(set, header, 1));
	EXPECT_ERRNO(ENOSPC, read(set, header, sizeof(header)));
	EXPECT_ERRNO(EFAULT, syscall(SYS_read, set, NULL, 4096));
	EXPECT_EQ(sizeof(*header), read(set, header, sizeof(*header)));
	EXPECT_EQ(2, header->nr_rows);
	EXPECT_EQ(FD_CLOEXEC, fcntl(set, F_GETFD));
}

TEST_F(cgroups, needs_the_right_to_cpu_events)
{
	int event = open_template(software_event(PERF_COUNT_SW_DUMMY), -1, -1);

	if (read_number(PARANOID) < 1)
		SKIP(return, "everybody has that right");

	require(!seteuid(NOBODY));
	EXPECT_ERRNO(EACCES, set_of(&event, 1, 0));
	/* As with an event, the descriptor is all that it takes to read. */
	EXPECT_EQ(1, read_set(self->set)->nr_rows);
	require(!seteuid(0));
}

TEST_F(cgroups, memory_is_bounded)
{
	int sets[200], nr, first = 0;

	require(write_number(LIMIT, 0));
	EXPECT_ERRNO(ENOSPC, fault_set(0));
	EXPECT_EQ(0, add(self->set, "a"));
	EXPECT_EQ(ENOSPC, errno);

	/* Closing gives all of it back. */
	require(write_number(LIMIT, 64 * sysconf(_SC_NPROCESSORS_CONF)));
	for (int round = 0; round < 3; round++) {
		for (nr = 0; nr < ARRAY_SIZE(sets); nr++) {
			sets[nr] = fault_set(0);
			if (sets[nr] < 0)
				break;
		}
		EXPECT_EQ(ENOSPC, errno);
		first = first ?: nr;
		EXPECT_LT(0, nr);
		EXPECT_EQ(first, nr);
		while (nr--)
			close(sets[nr]);
	}
}

TEST_F(cgroups, memory_is_charged)
{
	int fds[PERF_CGROUP_SET_MAX_EVENTS], set;
	int control = open("cgroup.subtree_control", O_WRONLY);
	int parent = open("../cgroup.subtree_control", O_WRONLY);
	long charged;

	if (dprintf(parent, "+memory") < 0 || dprintf(control, "+memory") < 0)
		SKIP(return, "needs the memory controller");

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_template(software_event(PERF_COUNT_SW_DUMMY), -1,
				       -1);

	require(move_to("d", 0));
	set = set_of(fds, ARRAY_SIZE(fds), 0);
	charged = read_number("d/memory.current");
	require(move_to("..", 0));

	/* A CPU has over 800 bytes for each event, half of them the event. */
	EXPECT_LE(0, set);
	EXPECT_LT(sysconf(_SC_NPROCESSORS_ONLN) * ARRAY_SIZE(fds) * 800,
		  charged);
}

TEST_HARNESS_MAIN
