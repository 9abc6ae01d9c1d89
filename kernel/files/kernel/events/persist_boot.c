// SPDX-License-Identifier: GPL-2.0-only
/*
 * Persistent events: sets from the kernel command line.
 */

#define pr_fmt(fmt) "perf_persist: " fmt

#include <linux/init.h>
#include <linux/trace_events.h>

#include "persist.h"

#define MAX_SETS 8
#define MAX_EVENTS 16

static char *specs[MAX_SETS] __initdata;

struct named_event {
	char name[20];
	u32 type;
	u64 config;
};

static const struct named_event named_events[] __initconst = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "cache-references", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "context-switches", PERF_TYPE_SOFTWARE,
	  PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
};

/* What applies to all events of a set. */
struct options {
	u64 period;
	u64 size;
	bool callchain;
};

static int __init save_spec(char *spec)
{
	for (int i = 0; i < MAX_SETS; i++) {
		if (!specs[i]) {
			specs[i] = spec;
			return 1;
		}
	}
	pr_err("%s: more than %d sets\n", spec, MAX_SETS);
	return 1;
}
__setup("perf_persist=", save_spec);

static bool __init parse_tracepoint(struct perf_event_attr *attr,
				    const char *system, const char *name)
{
#ifdef CONFIG_EVENT_TRACING
	struct trace_event_file *file;

	file = trace_get_event_file(NULL, system, name);
	if (!IS_ERR(file)) {
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = file->event_call->event.type;
		attr->sample_type = PERF_SAMPLE_RAW;
		trace_put_event_file(file);
		return true;
	}
#endif
	return false;
}

static bool __init parse_event(struct perf_event_attr *attr, char *suffix)
{
	const char *name = strsep(&suffix, ":");

	if (suffix && !strcmp(suffix, "u"))
		attr->exclude_kernel = 1;
	else if (suffix && !strcmp(suffix, "k"))
		attr->exclude_user = 1;
	else if (suffix)
		return parse_tracepoint(attr, name, suffix);

	for (int i = 0; i < ARRAY_SIZE(named_events); i++) {
		if (!strcmp(name, named_events[i].name)) {
			attr->type = named_events[i].type;
			attr->config = named_events[i].config;
			return true;
		}
	}

	attr->type = PERF_TYPE_RAW;
	return *name == 'r' && !kstrtou64(name + 1, 16, &attr->config);
}

/* These return what is wrong, or NULL. */
static const char *__init add_event(struct persist_set *set, char *name)
{
	struct persist_member *member = &set->members[set->nr_events];

	if (set->nr_events == MAX_EVENTS)
		return "too many events";

	member->leader = set->nr_events++;
	strscpy(member->name, name);
	return parse_event(&member->attr, name) ? NULL : "no such event";
}

static const char *__init parse_option(struct persist_set *set,
				       struct options *options, char *value)
{
	const char *key = strsep(&value, "=");

	if (!value) {
		options->callchain = true;
		return strcmp(key, "callchain") ? "no such option" : NULL;
	}
	if (!strcmp(key, "event"))
		return add_event(set, value);
	if (!strcmp(key, "period")) {
		if (kstrtou64(value, 10, &options->period) ||
		    (s64)options->period <= 0)
			return "not a positive number";
		return NULL;
	}
	if (!strcmp(key, "size")) {
		options->size = memparse(value, &value);
		if (*value || !is_power_of_2(options->size) ||
		    options->size < PAGE_SIZE)
			return "not a power of two of pages";
		return NULL;
	}
	if (!strcmp(key, "keep")) {
		set->keep_oldest = !strcmp(value, "oldest");
		if (!set->keep_oldest && strcmp(value, "newest"))
			return "neither oldest nor newest";
		return NULL;
	}
	return "no such option";
}

static void __init apply_options(struct perf_event_attr *attr,
				 const struct options *options)
{
	attr->size = sizeof(*attr);
	attr->disabled = 1;
	attr->sample_period = options->period;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			     PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	/* One sample for an occurrence, even if that counts as many. */
	if (options->period == 1)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (options->callchain) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->sample_max_stack = sysctl_perf_event_max_stack;
	}
}

static void __init create_set(struct persist_set *set, char *spec)
{
	const char *name = strsep(&spec, ",");
	struct options options = {};
	char *option;
	int err;

	while ((option = strsep(&spec, ","))) {
		char copy[PERF_PERSIST_EVENT_NAME_LEN];
		const char *problem = "too long";

		if (strscpy(copy, option) >= 0)
			problem = parse_option(set, &options, copy);
		if (problem) {
			pr_err("%s: %s: %s\n", name, option, problem);
			return;
		}
	}
	if (!set->nr_events) {
		pr_err("%s: no event is given\n", name);
		return;
	}

	for (unsigned int i = 0; i < set->nr_events; i++)
		apply_options(&set->members[i].attr, &options);

	err = persist_prepare(set, options.size);
	if (err == -ENOSPC || err == -E2BIG)
		pr_err("%s: the buffers are too large\n", name);
	else if (err == -EMSGSIZE)
		pr_err("%s: the buffers are too small\n", name);
	else if (err)
		pr_err("%s: an event is not supported (%d)\n", name, err);
	else if (persist_start(set, name, NULL, 0))
		pr_err("%s: the name is taken or invalid\n", name);
}

void __init persist_boot_create(void)
{
	for (int i = 0; i < MAX_SETS && specs[i]; i++) {
		struct persist_set *set = persist_alloc(MAX_EVENTS);

		if (!set)
			return;
		create_set(set, specs[i]);
		persist_put(set);
	}
}
