// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf stat --share-counters
 *
 * The evlist gets a copy of each event for each cgroup, just as without the
 * option, so that all that processes and prints counts is the same. But these
 * copies are never opened: their counts come from one cgroup counter set.
 */
#include <errno.h>
#include <stdlib.h>
#include <internal/cpumap.h>
#include <linux/zalloc.h>
#include <perf/cpumap.h>

#include "cgroup.h"
#include "cgroup-set.h"
#include "counts.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "metricgroup.h"
#include "stat.h"
#include "stat-share.h"
#include "target.h"
#include "time-utils.h"

struct stat_share {
	struct perf_stat_config *config;
	struct evlist *evlist;
	/* The events and metrics as the user gave them. */
	struct evlist *templates;
	struct rblist metric_events;
	struct cgroup_set *set;
	/* Unless CPUs are shown apart, the one that gets the sum. */
	struct perf_cpu_map *sum_cpu;
	/* Whether cgroups come and go between intervals. */
	bool follow;
};

/* The priv of an entry. */
struct stat_cgroup {
	u64 start_time;
	/* By the index of their template. */
	struct evsel *evsels[];
};

static bool is_duration(const struct evsel *evsel)
{
	return evsel__tool_event(evsel) == PERF_TOOL_DURATION_TIME;
}

/* Our evsels bring their CPUs along, which an evlist would replace. */
static struct evlist *keep_maps(struct evlist *evlist)
{
	if (evlist)
		evlist->core.needs_map_propagation = false;
	return evlist;
}

static void drop_evsel(struct stat_share *share, struct evsel *evsel)
{
	struct rblist *metric_events = &share->config->metric_events;
	struct metric_event *me;

	me = metricgroup__lookup(metric_events, evsel, false);
	if (me)
		rblist__remove_node(metric_events, &me->nd);

	evlist__remove(evsel->evlist, evsel);
	evsel__free_stats(evsel);
	evsel__delete(evsel);
}

static int add_evsels(struct cgroup_set_entry *entry, void *data)
{
	struct stat_share *share = data;
	struct perf_stat_config *config = share->config;
	int nr = share->templates->core.nr_entries;
	struct evlist *copies = keep_maps(evlist__new());
	struct evsel *evsel, *template, *tmp;
	struct stat_cgroup *priv;
	int err;

	entry->priv = priv = zalloc(sizeof(*priv) + nr * sizeof(evsel));
	if (!copies || !priv) {
		evlist__delete(copies);
		return -ENOMEM;
	}
	priv->start_time = rdclock();

	err = evlist__copy_for_cgroup(copies, share->templates, entry->cgrp,
				      &config->metric_events,
				      &share->metric_events);

	template = evlist__first(share->templates);
	evlist__for_each_entry(copies, evsel) {
		priv->evsels[evsel->core.idx] = evsel;
		evsel->supported = template->supported || is_duration(evsel);
		evsel->core.attr.read_format = 0;
		if (share->sum_cpu) {
			perf_cpu_map__put(evsel->core.cpus);
			evsel->core.cpus = perf_cpu_map__get(share->sum_cpu);
		}
		template = evsel__next(template);
	}

	err = err ?: evlist__alloc_stats(config, copies, config->interval);
	if (err) {
		evlist__for_each_entry_safe(copies, tmp, evsel)
			drop_evsel(share, evsel);
	}
	evlist__splice_list_tail(share->evlist, &copies->core.entries);
	evlist__delete(copies);
	return err;
}

static int check_events(struct evlist *evlist)
{
	struct evsel *evsel;

	if (evlist__empty(evlist)) {
		pr_err("--share-counters needs events\n");
		return -EINVAL;
	}

	evlist__for_each_entry(evlist, evsel) {
		bool filter = evsel->filter || !list_empty(&evsel->bpf_filters);

		if (filter || (evsel__is_tool(evsel) && !is_duration(evsel))) {
			pr_err("--share-counters cannot count %s%s\n",
			       evsel__name(evsel),
			       filter ? " with a filter" : "");
			return -EINVAL;
		}
	}
	return 0;
}

static int create_set(struct stat_share *share, struct target *target)
{
	bool per_cpu = share->config->aggr_mode != AGGR_GLOBAL;
	struct perf_evlist *core = &share->evlist->core;
	char cpu[16];

	share->set = cgroup_set__new(
		share->evlist,
		per_cpu || target->cpu_list ? core->all_cpus : NULL, per_cpu);
	if (!share->set)
		return -1;
	if (per_cpu)
		return 0;

	snprintf(cpu, sizeof(cpu), "%d",
		 perf_cpu_map__min(core->user_requested_cpus).cpu);
	share->sum_cpu = perf_cpu_map__new(cpu);
	return share->sum_cpu ? 0 : -ENOMEM;
}

/**
 * stat_share__new - replace the events of @evlist with copies for each cgroup
 * @open_counters: opens each event of @evlist on the first of its CPUs
 *
 * The copies have their stats allocated.
 */
struct stat_share *stat_share__new(struct evlist *evlist,
				   struct perf_stat_config *config,
				   struct target *target,
				   int (*open_counters)(void))
{
	struct stat_share *share = zalloc(sizeof(*share));
	struct evsel *evsel, *tmp;

	if (!share)
		return NULL;

	share->config = config;
	share->evlist = evlist;
	share->follow = config->interval &&
			cgroup__has_pattern(config->cgroup_list);
	share->templates = keep_maps(evlist__new());
	if (!share->templates || check_events(evlist) || open_counters() ||
	    create_set(share, target))
		goto out_delete;

	evlist__for_each_entry_safe(evlist, tmp, evsel) {
		evlist__remove(evlist, evsel);
		evlist__add(share->templates, evsel);
	}
	share->metric_events = config->metric_events;
	rblist__init(&config->metric_events);
	keep_maps(evlist);
	evlist->cgroup_set = share->set;
	cgrp_event_expanded = true;

	if (cgroup_set__scan(share->set, config->cgroup_list, add_evsels,
			     share))
		goto out_delete;
	if (share->follow || !evlist__empty(evlist))
		return share;

	pr_err("no cgroup matched: %s\n", config->cgroup_list);
out_delete:
	stat_share__delete(share);
	return NULL;
}

void stat_share__delete(struct stat_share *share)
{
	if (!share)
		return;

	share->evlist->cgroup_set = NULL;
	cgroup_set__delete(share->set);
	metricgroup__rblist_exit(&share->metric_events);
	evlist__delete(share->templates);
	perf_cpu_map__put(share->sum_cpu);
	free(share);
}

int stat_share__start_run(struct stat_share *share)
{
	struct cgroup_set_entry *entry;
	u64 now = rdclock();

	list_for_each_entry(entry, &share->set->entries, node) {
		struct stat_cgroup *priv = entry->priv;

		priv->start_time = now;
	}
	return cgroup_set__reset(share->set);
}

static void read_evsel(struct stat_share *share, struct cgroup_set_entry *entry,
		       int template_idx, u64 now)
{
	struct stat_cgroup *priv = entry->priv;
	struct evsel *evsel = priv->evsels[template_idx];
	struct perf_counts_values *count;
	struct perf_cpu cpu;
	int idx, line = 0;

	if (!evsel->supported)
		evsel->err = -ENOENT;

	perf_cpu_map__for_each_cpu(cpu, idx, evsel->core.cpus) {
		if (!share->sum_cpu)
			line = perf_cpu_map__idx(share->evlist->core.all_cpus,
						 cpu);

		count = perf_counts(evsel->counts, idx, 0);
		*count = cgroup_set__count(share->set, entry, template_idx,
					   line);
		if (is_duration(evsel) && !idx)
			count->val = count->ena = count->run =
				now - priv->start_time;
	}
}

int stat_share__read(struct stat_share *share)
{
	struct cgroup_set_entry *entry;
	u64 now = rdclock();

	if (cgroup_set__read(share->set))
		return -1;

	list_for_each_entry(entry, &share->set->entries, node) {
		for (int i = 0; i < share->templates->core.nr_entries; i++)
			read_evsel(share, entry, i, now);
	}
	return 0;
}

/* An interval has been printed. */
void stat_share__refresh(struct stat_share *share)
{
	struct cgroup_set_entry *entry, *tmp;

	if (!share->follow)
		return;

	list_for_each_entry_safe(entry, tmp, &share->set->entries, node) {
		struct stat_cgroup *priv = entry->priv;

		if (!entry->dead || share->config->summary)
			continue;

		for (int i = 0; i < share->templates->core.nr_entries; i++)
			drop_evsel(share, priv->evsels[i]);
		cgroup_set__remove(share->set, entry);
	}

	/* If this fails it says so, and the other cgroups are counted on. */
	cgroup_set__scan(share->set, share->config->cgroup_list, add_evsels,
			 share);
}
