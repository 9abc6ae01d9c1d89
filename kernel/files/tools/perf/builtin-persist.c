// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf persist: events that outlive the command that creates them.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <api/fs/fs.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <subcmd/parse-options.h>

#include "builtin.h"
#include "util/callchain.h"
#include "util/counts.h"
#include "util/debug.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/parse-events.h"
#include "util/persist.h"
#include "util/record.h"
#include "util/units.h"

#define USAGE_CREATE "perf persist create <name> -e <events> [<options>]"
#define USAGE_LIST "perf persist list"
#define USAGE_STAT "perf persist stat <name> [<options>]"
#define USAGE_DUMP "perf persist dump <name> [-o <file>]"
#define USAGE_RM "perf persist rm <name>..."

static int report(int err, const char *verb, const char *name)
{
	if (err)
		pr_err("Cannot %s %s: %s\n", verb, name,
		       persist__strerror(err));
	return err ? 1 : 0;
}

static bool check_name(const char *name)
{
	size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");

	if (*name >= 'a' && !name[len] && len < PERF_PERSIST_NAME_LEN)
		return true;

	pr_err("A name is a small letter and up to %d more, or digits, _ or -\n",
	       PERF_PERSIST_NAME_LEN - 2);
	return false;
}

static int open_templates(struct evlist *evlist, struct record_opts *opts,
			  u32 flags)
{
	struct evsel *evsel;
	char msg[BUFSIZ];

	if (evlist__create_maps(evlist, &opts->target) < 0)
		return -1;

	evlist__for_each_entry(evlist, evsel) {
		evsel->tracking = false;
		if (evsel__is_tool(evsel)) {
			pr_err("%s is no event of the kernel's\n",
			       evsel__name(evsel));
			return -1;
		}
	}
	evlist__config(evlist, opts, &callchain_param);

	evlist__for_each_entry(evlist, evsel) {
		/* A reader takes the first count that it finds for a period. */
		if (evsel->core.attr.sample_type & PERF_SAMPLE_READ &&
		    evsel->core.attr.sample_period &&
		    !(flags & PERF_PERSIST_KEEP_OLDEST)) {
			pr_err("Samples with counts (:S) need --keep oldest\n");
			return -1;
		}
		/* With it, a software event samples each of its occurrences. */
		if (!evsel->core.attr.freq &&
		    evsel->core.attr.sample_period > 1)
			evsel__reset_sample_bit(evsel, PERIOD);
		if (!evsel__open_per_cpu(evsel, evsel__cpus(evsel), 0))
			continue;

		evsel__open_strerror(evsel, &opts->target, errno, msg,
				     sizeof(msg));
		pr_err("%s\n", msg);
		return -1;
	}
	return 0;
}

static int persist_create(int argc, const char **argv)
{
	static const char *const usage[] = { USAGE_CREATE, NULL };
	/* An interval of 0 overrides the events' defaults, so that they count. */
	struct record_opts opts = {
		.target = { .uid = UINT_MAX, .system_wide = true },
		.user_freq = UINT_MAX,
		.no_inherit = true,
		.sample_time = true,
		.sample_identifier = true,
	};
	struct evlist *evlist = evlist__new();
	struct parse_events_option_args events = { .evlistp = &evlist };
	const char *keep = "newest";
	struct option options[] = {
		OPT_CALLBACK('e', "event", &events, "event",
			     "events to count or sample", parse_events_option),
		OPT_U64('c', "count", &opts.default_interval,
			"take a sample at every so many events"),
		OPT_UINTEGER('F', "freq", &opts.freq,
			     "take this many samples a second"),
		OPT_CALLBACK_NOOPT('g', NULL, &callchain_param, NULL,
				   "record call chains", record_callchain_opt),
		OPT_CALLBACK(0, "call-graph", &opts, "mode[,size]",
			     record_callchain_help, record_parse_callchain_opt),
		OPT_CALLBACK(
			'm', "mmap-pages", &opts.mmap_pages, "size",
			"of each buffer: pages, or with K or M (default: 512K)",
			evlist__parse_mmap_pages),
		OPT_STRING(
			0, "keep", &keep, "newest|oldest",
			"which samples a full buffer keeps (default: newest)"),
		OPT_INCR('v', "verbose", &verbose, "be more verbose"),
		OPT_END()
	};
	const char *problem = NULL;
	int max_rate, ret = 1;
	u32 flags;

	if (!evlist)
		return 1;

	set_option_flag(options, 'e', "event", PARSE_OPT_NONEG);
	set_option_flag(options, 'm', "mmap-pages", PARSE_OPT_NONEG);
	argc = parse_options(argc, argv, options, usage, 0);
	if (argc != 1 || evlist__empty(evlist))
		usage_with_options(usage, options);

	flags = strcmp(keep, "oldest") ? 0 : PERF_PERSIST_KEEP_OLDEST;
	if (!flags && strcmp(keep, "newest"))
		problem = "--keep is newest or oldest";
	else if (opts.freq && opts.default_interval)
		problem = "-c and -F exclude each other";
	else if (!sysctl__read_int("kernel/perf_event_max_sample_rate",
				   &max_rate) &&
		 opts.freq > (unsigned int)max_rate)
		problem = "-F is above kernel.perf_event_max_sample_rate";
	else if (opts.mmap_pages > PERF_PERSIST_MAX_SIZE / page_size)
		problem = "A buffer has at most 1G";

	if (problem)
		pr_err("%s\n", problem);
	else if (check_name(argv[0]) && !open_templates(evlist, &opts, flags))
		ret = report(persist__create(evlist, argv[0], flags,
					     opts.mmap_pages * page_size),
			     "create", argv[0]);
	evlist__delete(evlist);
	return ret;
}

#define LIST_FORMAT "%-16s %-7s %6s %6s  "

static void print_set(struct persist *set, const char *name)
{
	const char *keeps = "-", *separator = "";
	char buffer[16] = "-", memory[16];
	struct evsel *evsel;

	unit_number__scnprintf(memory, sizeof(memory), set->info.memory);
	if (set->info.buffer_size) {
		unit_number__scnprintf(buffer, sizeof(buffer),
				       set->info.buffer_size);
		keeps = set->info.flags & PERF_PERSIST_KEEP_OLDEST ? "oldest" :
								     "newest";
	}
	printf(LIST_FORMAT, name, keeps, buffer, memory);

	evlist__for_each_entry(set->evlist, evsel) {
		u64 period = evsel->core.attr.sample_period;

		if (persist__tracks_tasks(set, evsel))
			continue;

		printf("%s%s", separator, evsel__name(evsel));
		if (evsel->core.attr.freq)
			printf(" at %" PRIu64 " Hz", period);
		else if (period)
			printf(" every %" PRIu64, period);
		separator = ", ";
	}
	putchar('\n');
}

static int persist_list(int argc, const char **argv)
{
	static const char *const usage[] = { USAGE_LIST, NULL };
	const struct option options[] = { OPT_END() };
	struct dirent **names;
	int nr;

	if (parse_options(argc, argv, options, usage, 0))
		usage_with_options(usage, options);

	nr = persist__list(&names);
	if (nr < 0)
		return report(nr, "list", "the sets");
	if (nr)
		printf(LIST_FORMAT "events\n", "name", "keeps", "buffer",
		       "memory");

	for (int i = 0; i < nr; i++) {
		const char *name = names[i]->d_name;
		struct persist set;
		int err = persist__open(&set, name);

		if (!err)
			print_set(&set, name);
		else if (err != -ENOENT)
			printf("%-16s (%s)\n", name, persist__strerror(err));
		persist__close(&set);
		free(names[i]);
	}
	free(names);
	return 0;
}

/* @cpu is negative for the sum over all. */
static void print_counts(struct persist *set, int cpu,
			 const struct perf_persist_count *counts,
			 const char *separator)
{
	struct evsel *evsel;

	evlist__for_each_entry(set->evlist, evsel) {
		const struct perf_persist_count *c = &counts[evsel->core.idx];
		double running = c->time_enabled ? 100. * c->time_running /
							   c->time_enabled :
						   0;

		if (persist__tracks_tasks(set, evsel) || !c->id)
			continue;

		if (separator) {
			if (cpu >= 0)
				printf("CPU%d%s", cpu, separator);
			printf("%llu%s%llu%s%.2f%s%s\n", c->value, separator,
			       c->samples, separator, running, separator,
			       evsel__name(evsel));
		} else {
			if (cpu >= 0)
				printf("CPU%-4d", cpu);
			printf("%16llu %10llu %7.2f%%  %s\n", c->value,
			       c->samples, running, evsel__name(evsel));
		}
		if (c->flags & PERF_PERSIST_COUNT_STOPPED)
			persist__warn_stopped(evsel);
	}
}

/* Like perf stat, estimate the whole of a multiplexed count on each CPU. */
static void scale_and_add(struct perf_persist_count *sum,
			  struct perf_persist_count *count)
{
	struct perf_counts_values values = { .val = count->value,
					     .ena = count->time_enabled,
					     .run = count->time_running };

	perf_counts_values__scale(&values, true, NULL);
	count->value = values.val;

	sum->id |= count->id;
	sum->flags |= count->flags;
	sum->value += count->value;
	sum->samples += count->samples;
	sum->time_enabled += count->time_enabled;
	sum->time_running += count->time_running;
}

static int print_stat(struct persist *set, bool per_cpu, const char *separator)
{
	struct perf_persist_count *sums =
		calloc(set->info.nr_events, sizeof(*sums));
	int err = sums ? 0 : -ENOMEM;

	if (!separator)
		printf("%*s %10s %8s  event\n", per_cpu ? 23 : 16, "count",
		       "samples", "running");

	for (u32 cpu = 0; cpu < set->info.nr_cpus && !err; cpu++) {
		struct perf_persist_read arg = { .cpu = cpu };

		err = persist__read(set, &arg);
		for (u32 i = 0; i < set->info.nr_events && !err; i++)
			scale_and_add(&sums[i], &set->counts[i]);
		if (!err && per_cpu)
			print_counts(set, cpu, set->counts, separator);
		if (err == -ENODEV)
			err = 0;
	}
	if (!err && !per_cpu)
		print_counts(set, -1, sums, separator);
	free(sums);
	return err;
}

static int persist_stat(int argc, const char **argv)
{
	static const char *const usage[] = { USAGE_STAT, NULL };
	const char *separator = NULL;
	bool per_cpu = false;
	const struct option options[] = {
		OPT_BOOLEAN('A', "no-aggr", &per_cpu,
			    "print each CPU's counts"),
		OPT_STRING('x', "field-separator", &separator, "separator",
			   "print no heading, and this between the fields"),
		OPT_END()
	};
	struct persist set;
	int err;

	if (parse_options(argc, argv, options, usage, 0) != 1)
		usage_with_options(usage, options);

	err = persist__open(&set, argv[0]);
	if (!err)
		err = print_stat(&set, per_cpu, separator);
	persist__close(&set);
	return report(err, "read", argv[0]);
}

static int persist_dump(int argc, const char **argv)
{
	static const char *const usage[] = { USAGE_DUMP, NULL };
	const char *path = "perf.data";
	const struct option options[] = {
		OPT_STRING('o', "output", &path, "file",
			   "where to write, or - (default: perf.data)"),
		OPT_INCR('v', "verbose", &verbose, "be more verbose"), OPT_END()
	};
	struct persist set;
	int ret;

	if (parse_options(argc, argv, options, usage, 0) != 1)
		usage_with_options(usage, options);

	ret = report(persist__open(&set, argv[0]), "read", argv[0]);
	if (!ret && !set.info.buffer_size) {
		pr_err("%s only counts: a set samples if it has a period\n",
		       argv[0]);
		ret = 1;
	} else if (!ret) {
		ret = persist__dump(&set, path);
		if (ret)
			pr_err("Cannot write %s: %s\n", path, strerror(-ret));
	}
	persist__close(&set);
	return !!ret;
}

static int persist_rm(int argc, const char **argv)
{
	static const char *const usage[] = { USAGE_RM, NULL };
	const struct option options[] = { OPT_END() };
	int ret = 0;

	argc = parse_options(argc, argv, options, usage, 0);
	if (!argc)
		usage_with_options(usage, options);

	for (int i = 0; i < argc; i++)
		ret |= report(persist__remove(argv[i]), "remove", argv[i]);
	return ret;
}

int cmd_persist(int argc, const char **argv)
{
	static const char *const usage[] = { USAGE_CREATE, USAGE_LIST,
					     USAGE_STAT,   USAGE_DUMP,
					     USAGE_RM,	   NULL };
	static const struct {
		const char *name;
		int (*run)(int argc, const char **argv);
	} commands[] = {
		{ "create", persist_create }, { "list", persist_list },
		{ "stat", persist_stat },     { "dump", persist_dump },
		{ "rm", persist_rm },
	};
	const struct option options[] = { OPT_END() };

	argc = parse_options(argc, argv, options, usage,
			     PARSE_OPT_STOP_AT_NON_OPTION);
	for (size_t i = 0; argc && i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
	}
	usage_with_options(usage, options);
}
