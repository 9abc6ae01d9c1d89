/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests of persistent events share. They sample page faults, and
 * number their own by the address at which they cause them.
 */
#ifndef SELFTESTS_PERF_PERSIST_H
#define SELFTESTS_PERF_PERSIST_H

#include <linux/perf_persist.h>

#include "common.h"

#define PMU "/sys/bus/event_source/devices/persistent/"
#define NUMBERS (1 << 22)

struct sample {
	struct perf_event_header header;
	__u64 id;
	__u64 addr;
};

/* At an address that no other program is likely to use. */
#define FAULT_AREA ((char *)0x5a000000)

static inline void map_fault_area(void)
{
	require(mmap(FAULT_AREA, NUMBERS, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		     0) == FAULT_AREA);
}

/* Cause the faults with the numbers from @first up to @end. */
static inline void fault(long first, long end)
{
	long page = getpagesize();

	require(end <= NUMBERS);
	for (long number = first; number < end; number++) {
		__atomic_store_n(FAULT_AREA + number, 1, __ATOMIC_RELAXED);
		madvise(FAULT_AREA + number / page * page, 1, MADV_DONTNEED);
	}
}

static inline struct perf_event_attr fault_event(__u64 period)
{
	struct perf_event_attr attr = software_event(PERF_COUNT_SW_PAGE_FAULTS);

	attr.sample_period = period;
	attr.sample_type = PERF_SAMPLE_ADDR;
	return attr;
}

static inline int prepare_set(const int *fds, int nr, __u32 flags, __u32 size)
{
	static const char names[][PERF_PERSIST_EVENT_NAME_LEN] = { "one", "two",
								   "three" };
	struct perf_persist_attr attr = { .size = sizeof(attr),
					  .flags = flags,
					  .nr_events = nr,
					  .buffer_size = size,
					  .events = (uintptr_t)fds,
					  .names = (uintptr_t)names };

	return ioctl(fds[0], PERF_EVENT_IOC_PERSIST, &attr);
}

static inline int start_set(int set, const char *name, const char *note)
{
	struct perf_persist_start start = { .note = (uintptr_t)note,
					    .note_size = strlen(note) };

	memcpy(start.name, name, strnlen(name, sizeof(start.name)));
	return ioctl(set, PERF_PERSIST_IOC_START, &start);
}

/* Close @fd, and pass on the result of a call with its errno. */
static inline int closing(int fd, int result)
{
	int saved = errno;

	close(fd);
	errno = saved;
	return result;
}

/* A set of one event. No descriptor stays open. */
static inline int create_set(const char *name, struct perf_event_attr attr,
			     __u32 flags, __u32 size)
{
	int fd = open_template(attr, -1, -1);
	int set = closing(fd, prepare_set(&fd, 1, flags, size));

	return set < 0 ? set : closing(set, start_set(set, name, "note"));
}

static inline int remove_set(const char *name)
{
	int fd = open_template(software_event(PERF_COUNT_SW_DUMMY), -1, -1);

	return closing(fd, ioctl(fd, PERF_EVENT_IOC_UNPERSIST, name));
}

/* If there is no such set, neither is there one with the resulting id. */
static inline struct perf_event_attr reader_attr(const char *name)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = read_number(PMU "type") };
	char path[256];
	FILE *file;

	snprintf(path, sizeof(path), PMU "events/%s", name);
	file = fopen(path, "r");
	if (file) {
		if (fscanf(file, "set=%llx", &attr.config) != 1)
			attr.config = 0;
		fclose(file);
	}
	return attr;
}

static inline int open_set(const char *name, int cpu)
{
	struct perf_event_attr attr = reader_attr(name);

	return syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);
}

/**
 * struct reading - the samples of one CPU, in a set of fault_event(1)
 * @position: to read on from
 * @count: of the event
 * @records: how many samples were read, be they ours or not
 * @first: the lowest of our numbers
 * @end: one more than the highest, or 0 if there are none
 * @gaps: how often one of our numbers did not follow the one before
 */
struct reading {
	__u64 position;
	struct perf_persist_count count;
	__u64 records;
	long first, end, gaps;
};

static inline struct reading read_samples(int set, int cpu, __u64 position)
{
	static struct sample
		samples[PERF_PERSIST_DEFAULT_SIZE / sizeof(struct sample) + 1];
	struct perf_persist_count counts[2];
	struct perf_persist_read arg = { .cpu = cpu,
					 .position = position,
					 .data = (uintptr_t)samples,
					 .counts = (uintptr_t)counts };
	struct perf_persist_info info;
	struct reading r = {};

	require(!ioctl(set, PERF_PERSIST_IOC_INFO, &info));
	require(info.nr_events == ARRAY_SIZE(counts));
	/* Or the copy would fault, and overwrite what it is about to copy. */
	memset(samples, 0, info.buffer_size);
	require(!ioctl(set, PERF_PERSIST_IOC_READ, &arg));
	r.position = arg.position;
	r.count = counts[0];
	r.records = arg.data_size / sizeof(*samples);

	for (__u64 i = 0; i < r.records; i++) {
		bool forward = info.flags & PERF_PERSIST_KEEP_OLDEST;
		struct sample *s = &samples[forward ? i : r.records - 1 - i];
		__u64 number = s->addr - (uintptr_t)FAULT_AREA;

		require(s->header.type == PERF_RECORD_SAMPLE &&
			s->header.size == sizeof(*s) && s->id == r.count.id);
		if (number >= NUMBERS)
			continue;
		if (!r.end)
			r.first = number;
		else if (number != r.end)
			r.gaps++;
		r.end = number + 1;
	}
	return r;
}

#endif /* SELFTESTS_PERF_PERSIST_H */
