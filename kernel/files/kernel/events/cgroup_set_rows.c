// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cgroup counter sets: the tree of rows, and which cgroup is charged to which.
 */

#include <linux/slab.h>

#include "cgroup_set.h"
#include "internal.h"

/* Both under cgroup_mutex. */
static LIST_HEAD(all_sets);
static unsigned int nr_css_ids;

/* The row after @row in a pre-order walk of @root's subtree. */
static struct cgroup_row *next_row(struct cgroup_row *row,
				   struct cgroup_row *root)
{
	if (!list_empty(&row->children))
		return list_first_entry(&row->children, typeof(*row), sibling);

	for (; row != root; row = row->parent) {
		if (!list_is_last(&row->sibling, &row->parent->children))
			return list_next_entry(row, sibling);
	}
	return NULL;
}

static void set_parent(struct cgroup_row *row, struct cgroup_row *parent)
{
	row->parent = parent;
	list_move_tail(&row->sibling, &parent->children);
}

static int compare_id(const void *id, const struct rb_node *node)
{
	u64 a = *(u64 *)id, b = rb_entry(node, struct cgroup_row, by_id)->id;

	return (a > b) - (a < b);
}

static int compare_rows(struct rb_node *a, const struct rb_node *b)
{
	return compare_id(&rb_entry(a, struct cgroup_row, by_id)->id, b);
}

static size_t row_bytes(struct cgroup_set *set)
{
	return sizeof(struct cgroup_row) +
	       (size_t)set->nr_lines * set->line_size;
}

static struct cgroup_row *alloc_row(struct cgroup_set *set)
{
	int err = cgroup_set_charge(set, row_bytes(set));
	struct cgroup_row *row;

	if (err)
		return ERR_PTR(err);

	row = kvzalloc(row_bytes(set), GFP_KERNEL_ACCOUNT);
	if (!row) {
		cgroup_set_force_charge(set, -row_bytes(set));
		return ERR_PTR(-ENOMEM);
	}

	INIT_LIST_HEAD(&row->children);
	INIT_LIST_HEAD(&row->sibling);
	cgroup_lines_init(set, row->lines, set->nr_lines);
	return row;
}

static void free_row(struct cgroup_set *set, struct cgroup_row *row)
{
	kvfree(row);
	cgroup_set_force_charge(set, -row_bytes(set));
}

static size_t nr_counts(struct cgroup_set *set)
{
	return (size_t)set->nr_lines * set->nr_events;
}

/* Add what has been charged to @row itself to @counts. */
static void collect_row(struct cgroup_set *set, struct cgroup_row *row,
			struct perf_cgroup_set_count *counts)
{
	for (unsigned int i = 0; i < set->nr_lines; i++) {
		struct cgroup_line *line = cgroup_line_at(set, row->lines, i);

		raw_spin_lock_irq(&line->lock);
		cgroup_counts_add(counts, line->counts, set->nr_events, 1);
		raw_spin_unlock_irq(&line->lock);
		counts += set->nr_events;
	}
	cond_resched();
}

/* Move @counts from one row to another. */
static void transfer(struct cgroup_set *set, struct cgroup_row *from,
		     struct cgroup_row *to,
		     struct perf_cgroup_set_count *counts)
{
	for (unsigned int i = 0; i < set->nr_lines; i++) {
		struct cgroup_line *a = cgroup_line_at(set, from->lines, i);
		struct cgroup_line *b = cgroup_line_at(set, to->lines, i);

		raw_spin_lock_irq(&a->lock);
		cgroup_counts_add(a->counts, counts, set->nr_events, -1);
		raw_spin_unlock(&a->lock);
		raw_spin_lock(&b->lock);
		cgroup_counts_add(b->counts, counts, set->nr_events, 1);
		raw_spin_unlock_irq(&b->lock);
		counts += set->nr_events;
	}
}

static struct cgroup_row_map *get_map(struct cgroup_set *set)
{
	return rcu_dereference_protected(set->map,
					 lockdep_is_held(&cgroup_mutex));
}

/* Make room for every id that a css has had. */
static int grow_map(struct cgroup_set *set)
{
	struct cgroup_row_map *map, *old = get_map(set);
	unsigned int size, old_size = old ? old->size : 0;

	if (old_size >= nr_css_ids)
		return 0;

	size = max(nr_css_ids, 2 * old_size);
	map = kvmalloc(struct_size(map, rows, size), GFP_KERNEL_ACCOUNT);
	if (!map)
		return -ENOMEM;

	map->size = size;
	for (unsigned int id = 0; id < size; id++)
		map->rows[id] = id < old_size ? old->rows[id] : set->top;

	/* A full set is no reason to refuse somebody else a new cgroup. */
	cgroup_set_force_charge(set, (size - old_size) * sizeof(map->rows[0]));
	rcu_assign_pointer(set->map, map);
	if (old)
		kvfree_rcu(old, rcu);
	return 0;
}

/* A new cgroup is charged to the same rows as its parent. */
int perf_cgroup_set_css_online(struct cgroup_subsys_state *css)
{
	struct cgroup_set *set;

	lockdep_assert_held(&cgroup_mutex);

	nr_css_ids = max_t(unsigned int, nr_css_ids, css->id + 1);

	list_for_each_entry(set, &all_sets, entry) {
		struct cgroup_row_map *map;

		if (grow_map(set))
			return -ENOMEM;

		map = get_map(set);
		WRITE_ONCE(map->rows[css->id], map->rows[css->parent->id]);
	}
	return 0;
}

/*
 * Going offline is too early for this: a task that exits runs for a while after
 * its cgroup has become empty, and so can have been deleted.
 */
void perf_cgroup_set_css_released(struct cgroup_subsys_state *css)
{
	struct cgroup_set *set;

	list_for_each_entry(set, &all_sets, entry) {
		struct cgroup_row *row = get_map(set)->rows[css->id];

		if (rcu_access_pointer(row->css) == css)
			RCU_INIT_POINTER(row->css, NULL);
	}
}

/* In the subtree of @root, let @to have the cgroups and children of @from. */
static void repoint(struct cgroup_set *set, struct cgroup_subsys_state *root,
		    struct cgroup_row *from, struct cgroup_row *to)
{
	struct cgroup_row_map *map = get_map(set);
	struct cgroup_subsys_state *css;

	css_for_each_descendant_pre(css, root) {
		struct cgroup_row *row = map->rows[css->id];

		if (row == from) {
			/* Publishes a new row to task_row(). */
			smp_store_release(&map->rows[css->id], to);
		} else if (row->parent == from) {
			set_parent(row, to);
		}
	}
}

static struct perf_cgroup_set_count *alloc_counts(struct cgroup_set *set)
{
	return kvcalloc(nr_counts(set), sizeof(struct perf_cgroup_set_count),
			GFP_KERNEL_ACCOUNT);
}

int cgroup_set_add(struct cgroup_set *set, struct cgroup_subsys_state *css)
{
	struct perf_cgroup_set_count *past __free(kvfree) = alloc_counts(set);
	struct cgroup_row *row, *pos;

	if (!past)
		return -ENOMEM;

	row = alloc_row(set);
	if (IS_ERR(row))
		return PTR_ERR(row);

	row->id = cgroup_id(css->cgroup);
	RCU_INIT_POINTER(row->css, css);

	cgroup_lock();
	guard(mutex)(&set->mutex);
	if (rb_find_add(&row->by_id, &set->rows, compare_rows)) {
		cgroup_unlock();
		free_row(set, row);
		return -EEXIST;
	}
	set->nr_rows++;
	row->serial = ++set->next_serial;
	set_parent(row, get_map(set)->rows[css->id]);
	repoint(set, css, row->parent, row);
	cgroup_unlock();

	/*
	 * The row starts from zero, though it may have adopted children that
	 * have been counting. Their past stays with its parent.
	 */
	cgroup_set_sync(set);
	for (pos = row; pos; pos = next_row(pos, row))
		collect_row(set, pos, past);
	transfer(set, row, row->parent, past);
	return 0;
}

int cgroup_set_del(struct cgroup_set *set, u64 id)
{
	struct perf_cgroup_set_count *own __free(kvfree) = alloc_counts(set);
	struct cgroup_row *row, *child, *tmp;
	struct cgroup_subsys_state *css;

	if (!own)
		return -ENOMEM;

	cgroup_lock();
	guard(mutex)(&set->mutex);
	row = rb_entry_safe(rb_find(&id, &set->rows, compare_id),
			    struct cgroup_row, by_id);
	if (!row) {
		cgroup_unlock();
		return -ENOENT;
	}
	css = rcu_dereference_protected(row->css,
					lockdep_is_held(&cgroup_mutex));
	if (css)
		repoint(set, css, row, row->parent);
	cgroup_unlock();

	/* These are the children whose cgroups are gone. */
	list_for_each_entry_safe(child, tmp, &row->children, sibling)
		set_parent(child, row->parent);
	list_del(&row->sibling);
	rb_erase(&row->by_id, &set->rows);
	set->nr_rows--;

	cgroup_set_sync(set);
	collect_row(set, row, own);
	transfer(set, row, row->parent, own);
	free_row(set, row);
	return 0;
}

void cgroup_set_reset(struct cgroup_set *set)
{
	struct cgroup_row *row;

	guard(mutex)(&set->mutex);
	cgroup_set_sync(set);
	set->incomplete = false;

	for (row = set->top; row; row = next_row(row, set->top)) {
		for (unsigned int i = 0; i < set->nr_lines; i++) {
			struct cgroup_line *line =
				cgroup_line_at(set, row->lines, i);

			raw_spin_lock_irq(&line->lock);
			memset(line->counts, 0,
			       set->nr_events * sizeof(*line->counts));
			raw_spin_unlock_irq(&line->lock);
		}
		cond_resched();
	}
}

static bool row_is_dead(struct cgroup_row *row)
{
	struct cgroup_subsys_state *css;
	bool dead;

	rcu_read_lock();
	css = rcu_dereference(row->css);
	dead = !css || css_is_dying(css);
	rcu_read_unlock();
	return dead;
}

size_t cgroup_set_row_size(struct cgroup_set *set)
{
	return struct_size_t(struct perf_cgroup_set_row, counts,
			     nr_counts(set));
}

/* Fill @buf, which is zeroed and has room for all rows. */
void cgroup_set_read_rows(struct cgroup_set *set, void *buf)
{
	size_t size = cgroup_set_row_size(set);
	struct perf_cgroup_set_row *out, *parent;
	struct cgroup_row *row;
	unsigned int i = 0;

	cgroup_set_sync(set);

	for (row = set->top; row; row = next_row(row, set->top)) {
		out = buf + i * size;
		row->index = i++;
		if (row != set->top) {
			out->id = row->id;
			out->parent = row->parent->index;
			out->flags = row_is_dead(row) ? PERF_CGROUP_ROW_DEAD :
							0;
		}
		collect_row(set, row, out->counts);
	}

	/* Backwards, each subtree is complete before it is added. */
	while (--i) {
		out = buf + i * size;
		parent = buf + out->parent * size;
		cgroup_counts_add(parent->counts, out->counts, nr_counts(set),
				  1);
		cond_resched();
	}
}

int cgroup_set_rows_init(struct cgroup_set *set)
{
	int err;

	set->top = alloc_row(set);
	if (IS_ERR(set->top))
		return PTR_ERR(set->top);
	set->nr_rows = 1;

	cgroup_lock();
	err = grow_map(set);
	if (!err)
		list_add(&set->entry, &all_sets);
	cgroup_unlock();

	if (err)
		free_row(set, set->top);
	return err;
}

/* No CPU counts any more. */
void cgroup_set_rows_free(struct cgroup_set *set)
{
	struct cgroup_row *row, *tmp;

	cgroup_lock();
	list_del(&set->entry);
	kvfree(get_map(set));
	cgroup_unlock();

	rbtree_postorder_for_each_entry_safe(row, tmp, &set->rows, by_id) {
		free_row(set, row);
		cond_resched();
	}
	free_row(set, set->top);
}
