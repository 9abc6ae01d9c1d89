// SPDX-License-Identifier: GPL-2.0-only
/*
 * Random creation, sampling, reading, CPU hotplug and removal, held to a model.
 * Meanwhile another process opens, maps and copies whichever sets it finds.
 *
 *	persist_stress [SEED [STEPS]]
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "persist.h"

#define SETS 4
#define CPUS 4

/* A set that exists, or that has been removed while we have it open. */
struct model {
	bool named, keep_oldest;
	int fd;
	__u32 size;
	/* The numbers of the faults that it has seen. */
	long first[CPUS], end[CPUS];
};

static const char *const names[SETS] = { "stress-a", "stress-b", "stress-c",
					 "stress-d" };
static struct model models[SETS];
static long next_number[CPUS];
static bool online[CPUS];
static int nr_cpus;
static long complete, partial;

static void check_reading(const struct model *m, int cpu, struct reading r)
{
	bool is_complete = r.records == r.count.samples;

	require(!r.gaps);
	require(r.count.samples >= m->end[cpu] - m->first[cpu]);
	if (m->keep_oldest) {
		require(r.records + r.count.lost >= r.count.samples);
		require(is_complete ||
			(r.records + 1) * sizeof(struct sample) >= m->size);
	} else {
		require(r.position == r.count.samples * sizeof(struct sample));
	}

	if (!r.end) {
		require(!is_complete || m->first[cpu] == m->end[cpu]);
		return;
	}
	require(r.first >= m->first[cpu] && r.end <= m->end[cpu]);
	if (is_complete || m->keep_oldest)
		require(r.first == m->first[cpu]);
	if (is_complete || !m->keep_oldest)
		require(r.end == m->end[cpu]);
	++*(is_complete ? &complete : &partial);
}

static void check(int i)
{
	struct model *m = &models[i];
	int fd = m->fd < 0 ? open_set(names[i], 0) : m->fd;

	require((fd >= 0) == (m->named || m->fd >= 0));
	for (int cpu = 0; fd >= 0 && cpu < nr_cpus; cpu++)
		check_reading(m, cpu, read_samples(fd, cpu, 0));

	/* Sometimes it stays open, perhaps beyond its removal. */
	m->fd = fd;
	if (fd >= 0 && rand() % 2) {
		close(fd);
		m->fd = -1;
	}
}

static void create(int i)
{
	struct model new = { .named = true,
			     .keep_oldest = rand() % 2,
			     .fd = -1,
			     .size = getpagesize() << rand() % 3 };
	int err = create_set(names[i], fault_event(1),
			     new.keep_oldest ? PERF_PERSIST_KEEP_OLDEST : 0,
			     new.size);

	require(models[i].named ? err && errno == EEXIST : !err);
	if (err)
		return;

	if (models[i].fd >= 0)
		close(models[i].fd);
	memcpy(new.first, next_number, sizeof(next_number));
	memcpy(new.end, next_number, sizeof(next_number));
	models[i] = new;
}

static void destroy(int i)
{
	require(!remove_set(names[i]) == models[i].named);
	models[i].named = false;
}

static void run_on(int cpu)
{
	long first = next_number[cpu];

	if (!online[cpu])
		return;

	require(pin(0, cpu));
	next_number[cpu] += rand() % 200;
	fault(first, next_number[cpu]);
	for (int i = 0; i < SETS; i++) {
		if (models[i].named)
			models[i].end[cpu] = next_number[cpu];
	}
}

static void toggle(int cpu)
{
	/* Templates are opened on CPU 0. */
	if (cpu && set_online(cpu, !online[cpu]))
		online[cpu] = !online[cpu];
}

/* However fast the writer is, a copy has whole records and no gap. */
static void read_for_ever(void)
{
	for (;;) {
		int cpu = rand() % nr_cpus;
		int fd = open_set(names[rand() % SETS], cpu);
		struct perf_persist_info info;
		size_t size;
		void *map;

		usleep(rand() % 500);
		if (fd < 0) {
			require(errno == ENOENT);
			continue;
		}
		for (int i = 0; i < 4; i++)
			require(!read_samples(fd, cpu, 0).gaps);

		require(!ioctl(fd, PERF_PERSIST_IOC_INFO, &info));
		size = getpagesize() + info.buffer_size;
		map = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd,
			   0);
		require(map != MAP_FAILED);
		close(fd);
		munmap(map, size);
	}
}

static void step(void)
{
	int dice = rand() % 20;

	if (dice < 3)
		create(rand() % SETS);
	else if (dice < 5)
		destroy(rand() % SETS);
	else if (dice < 6)
		toggle(rand() % nr_cpus);
	else if (dice < 14)
		run_on(rand() % nr_cpus);
	else
		check(rand() % SETS);
}

int main(int argc, char **argv)
{
	int steps = argc > 2 ? atoi(argv[2]) : 1000;
	long memory;
	pid_t reader;

	ksft_print_header();
	if (geteuid() || access(PMU, F_OK))
		ksft_exit_skip("needs root and persistent events\n");
	ksft_set_plan(3);

	srand(argc > 1 ? atoi(argv[1]) : 1);
	memory = read_number(PMU "memory_kb");
	map_fault_area();
	for (int i = 0; i < SETS; i++)
		models[i].fd = -1;
	for (; nr_cpus < CPUS && nr_cpus < sysconf(_SC_NPROCESSORS_ONLN);
	     nr_cpus++)
		online[nr_cpus] = true;

	reader = spawn();
	if (!reader)
		read_for_ever();

	for (int i = 0; i < steps; i++)
		step();
	ksft_test_result(complete && partial,
			 "%ld complete and %ld partial buffers fit the model\n",
			 complete, partial);
	ksft_test_result(!waitpid(reader, NULL, WNOHANG),
			 "the other reader finds nothing wrong\n");
	reap(reader);

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		if (!online[cpu])
			toggle(cpu);
	}
	for (int i = 0; i < SETS; i++) {
		destroy(i);
		if (models[i].fd >= 0)
			close(models[i].fd);
	}
	ksft_test_result(read_number(PMU "memory_kb") == memory,
			 "all memory is returned\n");
	ksft_finished();
}
