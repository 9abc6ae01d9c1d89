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
#include "hashmap.h"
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
		if (set->counts[evsel->core.idx].flags &
		    PERF_PERSIST_COUNT_STOPPED)
			evsel->errored = true;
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

static void sort_index(struct dump *d)
{
	if (d->index.size)
		qsort(d->index.data, d->index.size / sizeof(struct entry),
		      sizeof(struct entry), compare_entries);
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

	if (!err)
		sort_index(d);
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

static int write_note(struct dump *d, bool *noted)
{
	struct persist_records note = {};
	union perf_event *event;
	int err = 0;

	if (!d->set->info.note_size)
		return 0;
	if (!append(&note, d->set->info.note_size))
		return -ENOMEM;

	*noted = !ioctl(d->set->fd, PERF_PERSIST_IOC_NOTE, note.data);
	if (!*noted)
		pr_warning(
			"Tasks older than the set may lack symbols: %s\n",
			"that takes CAP_PERFMON, and CAP_SYS_PTRACE or the creator's user");

	for (size_t at = 0;
	     *noted && !err && (event = record_at(&note, at, note.size));
	     at += event->header.size)
		err = write_timeless(d, event);
	free(note.data);
	return err;
}

/* By thread id, one more than the place in the index of its last... */
struct history {
	/* ...fork or exec */
	struct hashmap starts;
	/* ...fork or change of name */
	struct hashmap names;
};

static size_t hash_tid(long tid, void *ctx __maybe_unused)
{
	return tid;
}

static bool same_tid(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

static long last_place(const struct hashmap *places, long tid)
{
	long place = 0;

	hashmap__find(places, tid, &place);
	return place;
}

static int read_history(struct dump *d, struct history *h)
{
	const struct entry *index = (void *)d->index.data;
	long nr = d->index.size / sizeof(*index);
	int err = 0;

	for (long i = 0; i < nr && !err; i++) {
		union perf_event *event =
			(void *)d->records.data + index[i].offset;
		bool forks = event->header.type == PERF_RECORD_FORK;
		long tid;

		if (!forks && event->header.type != PERF_RECORD_COMM)
			continue;

		tid = forks ? event->fork.tid : event->comm.tid;
		err = hashmap__set(&h->names, tid, i + 1, NULL, NULL);
		if (!err &&
		    (forks || event->header.misc & PERF_RECORD_MISC_COMM_EXEC))
			err = hashmap__set(&h->starts, tid, i + 1, NULL, NULL);
	}
	return err;
}

/* Add @event to the index, with the sample id of the record at @place. */
static int insert_after(struct dump *d, const union perf_event *event,
			long place)
{
	size_t id_size = evsel__id_hdr_size(evlist__last(d->set->evlist));
	struct entry after = ((struct entry *)d->index.data)[place];
	size_t size = event->header.size, offset = d->records.size;
	struct perf_event_header *copy = append(&d->records, size + id_size);
	struct entry *entry = append(&d->index, sizeof(*entry));
	const struct perf_event_header *model;

	if (!copy || !entry)
		return -ENOMEM;

	model = (void *)d->records.data + after.offset;
	memcpy(copy, event, size);
	memcpy((void *)copy + size, (void *)model + model->size - id_size,
	       id_size);
	copy->size += id_size;
	*entry = (struct entry){ after.time, offset, offset };
	return 0;
}

/*
 * What /proc says of a task holds only since its last fork or exec. Any earlier,
 * it would rename older samples, and a reader would forget it at the fork.
 */
static int add_scanned(struct dump *d, struct history *h,
		       const union perf_event *event)
{
	long place;

	if (event->header.type == PERF_RECORD_COMM)
		place = max(last_place(&h->starts, event->comm.pid),
			    last_place(&h->names, event->comm.tid));
	else if (event->header.type == PERF_RECORD_MMAP2)
		place = last_place(&h->starts, event->mmap2.pid);
	else
		return 0; /* A second fork would replace the task. */

	return place ? insert_after(d, event, place - 1) :
		       write_timeless(d, event);
}

/* Until it executes init, the first task has the name of the one it came from. */
static int write_first_task(struct dump *d)
{
	static const union perf_event event = {
		.comm = {
			.header.type = PERF_RECORD_COMM,
			.header.size = sizeof(event.comm),
			.pid = 1,
			.tid = 1,
			.comm = "swapper/0",
		},
	};

	return write_timeless(d, &event);
}

/*
 * The set's note has the tasks from before its start. Where that or later
 * records are missing, the tasks that still exist make up for some of it.
 */
static int write_tasks(struct dump *d)
{
	struct persist_records tasks = {};
	union perf_event *event;
	bool noted = false;
	struct history h;
	int err = write_note(d, &noted);

	if (err || (noted && !d->missing_tasks))
		return err;

	hashmap__init(&h.starts, hash_tid, same_tid, NULL);
	hashmap__init(&h.names, hash_tid, same_tid, NULL);
	err = persist_records__add_tasks(&tasks) ?: read_history(d, &h);

	/* A set from the boot has no note. */
	if (!err && !d->set->info.note_size && last_place(&h.starts, 1))
		err = write_first_task(d);

	for (size_t at = 0; !err && (event = record_at(&tasks, at, tasks.size));
	     at += event->header.size)
		err = add_scanned(d, &h, event);
	if (!err)
		sort_index(d);

	hashmap__clear(&h.starts);
	hashmap__clear(&h.names);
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
	const struct entry *index;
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
	index = (void *)d->index.data;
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
	bool traces;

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

	traces = perf_header__has_feat(&session->header, HEADER_TRACING_DATA);
	err = perf_session__write_header(session, evlist, fd, false);
	if (!err)
		err = write_records(d);
	if (!err)
		err = perf_session__write_header(session, evlist, fd, true);

	/* A feature that cannot be written is dropped, but readers need this. */
	if (!err && traces &&
	    !perf_header__has_feat(&session->header, HEADER_TRACING_DATA)) {
		pr_err("Cannot copy the tracepoints' formats from tracefs\n");
		return -ENODATA;
	}
	return err;
}

static void print_summary(struct dump *d, const char *path)
{
	const char *fate = d->keep_oldest ? "lost to a full buffer" :
					    "overwritten";
	struct evsel *evsel;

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
	evlist__for_each_entry(d->set->evlist, evsel) {
		if (evsel->errored)
			persist__warn_stopped(evsel);
	}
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
