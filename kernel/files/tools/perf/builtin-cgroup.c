// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf cgroup top: a live table of what each cgroup does with the CPUs.
 */
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <linux/compiler.h>
#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/time64.h>
#include <linux/zalloc.h>
#include <subcmd/parse-options.h>

#include "builtin.h"
#include "util/cgroup.h"
#include "util/cgroup-set.h"
#include "util/debug.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/parse-events.h"
#include "util/target.h"
#include "util/term.h"
#include "util/time-utils.h"
#include "util/top.h"

#define COUNT_WIDTH 13
#define RATIO_WIDTH 6
#define HEADER_LINES 3

/* A column that is shown when both of its events are counted. */
static const struct ratio {
	const char *title;
	u64 dividend, divisor;
	double factor;
} ratios[] = {
	{ "IPC", PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1 },
	{ "%cache-miss", PERF_COUNT_HW_CACHE_MISSES,
	  PERF_COUNT_HW_CACHE_REFERENCES, 100 },
	{ "%branch-miss", PERF_COUNT_HW_BRANCH_MISSES,
	  PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100 },
};

/* Shows a ratio, or else an event's count, or else the use of the CPUs. */
struct column {
	const char *title;
	int width;
	struct evsel *evsel;
	const struct ratio *ratio;
	struct evsel *divisor;
};

/* The priv of an entry. */
struct line {
	const char *name;
	/* What it is sorted by. */
	double key;
	/* By the index of an evsel. */
	struct {
		struct perf_counts_values total, delta;
	} events[];
};

struct cgroup_top {
	struct evlist *evlist;
	struct target target;
	const char *names;
	const char *sort;
	unsigned int interval_ms;
	unsigned int iterations;
	unsigned int max_lines;
	bool batch;

	struct cgroup_set *set;
	struct column *columns;
	int nr_columns;
	/* A column, or nr_columns for the names. */
	int sort_column;
	/* The length of the last interval, in nanoseconds. */
	u64 elapsed;
	bool multiplexed;
};

static sig_atomic_t done;

static void stop(int signo __maybe_unused)
{
	WRITE_ONCE(done, 1);
}

static bool same_scope(const struct evsel *a, const struct evsel *b)
{
	return a->core.attr.exclude_user == b->core.attr.exclude_user &&
	       a->core.attr.exclude_kernel == b->core.attr.exclude_kernel &&
	       evsel__find_pmu(a) == evsel__find_pmu(b);
}

/* The first such hardware event; with @like, the first that compares with it. */
static struct evsel *find_event(struct evlist *evlist, u64 config,
				const struct evsel *like)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (__evsel__match(evsel, PERF_TYPE_HARDWARE, config) &&
		    (!like || same_scope(evsel, like)))
			return evsel;
	}
	return NULL;
}

/* Add @name unless the user has, in the rings in which @partner counts. */
static int add_default_event(struct evlist *evlist, const char *name,
			     u64 config, u64 partner)
{
	struct evsel *like = find_event(evlist, partner, NULL);
	const char *modifier = "";
	char event[32];

	if (find_event(evlist, config, NULL))
		return 0;

	if (like && like->core.attr.exclude_kernel)
		modifier = ":u";
	else if (like && like->core.attr.exclude_user)
		modifier = ":k";
	snprintf(event, sizeof(event), "%s%s", name, modifier);
	return parse_event(evlist, event);
}

static int open_templates(struct cgroup_top *top)
{
	struct evsel *evsel;
	char msg[BUFSIZ];

	evlist__for_each_entry(top->evlist, evsel) {
		evsel->core.attr.sample_period = 0;
		evsel->core.attr.disabled = evsel__is_group_leader(evsel);
		/* These would be missing from the set, or make it refuse. */
		if (evsel__is_tool(evsel) && evsel->core.nr_members > 1) {
			pr_err("%s cannot lead a group\n", evsel__name(evsel));
			return -1;
		}
		if (evsel__is_tool(evsel))
			continue;
		if (!evsel__open_per_cpu(evsel, evsel__cpus(evsel), 0))
			continue;

		/* Without its leader, the rest of a group cannot be opened. */
		if ((errno == ENOENT || errno == EOPNOTSUPP) &&
		    evsel->core.nr_members <= 1)
			continue;

		evsel__open_strerror(evsel, &top->target, errno, msg,
				     sizeof(msg));
		pr_err("%s\n", msg);
		return -1;
	}
	return 0;
}

static void add_column(struct cgroup_top *top, struct column column, int width)
{
	column.width = max_t(int, width, strlen(column.title) + 1);
	top->columns[top->nr_columns++] = column;
}

static void add_ratios(struct cgroup_top *top, struct evsel *evsel)
{
	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++) {
		struct column column = { .title = ratios[i].title,
					 .evsel = evsel,
					 .ratio = &ratios[i] };

		if (!__evsel__match(evsel, PERF_TYPE_HARDWARE,
				    ratios[i].dividend))
			continue;

		column.divisor =
			find_event(top->evlist, ratios[i].divisor, evsel);
		if (column.divisor && column.divisor->supported)
			add_column(top, column, RATIO_WIDTH);
	}
}

static int create_columns(struct cgroup_top *top)
{
	struct evsel *evsel;

	/* An event brings one ratio at most. */
	top->columns = calloc(1 + 2 * top->evlist->core.nr_entries,
			      sizeof(*top->columns));
	if (!top->columns)
		return -ENOMEM;

	add_column(top, (struct column){ .title = "%CPU" }, RATIO_WIDTH + 2);

	evlist__for_each_entry(top->evlist, evsel) {
		struct column column = { .title = evsel__name(evsel),
					 .evsel = evsel };

		if (!evsel->supported) {
			pr_warning("%s cannot be counted for cgroups here\n",
				   column.title);
			continue;
		}
		if (!top->sort_column &&
		    evsel__match(evsel, HARDWARE, HW_INSTRUCTIONS))
			top->sort_column = top->nr_columns;
		add_column(top, column, COUNT_WIDTH);
		add_ratios(top, evsel);
	}
	return top->nr_columns > 1 ? 0 : -ENOENT;
}

static const char *title_of(struct cgroup_top *top, int column)
{
	return column < top->nr_columns ? top->columns[column].title : "cgroup";
}

static int choose_sort_column(struct cgroup_top *top)
{
	if (!top->sort)
		return 0;

	for (int i = 0; i <= top->nr_columns; i++) {
		top->sort_column = i;
		if (!strcasecmp(top->sort, title_of(top, i)))
			return 0;
	}

	pr_err("Cannot sort by %s. The columns are:", top->sort);
	for (int i = 0; i <= top->nr_columns; i++)
		pr_err(" %s", title_of(top, i));
	pr_err("\n");
	return -EINVAL;
}

static int add_line(struct cgroup_set_entry *entry, void *data)
{
	struct cgroup_top *top = data;
	struct line *line;

	line = zalloc(sizeof(*line) +
		      top->evlist->core.nr_entries * sizeof(line->events[0]));
	if (!line)
		return -ENOMEM;

	line->name = *entry->cgrp->name ? entry->cgrp->name : "/";
	entry->priv = line;
	return 0;
}

static void update_line(struct cgroup_top *top, struct cgroup_set_entry *entry)
{
	struct line *line = entry->priv;

	for (int i = 0; i < top->evlist->core.nr_entries; i++) {
		struct perf_counts_values *total = &line->events[i].total;
		struct perf_counts_values *delta = &line->events[i].delta;
		struct perf_counts_values now =
			cgroup_set__count(top->set, entry, i, 0);

		delta->val = now.val - total->val;
		delta->ena = now.ena - total->ena;
		delta->run = now.run - total->run;
		*total = now;
		top->multiplexed |= delta->run < delta->ena;
	}
}

/* NAN if the cgroup ran, but never while the event had a counter. */
static double count_of(const struct line *line, const struct evsel *evsel)
{
	const struct perf_counts_values *delta =
		&line->events[evsel->core.idx].delta;

	if (delta->run == delta->ena)
		return delta->val;
	return delta->run ? (double)delta->val * delta->ena / delta->run : NAN;
}

static double cpu_use(struct cgroup_top *top, const struct line *line)
{
	u64 time = 0;

	/* An idle CPU is in the root cgroup. */
	if (!strcmp(line->name, "/"))
		return NAN;

	for (int i = 0; i < top->evlist->core.nr_entries; i++)
		time = max_t(u64, time, line->events[i].delta.ena);
	return 100.0 * time / top->elapsed;
}

static double cell(struct cgroup_top *top, const struct line *line,
		   const struct column *column)
{
	double divisor;

	if (!column->evsel)
		return cpu_use(top, line);
	if (!column->ratio)
		return count_of(line, column->evsel);

	divisor = count_of(line, column->divisor);
	if (!divisor)
		return NAN;
	return column->ratio->factor * count_of(line, column->evsel) / divisor;
}

static int compare_lines(const void *pa, const void *pb)
{
	const struct line *a = *(struct line *const *)pa;
	const struct line *b = *(struct line *const *)pb;

	return (a->key < b->key) - (a->key > b->key) ?:
						       strcmp(a->name, b->name);
}

static void print_line(struct cgroup_top *top, const struct line *line)
{
	for (int i = 0; i < top->nr_columns; i++) {
		const struct column *column = &top->columns[i];
		double value = cell(top, line, column);
		int decimals = column->ratio ? 2 : column->evsel ? 0 : 1;

		if (isnan(value))
			printf("%*s ", column->width, "-");
		else
			printf("%*.*f ", column->width, decimals, value);
	}

	/* Whoever owns a cgroup names its children, but not our terminal. */
	putchar(' ');
	for (const unsigned char *c = (const void *)line->name; *c; c++)
		putchar(*c < 0x80 && iscntrl(*c) ? '?' : *c);
	putchar('\n');
}

static void print_header(struct cgroup_top *top, size_t nr_lines)
{
	printf("%zu cgroups in %.3f s%s, by %s%s\n\n", nr_lines,
	       (double)top->elapsed / NSEC_PER_SEC,
	       top->multiplexed ? ", multiplexed and scaled" : "",
	       title_of(top, top->sort_column),
	       top->batch ? "" : " (< > sort, q quits)");

	for (int i = 0; i < top->nr_columns; i++)
		printf("%*s ", top->columns[i].width, top->columns[i].title);
	printf(" cgroup\n");
}

static int print_table(struct cgroup_top *top)
{
	size_t nr = 0, limit = top->max_lines ?: SIZE_MAX;
	struct cgroup_set_entry *entry;
	struct line **lines;
	struct winsize size;

	list_for_each_entry(entry, &top->set->entries, node)
		nr++;
	lines = calloc(nr + 1, sizeof(*lines));
	if (!lines)
		return -ENOMEM;

	nr = 0;
	list_for_each_entry(entry, &top->set->entries, node) {
		struct line *line = entry->priv;

		line->key = 0;
		if (top->sort_column < top->nr_columns)
			line->key = cell(top, line,
					 &top->columns[top->sort_column]);
		if (isnan(line->key))
			line->key = -1;
		lines[nr++] = line;
	}
	qsort(lines, nr, sizeof(*lines), compare_lines);

	if (!top->batch) {
		get_term_dimensions(&size);
		limit = min_t(size_t, limit,
			      max(size.ws_row - HEADER_LINES - 1, 1));
		/* Cut long lines off instead of wrapping them. */
		fputs(CONSOLE_CLEAR "\033[?7l", stdout);
	}
	print_header(top, nr);
	for (size_t i = 0; i < min(nr, limit); i++)
		print_line(top, lines[i]);
	fputs(top->batch ? "\n" : "\033[?7h", stdout);

	free(lines);
	return fflush(stdout);
}

static void handle_key(struct cgroup_top *top)
{
	int choices = top->nr_columns + 1;
	char key;

	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q') {
		done = 1;
	} else if (key == '<' || key == '>') {
		top->sort_column += key == '>' ? 1 : choices - 1;
		top->sort_column %= choices;
		if (top->elapsed)
			print_table(top);
	}
}

static void wait_until(struct cgroup_top *top, u64 deadline)
{
	struct pollfd keys = { .fd = STDIN_FILENO, .events = POLLIN };
	u64 now;

	while (!READ_ONCE(done) && (now = rdclock()) < deadline) {
		struct timespec left = {
			.tv_sec = (deadline - now) / NSEC_PER_SEC,
			.tv_nsec = (deadline - now) % NSEC_PER_SEC,
		};

		if (ppoll(&keys, top->batch ? 0 : 1, &left, NULL) > 0)
			handle_key(top);
	}
}

static int show_intervals(struct cgroup_top *top)
{
	struct cgroup_set_entry *entry, *tmp;
	u64 last = rdclock();

	for (u64 i = 0; !top->iterations || i < top->iterations; i++) {
		wait_until(top, last + (u64)top->interval_ms * NSEC_PER_MSEC);
		if (READ_ONCE(done))
			break;

		/* These have been shown with their last counts. */
		list_for_each_entry_safe(entry, tmp, &top->set->entries, node) {
			if (entry->dead)
				cgroup_set__remove(top->set, entry);
		}

		top->elapsed = rdclock() - last;
		last += top->elapsed;
		if (cgroup_set__read(top->set))
			return -1;

		top->multiplexed = false;
		list_for_each_entry(entry, &top->set->entries, node)
			update_line(top, entry);
		if (print_table(top))
			return -1;

		/* If this fails it says so, and the others are counted on. */
		if (cgroup__has_pattern(top->names))
			cgroup_set__scan(top->set, top->names, add_line, top);
	}
	return 0;
}

static int prepare(struct cgroup_top *top)
{
	struct evlist *evlist = top->evlist;

	if (add_default_event(evlist, "cycles", PERF_COUNT_HW_CPU_CYCLES,
			      PERF_COUNT_HW_INSTRUCTIONS) ||
	    add_default_event(evlist, "instructions",
			      PERF_COUNT_HW_INSTRUCTIONS,
			      PERF_COUNT_HW_CPU_CYCLES))
		return -1;

	top->target.system_wide = !top->target.cpu_list;
	if (evlist__create_maps(evlist, &top->target) < 0 ||
	    evlist__empty(evlist)) {
		pr_err("Cannot count on CPUs %s\n", top->target.cpu_list ?: "");
		return -1;
	}
	if (open_templates(top))
		return -1;

	top->set = cgroup_set__new(
		evlist, top->target.cpu_list ? evlist->core.all_cpus : NULL,
		false);
	if (!top->set || create_columns(top) || choose_sort_column(top) ||
	    cgroup_set__scan(top->set, top->names, add_line, top))
		return -1;

	if (list_empty(&top->set->entries) &&
	    !cgroup__has_pattern(top->names)) {
		pr_err("no cgroup matched: %s\n", top->names);
		return -1;
	}
	return cgroup_set__enable(top->set, true);
}

static int run(struct cgroup_top *top)
{
	struct termios saved;
	int err;

	if (prepare(top))
		return -1;

	signal(SIGINT, stop);
	signal(SIGQUIT, stop);
	signal(SIGTERM, stop);

	top->batch |= !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO);
	if (!top->batch)
		set_term_quiet_input(&saved);
	err = show_intervals(top);
	if (!top->batch)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
	return err;
}

int cmd_cgroup(int argc, const char **argv)
{
	static const char *const usage[] = { "perf cgroup top [<options>]",
					     NULL };
	struct cgroup_top top = {
		.target.uid = UINT_MAX,
		.names = ".*",
		.interval_ms = 1000,
	};
	struct parse_events_option_args events = { .evlistp = &top.evlist };
	struct option options[] = {
		OPT_CALLBACK('e', "event", &events, "event",
			     "events to show beside cycles and instructions",
			     parse_events_option),
		OPT_STRING('G', "cgroup", &top.names, "name",
			   "cgroups or patterns to show (default: all)"),
		OPT_STRING('C', "cpu", &top.target.cpu_list, "cpu",
			   "CPUs to count on (default: all)"),
		OPT_STRING('s', "sort", &top.sort, "column",
			   "column to sort by (default: instructions)"),
		OPT_UINTEGER('I', "interval", &top.interval_ms,
			     "milliseconds between updates (default: 1000)"),
		OPT_UINTEGER('n', "iterations", &top.iterations,
			     "exit after this many updates"),
		OPT_UINTEGER('E', "entries", &top.max_lines,
			     "show this many cgroups at most"),
		OPT_BOOLEAN('b', "batch", &top.batch,
			    "print one table after another, and read no keys"),
		OPT_INCR('v', "verbose", &verbose, "be more verbose"),
		OPT_END()
	};
	int err;

	top.evlist = evlist__new();
	if (!top.evlist)
		return -ENOMEM;

	set_option_flag(options, 'e', "event", PARSE_OPT_NONEG);
	set_option_flag(options, 'G', "cgroup", PARSE_OPT_NONEG);
	argc = parse_options(argc, argv, options, usage, 0);
	if (argc != 1 || strcmp(argv[0], "top"))
		usage_with_options(usage, options);
	if (!top.interval_ms)
		usage_with_options_msg(usage, options,
				       "The interval must be 1 ms or more");

	err = run(&top);

	cgroup_set__delete(top.set);
	free(top.columns);
	evlist__delete(top.evlist);
	return err;
}
