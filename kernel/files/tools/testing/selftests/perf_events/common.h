/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests of cgroup counter sets and of persistent events share.
 */
#ifndef SELFTESTS_PERF_COMMON_H
#define SELFTESTS_PERF_COMMON_H

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../kselftest.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define NOBODY 65534

#define EXPECT_ERRNO(expected, call)              \
	do {                                      \
		int got = (call) < 0 ? errno : 0; \
		EXPECT_EQ(expected, got);         \
	} while (0)

/* For what is not under test. */
#define require(condition)                                                 \
	((condition) ?                                                     \
		 (void)0 :                                                 \
		 ksft_exit_fail_msg("%s:%d: %s: %s\n", __FILE__, __LINE__, \
				    #condition, strerror(errno)))

static inline long read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	long number;

	require(file && fscanf(file, "%ld", &number) == 1);
	fclose(file);
	return number;
}

static inline bool write_number(const char *path, long number)
{
	int fd = open(path, O_WRONLY);
	bool written = fd >= 0 && dprintf(fd, "%ld", number) > 0;

	close(fd);
	return written;
}

static inline bool set_online(int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online",
		 cpu);
	return write_number(path, online);
}

static inline bool pin(pid_t pid, int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	return !sched_setaffinity(pid, sizeof(cpus), &cpus);
}

static inline struct perf_event_attr software_event(__u64 config)
{
	return (struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
					 .type = PERF_TYPE_SOFTWARE,
					 .config = config,
					 .exclude_kernel = 1,
					 .disabled = 1 };
}

static inline int open_template(struct perf_event_attr attr, pid_t pid,
				int group)
{
	return syscall(SYS_perf_event_open, &attr, pid, 0, group, 0);
}

/* A child that does not outlive us. */
static inline pid_t spawn(void)
{
	pid_t pid;

	fflush(stdout);
	pid = fork();
	require(pid >= 0);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static inline void reap(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

#endif /* SELFTESTS_PERF_COMMON_H */
