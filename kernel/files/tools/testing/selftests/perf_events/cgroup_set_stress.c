// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: cgroup_set_stress [SEED [STEPS]]
 *
 * Random operations on cgroup counter sets, cgroups and CPUs, with each row
 * held to a model.
 *
 * The model knows the even cgroups of a binary tree. Meanwhile "meddlers" add
 * and remove the odd ones in the same sets, read them, and open and close sets
 * of their own, and a worker runs on. None of that may change a modelled row.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "cgroup_set.h"

#define NR_CGROUPS 48 /* The children of n are 2n and 2n + 1, from 1. */
#define NR_SETS 3
#define NR_WORKERS 2
#define NR_MEDDLERS 2
#define MAX_ROWS 64

struct model_row {
	__u64 id;
	int cgroup; /* 0 once it is deleted */
	__u64 faults;
};

static struct model_set {
	int fd;
	bool enabled;
	int nr_rows;
	struct model_row rows[MAX_ROWS];
} sets[NR_SETS];

static char *paths[NR_CGROUPS];
static struct worker *workers[NR_WORKERS];
static int homes[NR_WORKERS];
static int nr_cpus, step;
static long rows_checked;

static int pick(int choices)
{
	return random() % choices;
}

static int pick_cgroup(void)
{
	return 1 + pick(NR_CGROUPS - 1);
}

static bool is_within(int cgroup, int ancestor)
{
	while (cgroup > ancestor)
		cgroup /= 2;
	return ancestor && cgroup == ancestor;
}

/* What holds of any set, at any moment. */
static void check_tree(const struct perf_cgroup_set_header *header)
{
	const struct perf_cgroup_set_row *top = row_at(header, 0);

	for (int i = 1; i < header->nr_rows; i++) {
		const struct perf_cgroup_set_row *row = row_at(header, i);

		require(row->parent < i);
		for (int n = 0; n < header->nr_lines * header->nr_events; n++) {
			const struct perf_cgroup_set_count *count =
				&row->counts[n];

			require(count->value <= top->counts[n].value);
			require(count->time_enabled <=
				top->counts[n].time_enabled);
			require(count->time_enabled == count->time_running);
		}
	}
}

static void check_set(struct model_set *set)
{
	const struct perf_cgroup_set_header *header = read_set(set->fd);

	check_tree(header);
	for (int i = 0; i < set->nr_rows; i++) {
		const struct model_row *model = &set->rows[i];
		const struct perf_cgroup_set_row *row =
			find_row(header, model->id);

		require(row);
		require(row->flags ==
			(model->cgroup ? 0 : PERF_CGROUP_ROW_DEAD));
		for (int event = 0; event < header->nr_events; event++) {
			if (sum_lines(header, row, event) != model->faults)
				ksft_exit_fail_msg(
					"step %d, cgroup %d: %llu, not %llu\n",
					step, model->cgroup,
					sum_lines(header, row, event),
					model->faults);
		}
		rows_checked++;
	}
}

static void open_set(struct model_set *set)
{
	*set = (struct model_set){ .enabled = true };
	set->fd = fault_set(pick(2) ? PERF_CGROUP_SET_PER_CPU : 0);
	if (set->fd < 0 && errno == ENOTTY)
		ksft_exit_skip("the kernel has no cgroup counter sets\n");
	require(set->fd >= 0 && !ioctl(set->fd, PERF_EVENT_IOC_ENABLE, 0));
}

static void add_row(struct model_set *set)
{
	int cgroup = 2 + 2 * pick(NR_CGROUPS / 2 - 1);
	bool present = false;
	__u64 id;

	if (set->nr_rows == MAX_ROWS)
		return;

	for (int i = 0; i < set->nr_rows; i++)
		present |= set->rows[i].cgroup == cgroup;

	id = add(set->fd, paths[cgroup]);
	require(present ? errno == EEXIST : id);
	if (id)
		set->rows[set->nr_rows++] = (struct model_row){ id, cgroup };
}

static void remove_row(struct model_set *set)
{
	if (set->nr_rows) {
		struct model_row *row = &set->rows[pick(set->nr_rows)];

		require(!del(set->fd, row->id));
		*row = set->rows[--set->nr_rows];
	}
}

static void toggle(struct model_set *set)
{
	set->enabled = pick(4);
	require(!ioctl(set->fd,
		       set->enabled ? PERF_EVENT_IOC_ENABLE :
				      PERF_EVENT_IOC_DISABLE,
		       0));
}

static void reset(struct model_set *set)
{
	require(!ioctl(set->fd, PERF_EVENT_IOC_RESET, 0));
	for (int i = 0; i < set->nr_rows; i++)
		set->rows[i].faults = 0;
}

/* The meddlers keep the first set. */
static void reopen(struct model_set *set)
{
	if (set != sets) {
		close(set->fd);
		open_set(set);
	}
}

static void move_worker(struct model_set *unused)
{
	int n = pick(NR_WORKERS);

	homes[n] = pick_cgroup();
	require(move_to(paths[homes[n]], workers[n]->pid));
	/* This fails for a CPU that is offline. */
	pin(workers[n]->pid, pick(nr_cpus));
}

static void cause_faults(struct model_set *unused)
{
	int n = pick(NR_WORKERS), faults = 1 + pick(4);

	work(workers[n], faults);
	for (struct model_set *set = sets; set < sets + NR_SETS; set++) {
		for (int i = 0; i < set->nr_rows && set->enabled; i++) {
			if (is_within(homes[n], set->rows[i].cgroup))
				set->rows[i].faults += faults;
		}
	}
}

/* Delete a subtree, and create it anew. */
static void replace_cgroups(struct model_set *unused)
{
	int root = 8 + pick(NR_CGROUPS - 8);

	for (int n = 0; n < NR_WORKERS; n++) {
		if (is_within(homes[n], root))
			return;
	}
	for (int cgroup = NR_CGROUPS - 1; cgroup; cgroup--)
		require(!is_within(cgroup, root) || !rmdir(paths[cgroup]));
	for (int cgroup = 1; cgroup < NR_CGROUPS; cgroup++)
		require(!is_within(cgroup, root) ||
			!mkdir(paths[cgroup], 0755));

	for (struct model_set *set = sets; set < sets + NR_SETS; set++) {
		for (int i = 0; i < set->nr_rows; i++) {
			if (is_within(set->rows[i].cgroup, root))
				set->rows[i].cgroup = 0;
		}
	}
}

static void hotplug(struct model_set *unused)
{
	int cpu = pick(nr_cpus);

	/* Templates are opened on CPU 0. Not every CPU can go offline. */
	if (cpu)
		set_online(cpu, pick(2));
}

static const struct {
	void (*run)(struct model_set *set);
	int weight;
} operations[] = {
	{ cause_faults, 24 },	{ move_worker, 16 }, { check_set, 16 },
	{ add_row, 24 },	{ remove_row, 6 },   { toggle, 3 },
	{ replace_cgroups, 4 }, { hotplug, 4 },	     { reopen, 2 },
	{ reset, 1 },
};

static void operate(void)
{
	int choice = pick(100), i = 0;

	while (choice >= operations[i].weight)
		choice -= operations[i++].weight;
	operations[i].run(&sets[pick(NR_SETS)]);
}

static void meddle(int shared)
{
	__u64 ids[NR_CGROUPS] = {};
	int own = -1;

	for (;;) {
		int cgroup = pick_cgroup() | 1;

		if (ids[cgroup]) {
			require(!del(shared, ids[cgroup]));
			ids[cgroup] = 0;
		} else {
			/* It may be the other meddler's, or being replaced. */
			ids[cgroup] = add(shared, paths[cgroup]);
		}
		check_tree(read_set(shared));

		if (own < 0 || !pick(16)) {
			close(own);
			own = fault_set(0);
			require(own >= 0 &&
				!ioctl(own, PERF_EVENT_IOC_ENABLE, 0));
		}
		add(own, paths[pick_cgroup()]);
		usleep(pick(2000));
	}
}

static pid_t meddlers[NR_MEDDLERS], owner;

static void clean_up(void)
{
	if (getpid() != owner)
		return;

	for (int n = 0; n < NR_MEDDLERS && meddlers[n]; n++)
		reap(meddlers[n]);
	for (int n = 0; n < NR_WORKERS && workers[n]; n++)
		reap(workers[n]->pid);
	for (int cgroup = NR_CGROUPS - 1; cgroup; cgroup--)
		rmdir(paths[cgroup] ?: "");
	for (int cpu = 1; cpu < nr_cpus; cpu++)
		set_online(cpu, true);
}

int main(int argc, char **argv)
{
	int seed = argc > 1 ? atoi(argv[1]) : 1;
	int steps = argc > 2 ? atoi(argv[2]) : 1000;
	bool meddled = true;

	ksft_print_header();
	if (!enter_cgroup_root())
		ksft_exit_skip("needs root and cgroup v2\n");

	srandom(seed);
	open_set(&sets[0]);
	ksft_set_plan(2);

	nr_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	owner = getpid();
	atexit(clean_up);
	for (int cgroup = 1; cgroup < NR_CGROUPS; cgroup++) {
		require(asprintf(&paths[cgroup], "%s/perf_stress_%d",
				 cgroup > 1 ? paths[cgroup / 2] : ".",
				 cgroup) > 0);
		require(!mkdir(paths[cgroup], 0755));
	}

	for (int n = 0; n < NR_WORKERS; n++)
		workers[n] = start_worker();
	for (int n = 0; n < NR_MEDDLERS; n++) {
		long child_seed = random();

		meddlers[n] = spawn();
		if (!meddlers[n]) {
			srandom(child_seed);
			meddle(sets[0].fd);
		}
	}
	for (int i = 1; i < NR_SETS; i++)
		open_set(&sets[i]);

	for (step = 0; step < steps; step++)
		operate();
	for (int i = 0; i < NR_SETS; i++)
		check_set(&sets[i]);
	ksft_test_result(rows_checked, "seed %d: %ld rows match the model\n",
			 seed, rows_checked);

	for (int n = 0; n < NR_MEDDLERS; n++)
		meddled &= !waitpid(meddlers[n], NULL, WNOHANG);
	ksft_test_result(meddled, "the meddlers found nothing wrong\n");
	ksft_finished();
}
