// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writing the buffers of a set of persistent events as an ordinary perf.data.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <internal/evlist.h>
#include <internal/evsel.h>
#include <linux/err.h>
#include <linux/sizes.h>

#include "data.h"
#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "header.h"
#include "persist.h"
#include "sample.h"
#include "session.h"
#include "symbol.h"
#include "synthetic-events.h"
#include "tool.h"
#include "trace-event.h"

/* How many records a reader must hold before it can process any. */
#define ROUND 16384

struct entry {
	u64 time;
	/* Among records of the same time, the order in which they were written. */
	long serial;
	size_t offset;
};

struct dump {
	struct perf_tool tool;
	struct persist *set;
	struct perf_session *session;
	bool keep_oldest;

	/* What has been read, and a struct entry for each record. */
	struct persist_records records, index;
	/* A PERF_RECORD_LOST_SAMPLES for each event and CPU that needs one. */
	struct persist_records losses;
	/* What has yet to be written. */
	struct persist_records output;

	u64 samples, missing_samples, throttles;
	/* In records if the oldest are kept, or else in bytes. */
	u64 missing_tasks;
};

static void *append(struct persist_records *records, size_t size)
{
	if (persist_records__reserve(records, size))
		return NULL;

	records->size += size;
	return records->data + records->size - size;
}

/* The record at @offset, unless it is cut short. */
static union perf_event *record_at(struct persist_records *records,
				   size_t offset, size_t end)
{
	union perf_event *event = (void *)records->data + offset;

	if (end - offset < sizeof(event->header) ||
	    event->header.size < sizeof(event->header) ||
	    event->header.size > end - offset)
		return NULL;
	return event;
}

static int add_ids(struct persist *set)
{
	struct evlist *evlist = set->evlist;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (perf_evsel__alloc_id(&evsel->core, set->info.nr_cpus, 1))
			return -ENOMEM;
	}

	for (u32 cpu = 0; cpu < set->info.nr_cpus; cpu++) {
		struct perf_persist_read arg = { .cpu = cpu };
		int err = persist__read(set, &arg);

		if (err == -ENODEV)
			continue;
		if (err)
			return err;

		evlist__for_each_entry(evlist, evsel) {
			u64 id = set->counts[evsel->core.idx].id;

			if (id)
				perf_evlist__id_add(&evlist->core, &evsel->core,
						    cpu, 0, id);
		}
	}
	return 0;
}

/* Enter a record in the index. If it is a sample, it is not missing. */
static int index_record(struct dump *d, union perf_event *event)
{
	struct evlist *evlist = d->set->evlist;
	struct evsel *evsel = evlist__event2evsel(evlist, event);
	size_t offset = (char *)event - d->records.data;
	struct entry *entry;
	u64 time = 0;

	/* The counts tell all that these do, and what came after the last. */
	if (event->header.type == PERF_RECORD_LOST)
		return 0;
	if (!evsel || evsel__parse_sample_timestamp(evsel, event, &time) < -1)
		return -EILSEQ;

	if (event->header.type == PERF_RECORD_THROTTLE)
		d->throttles++;
	if (event->header.type == PERF_RECORD_SAMPLE) {
		__u64 *left = &d->set->counts[evsel->core.idx].samples;

		*left -= !!*left;
		d->samples++;
	}

	entry = append(&d->index, sizeof(*entry));
	if (!entry)
		return -ENOMEM;

	*entry = (struct entry){ time, d->keep_oldest ? offset : -offset,
				 offset };
	return 0;
}

static int add_loss(struct dump *d, struct evsel *evsel, u32 cpu,
		    const struct perf_persist_count *count)
{
	struct perf_sample sample = { .id = count->id, .cpu = cpu };
	struct perf_record_lost_samples_and_ids loss = {
		.lost.header.type = PERF_RECORD_LOST_SAMPLES,
		.lost.lost = count->samples,
	};
	void *copy;

	loss.lost.header.size =
		sizeof(loss.lost) +
		perf_event__synthesize_id_sample(
			loss.sample_ids, evsel->core.attr.sample_type, &sample);
	copy = append(&d->losses, loss.lost.header.size);
	if (!copy)
		return -ENOMEM;

	memcpy(copy, &loss, loss.lost.header.size);
	d->missing_samples += count->samples;
	return 0;
}

static int read_buffer(struct dump *d, u32 cpu, enum perf_persist_buffer buffer)
{
	struct perf_persist_read arg = { .cpu = cpu, .buffer = buffer };
	struct persist_records *records = &d->records;
	struct persist *set = d->set;
	size_t start = records->size;
	union perf_event *event;
	struct evsel *evsel;
	int err;

	err = persist_records__reserve(records, set->info.buffer_size);
	if (err)
		return err;

	arg.data = (uintptr_t)records->data + start;
	err = persist__read(set, &arg);
	if (err)
		return err == -ENODEV ? 0 : err;

	while (!err && (event = record_at(records, records->size,
					  start + arg.data_size))) {
		err = index_record(d, event);
		records->size += event->header.size;
	}

	if (buffer == PERF_PERSIST_TASKS) {
		d->missing_tasks += set->counts[set->info.nr_events - 1].lost +
				    arg.position - (records->size - start);
		return err;
	}

	evlist__for_each_entry(set->evlist, evsel) {
		if (!err && set->counts[evsel->core.idx].samples)
			err = add_loss(d, evsel, cpu,
				       &set->counts[evsel->core.idx]);
	}
	return err;
}

static int compare_entries(const void *va, const void *vb)
{
	const struct entry *a = va, *b = vb;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (a->serial > b->serial) - (a->serial < b->serial);
}

/* The tasks come second, so that they cover every sample. */
static int read_buffers(struct dump *d)
{
	u32 nr_cpus = d->set->info.nr_cpus;
	int err = add_ids(d->set);

	for (u32 cpu = 0; cpu < nr_cpus && !err; cpu++)
		err = read_buffer(d, cpu, PERF_PERSIST_SAMPLES);
	for (u32 cpu = 0; cpu < nr_cpus && !err; cpu++)
		err = read_buffer(d, cpu, PERF_PERSIST_TASKS);

	if (!err && d->index.size)
		qsort(d->index.data, d->index.size / sizeof(struct entry),
		      sizeof(struct entry), compare_entries);
	return err;
}

static int flush(struct dump *d)
{
	size_t size = d->output.size;

	d->output.size = 0;
	d->session->header.data_size += size;
	if (perf_data__write(d->session->data, d->output.data, size) < 0)
		return -errno;
	return 0;
}

/* Write @event, made longer by @padding zeros. */
static int write_record(struct dump *d, const union perf_event *event,
			size_t padding)
{
	size_t size = event->header.size;
	struct perf_event_header *copy = append(&d->output, size + padding);

	if (!copy)
		return -ENOMEM;

	memcpy(copy, event, size);
	memset((void *)copy + size, 0, padding);
	copy->size += padding;
	return d->output.size < SZ_256K ? 0 : flush(d);
}

/* A sample id of zeros puts a record before all others. */
static int write_timeless(struct dump *d, const union perf_event *event)
{
	return write_record(d, event, evlist__id_hdr_size(d->set->evlist));
}

static int write_synthesized(const struct perf_tool *tool,
			     union perf_event *event,
			     struct perf_sample *sample __maybe_unused,
			     struct machine *machine __maybe_unused)
{
	struct dump *d = container_of(tool, struct dump, tool);

	if (event->header.type < PERF_RECORD_USER_TYPE_START)
		return write_timeless(d, event);

	/* In a pipe, more may follow that is no record. */
	return write_record(d, event, 0) ?: flush(d);
}

/*
 * The set's note has the tasks from before its start. Where that or later
 * records are missing, the tasks that still exist make up for some of it.
 */
static int write_tasks(struct dump *d)
{
	struct persist_records tasks = {};
	union perf_event *event;
	size_t noted;
	int err = 0;

	if (!append(&tasks, d->set->info.note_size) && d->set->info.note_size)
		return -ENOMEM;
	if (ioctl(d->set->fd, PERF_PERSIST_IOC_NOTE, tasks.data))
		tasks.size = 0;

	noted = tasks.size;
	if (!noted || d->missing_tasks)
		err = persist_records__add_tasks(&tasks);

	for (size_t at = 0; (event = record_at(&tasks, at, tasks.size));
	     at += event->header.size) {
		/* A second fork would make a reader forget the first task. */
		if (event->header.type == PERF_RECORD_FORK && at >= noted)
			continue;
		err = err ?: write_timeless(d, event);
	}
	free(tasks.data);
	return err;
}

static int write_records(struct dump *d)
{
	static const union perf_event end_of_round = {
		.header.type = PERF_RECORD_FINISHED_ROUND,
		.header.size = sizeof(struct perf_event_header),
	};
	struct machine *machine = &d->session->machines.host;
	const struct entry *index = (void *)d->index.data;
	union perf_event *event;
	int err;

	symbol_conf.buildid_mmap2 = true;
	if (!evlist__exclude_kernel(d->set->evlist) &&
	    (perf_event__synthesize_kernel_mmap(&d->tool, write_synthesized,
						machine) < 0 ||
	     perf_event__synthesize_modules(&d->tool, write_synthesized,
					    machine) < 0))
		pr_warning("Cannot locate the kernel; is kptr_restrict set?\n");

	err = write_tasks(d);
	for (size_t i = 0; i < d->index.size / sizeof(*index) && !err; i++) {
		event = (void *)d->records.data + index[i].offset;
		err = write_record(d, event, 0);
		if (!err && i % ROUND == ROUND - 1)
			err = write_record(d, &end_of_round, 0);
	}
	for (size_t at = 0; at < d->losses.size && !err;
	     at += event->header.size) {
		event = (void *)d->losses.data + at;
		err = write_record(d, event, 0);
	}
	return err ?: flush(d);
}

static void choose_features(struct perf_header *header, struct evlist *evlist)
{
	static const int features[] = {
		HEADER_HOSTNAME,     HEADER_OSRELEASE,	  HEADER_VERSION,
		HEADER_ARCH,	     HEADER_NRCPUS,	  HEADER_CPUDESC,
		HEADER_CPUID,	     HEADER_TOTAL_MEM,	  HEADER_CMDLINE,
		HEADER_EVENT_DESC,   HEADER_CPU_TOPOLOGY, HEADER_NUMA_TOPOLOGY,
		HEADER_PMU_MAPPINGS, HEADER_GROUP_DESC,	  HEADER_CPU_PMU_CAPS,
	};
	struct evsel *evsel;

	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		perf_header__set_feat(header, features[i]);

	evlist__for_each_entry(evlist, evsel) {
		if (evsel->core.attr.type == PERF_TYPE_TRACEPOINT)
			perf_header__set_feat(header, HEADER_TRACING_DATA);
		if (evsel__has_br_stack(evsel))
			perf_header__set_feat(header, HEADER_BRANCH_STACK);
		/* The file is in order, whichever way the buffers were written. */
		evsel->core.attr.write_backward = 0;
	}
}

static int write_file(struct dump *d, struct perf_data *data)
{
	struct perf_session *session = d->session;
	struct evlist *evlist = d->set->evlist;
	int fd = perf_data__fd(data), err;

	session->evlist = evlist;
	choose_features(&session->header, evlist);

	if (data->is_pipe) {
		if (perf_header__write_pipe(fd) < 0 ||
		    perf_event__synthesize_for_pipe(&d->tool, session, data,
						    write_synthesized) < 0 ||
		    perf_event__synthesize_extra_attr(&d->tool, evlist,
						      write_synthesized, true))
			return -EIO;
		return write_records(d);
	}

	err = perf_session__write_header(session, evlist, fd, false);
	if (!err)
		err = write_records(d);
	return err ?: perf_session__write_header(session, evlist, fd, true);
}

static void print_summary(struct dump *d, const char *path)
{
	const char *fate = d->keep_oldest ? "lost to a full buffer" :
					    "overwritten";

	fprintf(stderr, "Wrote %" PRIu64 " samples to %s\n", d->samples, path);
	if (d->missing_samples)
		fprintf(stderr, "%" PRIu64 " samples were %s\n",
			d->missing_samples, fate);
	if (d->missing_tasks)
		fprintf(stderr, "%" PRIu64 " %srecords of tasks were %s: %s\n",
			d->missing_tasks, d->keep_oldest ? "" : "bytes of ",
			fate, "those that have exited may lack symbols");
	if (d->throttles)
		fprintf(stderr, "Sampling was throttled %" PRIu64 " times\n",
			d->throttles);
}

int persist__dump(struct persist *set, const char *path)
{
	struct perf_data data = { .path = path, .mode = PERF_DATA_MODE_WRITE };
	struct dump d = {
		.set = set,
		.keep_oldest = set->info.flags & PERF_PERSIST_KEEP_OLDEST,
	};
	/* First of all, before our own work can overwrite much. */
	int err = read_buffers(&d);

	perf_tool__init(&d.tool, /*ordered_events=*/false);
	if (!err && symbol__init(NULL))
		err = -ENOMEM;
	if (!err) {
		d.session = perf_session__new(&data, &d.tool);
		err = IS_ERR(d.session) ? -EIO : write_file(&d, &data);
	}
	if (!err)
		print_summary(&d, path);

	if (!IS_ERR_OR_NULL(d.session))
		perf_session__delete(d.session);
	free(d.records.data);
	free(d.index.data);
	free(d.losses.data);
	free(d.output.data);
	return err;
}
