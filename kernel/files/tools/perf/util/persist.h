/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __PERF_PERSIST_H
#define __PERF_PERSIST_H

#include <dirent.h>
#include <stdbool.h>
#include <linux/perf_persist.h>
#include <linux/types.h>

struct evlist;
struct evsel;

/* A set that is open for reading. */
struct persist {
	int fd;
	struct perf_persist_info info;
	/* The set's events, in the kernel's order. None is open. */
	struct evlist *evlist;
	/* Those of the CPU that was read last, by the index of an evsel. */
	struct perf_persist_count *counts;
};

/* Records, one after the other. */
struct persist_records {
	char *data;
	size_t size, room;
};

/* These return 0 or a negative errno. */
int persist__create(struct evlist *templates, const char *name, u32 flags,
		    u32 buffer_size);
int persist__remove(const char *name);
int persist__open(struct persist *set, const char *name);
int persist__read(struct persist *set, struct perf_persist_read *arg);
int persist__dump(struct persist *set, const char *path);
int persist_records__reserve(struct persist_records *records, size_t size);
int persist_records__add_tasks(struct persist_records *records);

/* Returns the number of sets, or a negative errno. */
int persist__list(struct dirent ***names);
void persist__close(struct persist *set);
bool persist__tracks_tasks(struct persist *set, struct evsel *evsel);
void persist__warn_stopped(struct evsel *evsel);
const char *persist__strerror(int err);

#endif /* __PERF_PERSIST_H */
