// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counting for many cgroups with one set of counters. The kernel's side is in
 * Documentation/userspace-api/perf_cgroup_set.rst.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <internal/xyarray.h>
#include <linux/zalloc.h>
#include <perf/cpumap.h>

#include "cgroup.h"
#include "cgroup-set.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "perf-sys.h"
#include "pmu.h"
#include "strlist.h"

static const char *describe(int err)
{
	switch (err) {
	case ENOTTY:
		return "this kernel has no cgroup counter sets";
	case ENOSPC:
		return "the limit kernel.perf_event_cgroup_set_max_kb is reached";
	case E2BIG:
		return "there are too many events";
	case EOPNOTSUPP:
		return "one of the events cannot be shared";
	default:
		return strerror(err);
	}
}

/* The descriptor of an event that is open and can count for a cgroup, or -1. */
static int template_fd(struct evsel *evsel)
{
	if (!evsel->core.fd || (evsel->pmu && evsel->pmu->is_uncore))
		return -1;
	return *(int *)xyarray__entry(evsel->core.fd, 0, 0);
}

static int create(int *fds, int nr_fds, struct perf_cpu_map *cpus, bool per_cpu)
{
	struct perf_cgroup_set_attr attr = {
		.size = sizeof(attr),
		.flags = per_cpu ? PERF_CGROUP_SET_PER_CPU : 0,
		.nr_events = nr_fds,
		.nr_cpus = cpus ? perf_cpu_map__nr(cpus) : 0,
		.events = (uintptr_t)fds,
	};
	__u32 *numbers = calloc(attr.nr_cpus + 1, sizeof(*numbers));
	int fd;

	if (!numbers)
		return -ENOMEM;

	for (__u32 i = 0; i < attr.nr_cpus; i++)
		numbers[i] = perf_cpu_map__cpu(cpus, i).cpu;
	attr.cpus = (uintptr_t)numbers;

	fd = ioctl(fds[0], PERF_EVENT_IOC_CGROUP_SET, &attr);
	if (fd < 0)
		fd = -errno;
	free(numbers);
	return fd;
}

/* With no supported event there are still cgroups to name, so count nothing. */
static int create_empty(struct perf_cpu_map *cpus, bool per_cpu, int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
	};
	int fd, dummy = sys_perf_event_open(&attr, -1, cpu, -1, 0);

	if (dummy < 0)
		return -errno;

	fd = create(&dummy, 1, cpus, per_cpu);
	close(dummy);
	return fd;
}

/**
 * cgroup_set__new - share the events of @templates between cgroups
 * @templates: each event is disabled and open on the first of its CPUs. They
 *	are closed, and those that the set cannot count are marked unsupported.
 * @cpus: where to count, or NULL for all CPUs, future ones included
 * @per_cpu: whether to keep a line of counts for each of @cpus
 */
struct cgroup_set *cgroup_set__new(struct evlist *templates,
				   struct perf_cpu_map *cpus, bool per_cpu)
{
	int *fds = calloc(templates->core.nr_entries, sizeof(*fds));
	struct cgroup_set *set = zalloc(sizeof(*set));
	int err = ENOMEM, nr_fds = 0;
	struct evsel *evsel;

	if (!set)
		goto out;

	set->fd = -1;
	INIT_LIST_HEAD(&set->entries);
	set->names = strlist__new(NULL, NULL);
	set->columns = calloc(templates->core.nr_entries, sizeof(int));
	if (!fds || !set->names || !set->columns)
		goto out;

	evlist__for_each_entry(templates, evsel) {
		fds[nr_fds] = template_fd(evsel);
		evsel->supported = fds[nr_fds] >= 0;
		set->columns[evsel->core.idx] = evsel->supported ? nr_fds++ :
								   -1;
	}

	if (nr_fds)
		set->fd = create(fds, nr_fds, cpus, per_cpu);
	else
		set->fd = create_empty(
			cpus, per_cpu,
			perf_cpu_map__min(templates->core.all_cpus).cpu);

	if (set->fd < 0)
		err = -set->fd;
	else
		err = read(set->fd, &set->header, sizeof(set->header)) < 0 ?
			      errno :
			      0;
out:
	evlist__for_each_entry_reverse(templates, evsel)
		evsel__close(evsel);
	free(fds);
	if (!err)
		return set;

	pr_err("Cannot share counters between cgroups: %s\n", describe(err));
	cgroup_set__delete(set);
	return NULL;
}

static void free_entry(struct cgroup_set_entry *entry)
{
	list_del(&entry->node);
	cgroup__put(entry->cgrp);
	free(entry->priv);
	free(entry);
}

void cgroup_set__delete(struct cgroup_set *set)
{
	struct cgroup_set_entry *entry, *tmp;

	if (!set)
		return;

	list_for_each_entry_safe(entry, tmp, &set->entries, node)
		free_entry(entry);
	if (set->fd >= 0)
		close(set->fd);
	strlist__delete(set->names);
	free(set->columns);
	free(set->buf);
	free(set);
}

/* Trade the cgroup's descriptor for its id. */
static int add_row(struct cgroup_set *set, struct cgroup *cgrp)
{
	struct perf_cgroup_set_add add = { .fd = cgrp->fd };
	int err = ioctl(set->fd, PERF_CGROUP_SET_IOC_ADD, &add) ? errno : 0;

	close(cgrp->fd);
	cgrp->fd = -1;
	cgrp->id = add.id;
	if (!err)
		set->header.nr_rows++;

	/* Two names for one cgroup share a row. */
	return err == EEXIST ? 0 : err;
}

struct scan {
	struct cgroup_set *set;
	cgroup_set_added_fn added;
	void *data;
};

static int add_entry(const char *name, void *data)
{
	struct scan *scan = data;
	struct cgroup_set *set = scan->set;
	struct cgroup_set_entry *entry;
	struct cgroup *cgrp;
	int err;

	if (strlist__has_entry(set->names, name))
		return 0;

	/* At each step, the cgroup may have gone. */
	cgrp = cgroup__new(name, true);
	if (!cgrp)
		return 0;

	err = add_row(set, cgrp);
	entry = err ? NULL : zalloc(sizeof(*entry));
	if (entry) {
		entry->cgrp = cgrp;
		list_add_tail(&entry->node, &set->entries);
		if (strlist__add(set->names, name) ||
		    scan->added(entry, scan->data)) {
			cgroup_set__remove(set, entry);
			err = ENOMEM;
		}
	} else {
		cgroup__put(cgrp);
		err = err ?: ENOMEM;
	}
	if (!err || err == ENOENT)
		return 0;

	/* The next scan is likely to fail alike. */
	if (!set->add_failed)
		pr_err("Cannot count cgroup %s: %s\n", name, describe(err));
	set->add_failed = true;
	return -err;
}

/**
 * cgroup_set__scan - add the cgroups that are not in @set yet
 * @names: a list of names or of patterns, as for --for-each-cgroup
 * @added: called for each. It may give the entry a priv for free().
 */
int cgroup_set__scan(struct cgroup_set *set, const char *names,
		     cgroup_set_added_fn added, void *data)
{
	struct scan scan = { .set = set, .added = added, .data = data };

	return cgroup__for_each_name(names, add_entry, &scan);
}

/* A later cgroup may have the same name. */
static void forget_name(struct cgroup_set *set, struct cgroup_set_entry *entry)
{
	if (!entry->dead)
		strlist__remove(set->names,
				strlist__find(set->names, entry->cgrp->name));
	entry->dead = true;
}

void cgroup_set__remove(struct cgroup_set *set, struct cgroup_set_entry *entry)
{
	if (!ioctl(set->fd, PERF_CGROUP_SET_IOC_DEL, &entry->cgrp->id))
		set->header.nr_rows--;
	forget_name(set, entry);
	free_entry(entry);
}

static int send_request(struct cgroup_set *set, unsigned long request)
{
	if (!ioctl(set->fd, request, 0))
		return 0;

	pr_err("Cannot control the shared counters: %m\n");
	return -1;
}

int cgroup_set__enable(struct cgroup_set *set, bool enable)
{
	return send_request(set, enable ? PERF_EVENT_IOC_ENABLE :
					  PERF_EVENT_IOC_DISABLE);
}

int cgroup_set__reset(struct cgroup_set *set)
{
	return send_request(set, PERF_EVENT_IOC_RESET);
}

/* Each is an id, or a row, which starts with one. */
static int compare_ids(const void *a, const void *b)
{
	__u64 id_a = *(const __u64 *)a, id_b = *(const __u64 *)b;

	return (id_a > id_b) - (id_a < id_b);
}

int cgroup_set__read(struct cgroup_set *set)
{
	struct perf_cgroup_set_header *header = &set->header;
	size_t size = header->size + (size_t)header->nr_rows * header->row_size;
	struct cgroup_set_entry *entry;
	void *rows, *buf = malloc(size);
	__u32 old_flags = header->flags;

	if (!buf || read(set->fd, buf, size) < 0) {
		pr_err("Cannot read the shared counters: %m\n");
		free(buf);
		return -1;
	}
	free(set->buf);
	set->buf = buf;
	memcpy(header, buf, sizeof(*header));

	if (header->flags & ~old_flags & PERF_CGROUP_SET_INCOMPLETE)
		pr_warning(
			"A pinned event has lost its counter, and counts too little\n");

	rows = buf + header->size;
	qsort(rows, header->nr_rows, header->row_size, compare_ids);
	list_for_each_entry(entry, &set->entries, node) {
		entry->row = bsearch(&entry->cgrp->id, rows, header->nr_rows,
				     header->row_size, compare_ids);
		if (!entry->row || entry->row->flags & PERF_CGROUP_ROW_DEAD)
			forget_name(set, entry);
	}
	return 0;
}

/* As of the last read. All is zero for an event that the set does not count. */
struct perf_counts_values
cgroup_set__count(const struct cgroup_set *set,
		  const struct cgroup_set_entry *entry, int evsel_idx, int line)
{
	const struct perf_cgroup_set_count *count;
	int column = set->columns[evsel_idx];

	if (column < 0 || !entry->row)
		return (struct perf_counts_values){};

	count = &entry->row->counts[line * set->header.nr_events + column];
	return (struct perf_counts_values){ .val = count->value,
					    .ena = count->time_enabled,
					    .run = count->time_running };
}
