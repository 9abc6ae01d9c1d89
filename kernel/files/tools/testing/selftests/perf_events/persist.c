// SPDX-License-Identifier: GPL-2.0-only
/*
 * The rules and the errors of Documentation/userspace-api/perf_persist.rst.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <linux/capability.h>
#include <poll.h>

#include "../kselftest_harness.h"
#include "persist.h"

#define LIMIT "/proc/sys/kernel/perf_event_persist_max_kb"
#define NAME "selftest"

FIXTURE(persist)
{
	long limit, paranoid, memory;
	int page;
};

FIXTURE_SETUP(persist)
{
	if (geteuid() || access(PMU, F_OK))
		SKIP(return, "needs root and persistent events");

	self->limit = read_number(LIMIT);
	self->paranoid = read_number(PARANOID);
	self->memory = read_number(PMU "memory_kb");
	self->page = getpagesize();
	require(pin(0, 0));
	map_fault_area();
}

FIXTURE_TEARDOWN(persist)
{
	require(!seteuid(0));
	remove_set(NAME);
	write_number(LIMIT, self->limit);
	write_number(PARANOID, self->paranoid);
}

#define EXPECT_NUMBERS(result, from, to)        \
	do {                                    \
		struct reading seen = (result); \
		EXPECT_EQ(from, seen.first);    \
		EXPECT_EQ(to, seen.end);        \
		EXPECT_EQ(0, seen.gaps);        \
	} while (0)

static int ready(int fd)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };

	return poll(&pfd, 1, 0) ? pfd.revents : 0;
}

TEST_F(persist, survives_its_creator)
{
	pid_t pid = spawn();

	if (!pid) {
		require(!create_set(NAME, fault_event(1), 0, 0));
		prctl(PR_TASK_PERF_EVENTS_DISABLE);
		fault(0, 10);
		raise(SIGKILL);
	}
	waitpid(pid, NULL, 0);

	fault(10, 20);
	EXPECT_NUMBERS(read_samples(open_set(NAME, 0), 0, 0), 0, 20);
}

TEST_F(persist, ends_with_its_creator_unless_started)
{
	int fd = open_template(fault_event(1), -1, -1);
	int set = prepare_set(&fd, 1, 0, 0);

	fault(0, 10);
	EXPECT_EQ(0, read_samples(set, 0, 0).count.value);
	EXPECT_LT(self->memory, read_number(PMU "memory_kb"));
	close(set);
	EXPECT_EQ(self->memory, read_number(PMU "memory_kb"));
}

TEST_F(persist, describes_itself)
{
	struct perf_event_attr attr;
	struct perf_persist_event event = { .index = 1,
					    .attr = (uintptr_t)&attr,
					    .attr_size = sizeof(attr) };
	struct perf_persist_info info;
	char note[8] = "";
	int fds[2], set;

	fds[0] = open_template(fault_event(0), -1, -1);
	attr = fault_event(100000);
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	fds[1] = open_template(attr, -1, fds[0]);
	ASSERT_EQ(0, start_set(prepare_set(fds, 2, 0, 0), NAME, "note"));

	set = open_set(NAME, 0);
	ASSERT_EQ(0, ioctl(set, PERF_PERSIST_IOC_INFO, &info));
	EXPECT_EQ(3, info.nr_events);
	EXPECT_EQ(512 * 1024, info.buffer_size);
	EXPECT_EQ(4, info.note_size);
	EXPECT_EQ(0, ioctl(set, PERF_PERSIST_IOC_NOTE, note));
	EXPECT_STREQ("note", note);

	ASSERT_EQ(0, ioctl(set, PERF_PERSIST_IOC_EVENT, &event));
	EXPECT_STREQ("two", event.name);
	EXPECT_EQ(0, event.leader);
	EXPECT_EQ(PERF_TYPE_SOFTWARE, attr.type);
	EXPECT_EQ(PERF_COUNT_SW_CPU_CLOCK, attr.config);
	EXPECT_EQ(PERF_SAMPLE_ADDR | PERF_SAMPLE_IDENTIFIER, attr.sample_type);
}

TEST_F(persist, keeps_the_newest)
{
	int room = self->page / sizeof(struct sample);
	struct reading r;
	int set;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, self->page));
	set = open_set(NAME, 0);
	read_samples(set, 0, 0);
	fault(0, 3 * room);

	r = read_samples(set, 0, 0);
	EXPECT_NUMBERS(r, 2 * room, 3 * room);
	EXPECT_EQ(r.count.value, r.count.samples);
	EXPECT_EQ(r.count.samples * sizeof(struct sample), r.position);
	EXPECT_EQ(0, r.count.lost);
}

TEST_F(persist, keeps_the_oldest)
{
	int room = (self->page - 1) / sizeof(struct sample);
	struct reading r;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), PERF_PERSIST_KEEP_OLDEST,
				self->page));
	fault(0, 3 * room);

	r = read_samples(open_set(NAME, 0), 0, 0);
	EXPECT_EQ(room, r.records);
	EXPECT_LT(room / 2, r.end);
	EXPECT_NUMBERS(r, 0, r.end);
	EXPECT_EQ(r.count.samples, r.records + r.count.lost);
}

TEST_F(persist, only_counts)
{
	struct perf_persist_read arg = { .data = (uintptr_t)FAULT_AREA };
	__u64 before, after;
	int set;

	ASSERT_EQ(0, create_set(NAME, fault_event(0), 0, 0));
	set = open_set(NAME, 0);
	fault(0, 1);
	ASSERT_EQ(sizeof(before), read(set, &before, sizeof(before)));
	fault(0, 100);
	ASSERT_EQ(sizeof(after), read(set, &after, sizeof(after)));
	EXPECT_EQ(100, after - before);

	EXPECT_ERRNO(ENOSPC, read(set, &after, 1));
	EXPECT_ERRNO(ENODATA, ioctl(set, PERF_PERSIST_IOC_READ, &arg));
	EXPECT_ERRNO(ENODATA, (long)mmap(NULL, self->page, PROT_READ,
					 MAP_SHARED, set, 0));
}

TEST_F(persist, readers_do_not_disturb_each_other)
{
	struct reading r;
	int a, b;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	a = open_set(NAME, 0);
	b = open_set(NAME, 0);
	ready(a);
	read_samples(a, 0, 0);
	fault(0, 10);

	EXPECT_EQ(POLLIN, ready(a));
	r = read_samples(a, 0, 0);
	EXPECT_EQ(0, ready(a));
	EXPECT_EQ(POLLIN, ready(b));

	EXPECT_EQ(0, ioctl(b, PERF_EVENT_IOC_DISABLE, 0));
	EXPECT_ERRNO(ENOTTY, ioctl(b, PERF_EVENT_IOC_RESET, 0));
	EXPECT_ERRNO(ENOTTY, ioctl(b, PERF_EVENT_IOC_PAUSE_OUTPUT, 1));
	EXPECT_ERRNO(EBUSY, start_set(b, "other", ""));
	fault(10, 20);
	EXPECT_NUMBERS(read_samples(b, 0, 0), 0, 20);
	close(b);
	EXPECT_NUMBERS(read_samples(a, 0, r.position), 10, 20);
}

TEST_F(persist, shares_an_occurrence_with_other_events)
{
	struct perf_event_attr attr = fault_event(1);

	attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CALLCHAIN;
	attr.disabled = 0;
	ASSERT_LE(0, open_template(attr, -1, -1));
	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	ASSERT_LE(0, open_template(attr, -1, -1));

	fault(0, 10);
	EXPECT_NUMBERS(read_samples(open_set(NAME, 0), 0, 0), 0, 10);
}

TEST_F(persist, wakes_every_reader)
{
	struct pollfd pfd = { .events = POLLIN };
	int status;

	if (!pin(0, 1))
		SKIP(return, "needs two CPUs");

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, self->page));
	for (int i = 0; i < 2; i++) {
		if (spawn())
			continue;
		pfd.fd = open_set(NAME, 0);
		read_samples(pfd.fd, 0, 0);
		_exit(poll(&pfd, 1, -1) != 1 || pfd.revents != POLLIN);
	}
	usleep(100000);
	require(pin(0, 0));
	fault(0, self->page / sizeof(struct sample));

	for (int i = 0; i < 2; i++) {
		ASSERT_LT(0, wait(&status));
		EXPECT_EQ(0, status);
	}
}

TEST_F(persist, is_mapped_read_only)
{
	size_t size = self->page + PERF_PERSIST_DEFAULT_SIZE;
	struct perf_event_mmap_page *map;
	struct sample *newest;
	int set;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	set = open_set(NAME, 0);
	EXPECT_ERRNO(EACCES,
		     (long)mmap(NULL, size, PROT_WRITE, MAP_SHARED, set, 0));
	EXPECT_ERRNO(EINVAL,
		     (long)mmap(NULL, size, PROT_READ, MAP_PRIVATE, set, 0));
	EXPECT_ERRNO(EINVAL,
		     (long)mmap(NULL, 2 * size, PROT_READ, MAP_SHARED, set, 0));

	map = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, set, 0);
	ASSERT_NE(MAP_FAILED, map);
	EXPECT_ERRNO(EACCES, mprotect(map, size, PROT_READ | PROT_WRITE));

	fault(0, 8);
	newest = (void *)map + map->data_offset +
		 map->data_head % map->data_size;
	EXPECT_EQ((uintptr_t)FAULT_AREA + 7, newest->addr);

	/* The mapping keeps the buffer, and nothing else does. */
	close(set);
	ASSERT_EQ(0, remove_set(NAME));
	EXPECT_EQ((uintptr_t)FAULT_AREA + 7, newest->addr);
	munmap(map, size);
	EXPECT_EQ(self->memory, read_number(PMU "memory_kb"));
}

TEST_F(persist, is_removed_by_name)
{
	struct perf_event_attr old;
	int set;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	EXPECT_ERRNO(EEXIST, create_set(NAME, fault_event(1), 0, 0));
	old = reader_attr(NAME);
	set = open_set(NAME, 0);
	fault(0, 10);

	ASSERT_EQ(0, remove_set(NAME));
	EXPECT_ERRNO(ENOENT, remove_set(NAME));
	EXPECT_ERRNO(ENOENT, access(PMU "events/" NAME, F_OK));
	fault(10, 20);
	EXPECT_EQ(POLLIN | POLLHUP, ready(set));
	EXPECT_NUMBERS(read_samples(set, 0, 0), 0, 10);
	EXPECT_EQ(POLLHUP, ready(set));
	EXPECT_ERRNO(EBUSY, start_set(set, NAME, ""));

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	EXPECT_ERRNO(ENOENT, open_template(old, -1, -1));
}

TEST_F(persist, survives_hotplug)
{
	int set;

	if (!set_online(1, false))
		SKIP(return, "needs CPU hotplug");

	EXPECT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	set = open_set(NAME, 1);
	for (int end = 10; end <= 30; end += 10) {
		require(set_online(1, true) && pin(0, 1));
		fault(end - 10, end);
		require(pin(0, 0) && set_online(1, false));
		EXPECT_NUMBERS(read_samples(set, 1, 0), 0, end);
	}
	require(set_online(1, true));
}

TEST_F(persist, needs_cap_perfmon)
{
	int fd = open_template(fault_event(1), -1, -1);
	int set = prepare_set(&fd, 1, 0, 0);

	require(write_number(PARANOID, -1) && !seteuid(NOBODY));
	EXPECT_ERRNO(EACCES, prepare_set(&fd, 1, 0, 0));
	EXPECT_ERRNO(EACCES, start_set(set, NAME, ""));
	require(!seteuid(0) && !start_set(set, NAME, "") && !seteuid(NOBODY));
	EXPECT_ERRNO(EACCES, remove_set(NAME));
}

/* The errno of a reader without privileges. */
static int open_as_nobody(int paranoid, char *note)
{
	int set, err;

	require(write_number(PARANOID, paranoid) && !seteuid(NOBODY));
	set = open_set(NAME, 0);
	err = set < 0 || (note && ioctl(set, PERF_PERSIST_IOC_NOTE, note)) ?
		      errno :
		      0;
	require(!seteuid(0));
	return err;
}

TEST_F(persist, a_reader_needs_the_rights_to_the_events)
{
	static const char id[] =
		"/sys/kernel/tracing/events/sched/sched_switch/id";
	struct perf_event_attr attr = fault_event(1);
	char note[8];

	ASSERT_EQ(0, create_set(NAME, attr, 0, 0));
	EXPECT_EQ(EACCES, open_as_nobody(1, NULL));
	EXPECT_EQ(0, open_as_nobody(0, NULL));
	EXPECT_EQ(EACCES, open_as_nobody(-1, note));
	remove_set(NAME);

	if (access(id, R_OK))
		SKIP(return, "needs tracefs");

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = read_number(id);
	attr.sample_type = PERF_SAMPLE_RAW;
	ASSERT_EQ(0, create_set(NAME, attr, 0, 0));
	EXPECT_EQ(EPERM, open_as_nobody(0, NULL));
	EXPECT_EQ(0, open_as_nobody(-1, NULL));
}

/* Become another user, with only these effective capabilities. */
static void become_nobody(__u64 caps)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	require(!seteuid(NOBODY) && !syscall(SYS_capget, &header, data));
	data[0].effective = caps;
	data[1].effective = caps >> 32;
	require(!syscall(SYS_capset, &header, data));
}

TEST_F(persist, the_note_is_for_its_creator_and_for_tracers)
{
	const __u64 perfmon = 1ULL << CAP_PERFMON;
	char note[8];

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	become_nobody(perfmon);
	EXPECT_ERRNO(EACCES,
		     ioctl(open_set(NAME, 0), PERF_PERSIST_IOC_NOTE, note));
	become_nobody(perfmon | 1ULL << CAP_SYS_PTRACE);
	EXPECT_EQ(0, ioctl(open_set(NAME, 0), PERF_PERSIST_IOC_NOTE, note));

	become_nobody(perfmon);
	ASSERT_EQ(0, remove_set(NAME));
	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	EXPECT_EQ(0, ioctl(open_set(NAME, 0), PERF_PERSIST_IOC_NOTE, note));
}

TEST_F(persist, a_sample_must_fit_the_buffer)
{
	struct perf_event_attr attr = fault_event(1);

	attr.sample_type |= PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = self->page - 8;
	EXPECT_ERRNO(EMSGSIZE, create_set(NAME, attr, 0, self->page));
	EXPECT_EQ(self->memory, read_number(PMU "memory_kb"));
	EXPECT_ERRNO(0, create_set(NAME, attr, 0, 2 * self->page));
}

TEST_F(persist, is_not_for_other_pid_namespaces)
{
	int status;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	if (unshare(CLONE_NEWPID))
		SKIP(return, "needs PID namespaces");
	if (!spawn())
		_exit(open_set(NAME, 0) >= 0 || errno != EPERM ||
		      !create_set("other", fault_event(1), 0, 0) ||
		      errno != EPERM);
	wait(&status);
	EXPECT_EQ(0, status);
}

TEST_F(persist, memory_is_bounded)
{
	long needed;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	needed = read_number(PMU "memory_kb");
	EXPECT_LE(self->memory + 1024 * sysconf(_SC_NPROCESSORS_ONLN), needed);
	ASSERT_EQ(0, remove_set(NAME));

	require(write_number(LIMIT, needed - 1));
	EXPECT_ERRNO(ENOSPC, create_set(NAME, fault_event(1), 0, 0));
	EXPECT_EQ(self->memory, read_number(PMU "memory_kb"));
	require(write_number(LIMIT, needed));
	EXPECT_ERRNO(0, create_set(NAME, fault_event(1), 0, 0));
}

TEST_F(persist, bad_sets)
{
	static const char *const names[] = {
		"",
		".",
		"a/b",
		"A",
		"1",
		"a b",
		"a2345678901234567890123456789012"
	};
	struct perf_event_attr attr = fault_event(1);
	int fd = open_template(attr, -1, -1);

	EXPECT_ERRNO(EINVAL, prepare_set(&fd, 0, 0, 0));
	EXPECT_ERRNO(E2BIG,
		     prepare_set(&fd, PERF_PERSIST_MAX_EVENTS + 1, 0, 0));
	EXPECT_ERRNO(EINVAL, prepare_set(&fd, 1, 2, 0));
	EXPECT_ERRNO(EINVAL, prepare_set(&fd, 1, 0, 1024));
	EXPECT_ERRNO(EINVAL, prepare_set(&fd, 1, 0, 3 * self->page));
	EXPECT_ERRNO(E2BIG, prepare_set(&fd, 1, 0, 2 * PERF_PERSIST_MAX_SIZE));
	EXPECT_ERRNO(EBADF, prepare_set((int[]){ fd, -1 }, 2, 0, 0));
	EXPECT_ERRNO(EFAULT, ioctl(fd, PERF_EVENT_IOC_PERSIST, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(fd, PERF_EVENT_IOC_UNPERSIST, NULL));

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT_ERRNO(EINVAL, create_set(names[i], attr, 0, 0));

	fd = open_template(attr, 0, -1);
	EXPECT_ERRNO(EINVAL, prepare_set(&fd, 1, 0, 0));
	attr.disabled = 0;
	EXPECT_ERRNO(EBUSY, create_set(NAME, attr, 0, 0));
	attr.mmap = 1;
	EXPECT_ERRNO(EOPNOTSUPP, create_set(NAME, attr, 0, 0));
	EXPECT_EQ(self->memory, read_number(PMU "memory_kb"));
}

TEST_F(persist, bad_readers)
{
	struct perf_persist_event event = { .index = 2, .attr_size = 128 };
	struct perf_persist_read arg;
	struct perf_event_attr attr;
	int set;

	ASSERT_EQ(0, create_set(NAME, fault_event(1), 0, 0));
	set = open_set(NAME, 0);
	fault(0, 1);

#define EXPECT_OPEN(expected, change)                                \
	do {                                                         \
		attr = reader_attr(NAME);                            \
		change;                                              \
		EXPECT_ERRNO(expected, open_template(attr, -1, -1)); \
	} while (0)

	EXPECT_OPEN(0, attr.config1 = 1);
	EXPECT_OPEN(EINVAL, attr.config1 = 2);
	EXPECT_OPEN(EINVAL, attr.exclude_kernel = 1);
	EXPECT_OPEN(EINVAL, attr.read_format = PERF_FORMAT_GROUP);
	EXPECT_OPEN(EOPNOTSUPP, attr.sample_period = 1);
	EXPECT_ERRNO(EINVAL, open_template(reader_attr(NAME), 0, -1));
	EXPECT_ERRNO(EINVAL, open_set(NAME, -1));

#define EXPECT_READ(expected, ...)                                     \
	do {                                                           \
		arg = (struct perf_persist_read){ __VA_ARGS__ };       \
		EXPECT_ERRNO(expected,                                 \
			     ioctl(set, PERF_PERSIST_IOC_READ, &arg)); \
	} while (0)

	EXPECT_READ(ENODEV, .cpu = 1 << 30);
	EXPECT_READ(EINVAL, .buffer = 2);
	EXPECT_READ(EINVAL, .data = 1, .position = 1 << 30);
	EXPECT_READ(EFAULT, .data = 1);
	EXPECT_READ(EFAULT, .counts = 1);
	EXPECT_ERRNO(EINVAL, ioctl(set, PERF_PERSIST_IOC_EVENT, &event));
}

TEST_HARNESS_MAIN
