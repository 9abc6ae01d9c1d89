/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __PERF_CGROUP_SET_H
#define __PERF_CGROUP_SET_H

#include <linux/list.h>
#include <linux/perf_cgroup_set.h>
#include <perf/evsel.h>
#include <stdbool.h>

struct evlist;
struct perf_cpu_map;

/* A cgroup that is being counted. */
struct cgroup_set_entry {
	struct list_head node;
	struct cgroup *cgrp;
	/* From the last read; NULL before the first. */
	const struct perf_cgroup_set_row *row;
	bool dead;
	void *priv;
};

/* The kernel's set of shared counters, and the names of the cgroups in it. */
struct cgroup_set {
	int fd;
	struct list_head entries;
	/* Of the entries that are not dead. */
	struct strlist *names;
	/* By the index of an evsel: its place in a line, or -1. */
	int *columns;
	struct perf_cgroup_set_header header;
	void *buf;
	bool add_failed;
};

typedef int (*cgroup_set_added_fn)(struct cgroup_set_entry *entry, void *data);

/* These all report their own failures. */
struct cgroup_set *cgroup_set__new(struct evlist *templates,
				   struct perf_cpu_map *cpus, bool per_cpu);
void cgroup_set__delete(struct cgroup_set *set);
int cgroup_set__scan(struct cgroup_set *set, const char *names,
		     cgroup_set_added_fn added, void *data);
void cgroup_set__remove(struct cgroup_set *set, struct cgroup_set_entry *entry);
int cgroup_set__enable(struct cgroup_set *set, bool enable);
int cgroup_set__reset(struct cgroup_set *set);
int cgroup_set__read(struct cgroup_set *set);

struct perf_counts_values
cgroup_set__count(const struct cgroup_set *set,
		  const struct cgroup_set_entry *entry, int evsel_idx,
		  int line);

#endif /* __PERF_CGROUP_SET_H */
