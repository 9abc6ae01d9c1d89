/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __PERF_STAT_SHARE_H
#define __PERF_STAT_SHARE_H

struct evlist;
struct perf_stat_config;
struct stat_share;
struct target;

struct stat_share *stat_share__new(struct evlist *evlist,
				   struct perf_stat_config *config,
				   struct target *target,
				   int (*open_counters)(void));
void stat_share__delete(struct stat_share *share);
int stat_share__start_run(struct stat_share *share);
int stat_share__read(struct stat_share *share);
void stat_share__refresh(struct stat_share *share);

#endif /* __PERF_STAT_SHARE_H */
