// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sets of persistent events. The kernel's side is in
 * Documentation/userspace-api/perf_persist.rst.
 */
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <api/fs/fs.h>
#include <internal/xyarray.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "machine.h"
#include "perf-sys.h"
#include "persist.h"
#include "symbol_conf.h"
#include "synthetic-events.h"
#include "tool.h"

#define PMU_DIR "bus/event_source/devices/persistent"

const char *persist__strerror(int err)
{
	switch (-err) {
	case ENOTTY:
		return "this kernel has no persistent events";
	case EACCES:
		return "permission denied; that takes CAP_PERFMON";
	case EPERM:
		return "that takes CAP_PERFMON, the first PID namespace and no lockdown";
	case ENOENT:
		return "there is no such set";
	case EEXIST:
		return "there is such a set already";
	case ENOSPC:
		return "the limit kernel.perf_event_persist_max_kb is reached";
	case E2BIG:
		return "there are too many events";
	case EMSGSIZE:
		return "a sample can be larger than the buffer; raise -m";
	case EOPNOTSUPP:
		return "one of the events cannot persist";
	default:
		return strerror(-err);
	}
}

/* For an event with PERF_PERSIST_COUNT_STOPPED. */
void persist__warn_stopped(struct evsel *evsel)
{
	pr_warning("%s is pinned, and has lost its counter\n",
		   evsel__name(evsel));
}

static int request(int fd, unsigned long cmd, const void *arg)
{
	int ret = ioctl(fd, cmd, arg);

	return ret < 0 ? -errno : ret;
}

int persist_records__reserve(struct persist_records *records, size_t size)
{
	size_t room = 2 * (records->size + size);
	char *data;

	if (records->room - records->size >= size)
		return 0;

	data = realloc(records->data, room);
	if (!data)
		return -ENOMEM;

	records->data = data;
	records->room = room;
	return 0;
}

struct task_scan {
	struct perf_tool tool;
	struct persist_records *records;
};

static int add_record(const struct perf_tool *tool, union perf_event *event,
		      struct perf_sample *sample __maybe_unused,
		      struct machine *machine __maybe_unused)
{
	struct persist_records *records =
		container_of(tool, struct task_scan, tool)->records;

	if (persist_records__reserve(records, event->header.size))
		return -1;

	memcpy(records->data + records->size, event, event->header.size);
	records->size += event->header.size;
	return 0;
}

/* Describe the tasks that there are now, in records without a sample id. */
int persist_records__add_tasks(struct persist_records *records)
{
	struct task_scan scan = { .records = records };
	struct machine machine;
	int err;

	if (machine__init(&machine, "", HOST_KERNEL_ID))
		return -ENOMEM;

	symbol_conf.buildid_mmap2 = true;
	perf_tool__init(&scan.tool, /*ordered_events=*/false);
	err = perf_event__synthesize_threads(&scan.tool, add_record, &machine,
					     /*needs_mmap=*/true,
					     /*mmap_data=*/false, 1);
	machine__exit(&machine);
	return err ? -EIO : 0;
}

/* Returns the descriptor of a set that has yet to start. */
static int prepare(struct evlist *templates, u32 flags, u32 buffer_size)
{
	int nr = templates->core.nr_entries, ret = -ENOMEM;
	char(*names)[PERF_PERSIST_EVENT_NAME_LEN] = calloc(nr, sizeof(*names));
	int *fds = calloc(nr, sizeof(*fds));
	struct perf_persist_attr attr = {
		.size = sizeof(attr),
		.flags = flags,
		.buffer_size = buffer_size,
		.events = (uintptr_t)fds,
		.names = (uintptr_t)names,
	};
	struct evsel *evsel;

	if (names && fds) {
		evlist__for_each_entry(templates, evsel) {
			int i = attr.nr_events++;

			fds[i] = *(int *)xyarray__entry(evsel->core.fd, 0, 0);
			scnprintf(names[i], sizeof(*names), "%s",
				  evsel__name(evsel));
		}
		ret = request(fds[0], PERF_EVENT_IOC_PERSIST, &attr);
	}
	free(names);
	free(fds);
	return ret;
}

/* Each of @templates is disabled, and open on the first of its CPUs. */
int persist__create(struct evlist *templates, const char *name, u32 flags,
		    u32 buffer_size)
{
	int err, fd = prepare(templates, flags, buffer_size);
	struct perf_persist_start start = {};
	struct persist_records tasks = {};
	struct perf_persist_info info;

	if (fd < 0)
		return fd;

	/* The set records new tasks already, so none is missed in between. */
	err = request(fd, PERF_PERSIST_IOC_INFO, &info);
	if (!err && info.buffer_size)
		err = persist_records__add_tasks(&tasks);
	if (!err) {
		scnprintf(start.name, sizeof(start.name), "%s", name);
		start.note = (uintptr_t)tasks.data;
		start.note_size = tasks.size;
		err = request(fd, PERF_PERSIST_IOC_START, &start);
	}
	free(tasks.data);
	close(fd);
	return err;
}

static int open_on_this_cpu(struct perf_event_attr attr)
{
	int fd;

	attr.size = sizeof(attr);
	attr.disabled = 1;
	fd = sys_perf_event_open(&attr, -1, sched_getcpu(), -1,
				 PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int persist__remove(const char *name)
{
	int err, fd = open_on_this_cpu((struct perf_event_attr){
			 .type = PERF_TYPE_SOFTWARE,
			 .config = PERF_COUNT_SW_DUMMY,
		 });

	if (fd < 0)
		return fd;

	err = request(fd, PERF_EVENT_IOC_UNPERSIST, name);
	close(fd);
	return err;
}

static int is_set(const struct dirent *dent)
{
	return dent->d_name[0] != '.';
}

int persist__list(struct dirent ***names)
{
	char path[PATH_MAX];
	int nr;

	snprintf(path, sizeof(path), "%s/" PMU_DIR "/events",
		 sysfs__mountpoint());
	nr = scandir(path, names, is_set, alphasort);
	if (nr < 0)
		return errno == ENOENT ? -ENOTTY : -errno;
	return nr;
}

static int open_reader(const char *name)
{
	struct perf_event_attr attr = {};
	char path[PATH_MAX], *terms;
	size_t size;
	int type;

	if (sysfs__read_int(PMU_DIR "/type", &type))
		return -ENOTTY;

	snprintf(path, sizeof(path), PMU_DIR "/events/%s", name);
	if (strpbrk(name, "./") || sysfs__read_str(path, &terms, &size))
		return -ENOENT;

	attr.type = type;
	if (strstarts(terms, "set="))
		attr.config = strtoull(terms + strlen("set="), NULL, 0);
	free(terms);
	return open_on_this_cpu(attr);
}

static int add_event(struct persist *set, u32 index)
{
	struct perf_event_attr attr = {};
	struct perf_persist_event arg = { .index = index,
					  .attr = (uintptr_t)&attr,
					  .attr_size = sizeof(attr) };
	int err = request(set->fd, PERF_PERSIST_IOC_EVENT, &arg);
	struct evsel *evsel, *leader;

	if (err)
		return err;

	evsel = evsel__new_idx(&attr, index);
	if (!evsel)
		return -ENOMEM;

	if (arg.leader != index) {
		leader = evsel__leader(evlist__last(set->evlist));
		evsel__set_leader(evsel, leader);
		leader->core.nr_members = index - arg.leader + 1;
	}
	evlist__add(set->evlist, evsel);
	evsel->name = strdup(arg.name);
	return evsel->name ? 0 : -ENOMEM;
}

/* Whether this succeeds or not, persist__close() undoes it. */
int persist__open(struct persist *set, const char *name)
{
	int err;

	*set = (struct persist){ .fd = open_reader(name) };
	if (set->fd < 0)
		return set->fd;

	err = request(set->fd, PERF_PERSIST_IOC_INFO, &set->info);
	if (err)
		return err;

	set->evlist = evlist__new();
	set->counts = calloc(set->info.nr_events, sizeof(*set->counts));
	if (!set->evlist || !set->counts)
		return -ENOMEM;

	for (u32 i = 0; i < set->info.nr_events && !err; i++)
		err = add_event(set, i);
	return err;
}

void persist__close(struct persist *set)
{
	if (set->fd >= 0)
		close(set->fd);
	evlist__delete(set->evlist);
	zfree(&set->counts);
}

/* This also updates set->counts. A CPU that cannot exist gives -ENODEV. */
int persist__read(struct persist *set, struct perf_persist_read *arg)
{
	arg->counts = (uintptr_t)set->counts;
	return request(set->fd, PERF_PERSIST_IOC_READ, arg);
}

/* Is this the event that the kernel has added? */
bool persist__tracks_tasks(struct persist *set, struct evsel *evsel)
{
	return set->info.buffer_size && evsel == evlist__last(set->evlist);
}
