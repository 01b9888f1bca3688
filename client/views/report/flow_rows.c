#include "client/views/report/flow_rows.h"

/* A tree with what a walk from its roots needs. */
struct outline {
	const struct call_node *nodes;
	struct cost *totals;
	uint32_t *first_child, *next_sibling; /* heaviest first; NO_NODE ends the list */
};

void flow_rows_clear(struct flow_rows *rows)
{
	VECTOR_EACH(row, rows)
		free(row->name);
	VECTOR_CLEAR(rows);
}

static int compare_costs(const struct cost *a, const struct cost *b)
{
	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return (a->instructions < b->instructions) - (a->instructions > b->instructions);
}

static int compare_nodes(const void *left, const void *right, void *totals)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = compare_costs((struct cost *)totals + a, (struct cost *)totals + b);

	return order ? order : (a > b) - (a < b);
}

static struct outline outline_of(const struct call_tree *tree)
{
	uint32_t count = (uint32_t)tree->nodes.count;
	AUTO_FREE uint32_t *order = xcalloc(count + 1, sizeof(*order));
	struct outline outline = {tree->nodes.items, xcalloc(count + 1, sizeof(struct cost)),
				  xcalloc(count + 1, sizeof(uint32_t)),
				  xcalloc(count + 1, sizeof(uint32_t))};

	for (uint32_t i = count; i-- > 0;) {
		cost_add(&outline.totals[i], &outline.nodes[i].self);
		if (outline.nodes[i].parent != NO_NODE)
			cost_add(&outline.totals[outline.nodes[i].parent], &outline.totals[i]);
		outline.first_child[i] = NO_NODE;
		order[i] = i;
	}
	qsort_r(order, count, sizeof(*order), compare_nodes, outline.totals);
	for (uint32_t i = count; i-- > 0;) {
		uint32_t node = order[i], parent = outline.nodes[node].parent;

		if (parent != NO_NODE) {
			outline.next_sibling[node] = outline.first_child[parent];
			outline.first_child[parent] = node;
		}
	}
	return outline;
}

static void outline_clear(struct outline *outline)
{
	free(outline->totals);
	free(outline->first_child);
	free(outline->next_sibling);
}

/* A walk below one root, which comes to each node twice. Stacks are too deep for recursion. */
struct walk {
	uint32_t node;
	size_t depth; /* 1 for the root's children */
	bool leaving;
};

static bool walk_next(const struct outline *outline, struct walk *walk)
{
	uint32_t next = (walk->leaving ? outline->next_sibling : outline->first_child)[walk->node];

	if (next != NO_NODE) {
		*walk = (struct walk){next, walk->depth + !walk->leaving, false};
	} else if (walk->leaving) {
		walk->node = outline->nodes[walk->node].parent;
		walk->depth--;
	} else {
		walk->leaving = true;
	}
	return walk->depth > 0;
}

struct grouping {
	struct flow_rows *rows;
	struct flat_map numbers; /* by key: the row's index plus 1 */
	struct symbols *symbols;
};

/* A new row has no name yet. */
static struct flow_row *row_of(struct grouping *grouping, uint64_t key)
{
	uint64_t number = flat_map_get(&grouping->numbers, key);

	if (!number) {
		VECTOR_PUSH(grouping->rows, (struct flow_row){0});
		number = grouping->rows->count;
		flat_map_put(&grouping->numbers, key, number);
	}
	return &grouping->rows->items[number - 1];
}

static void group_code(struct grouping *grouping, const struct call_profile *profile,
		       bool by_module)
{
	AUTO_CLEAR(outline_clear) struct outline outline = outline_of(&profile->tree);

	VECTOR_EACH(thread, &profile->threads) {
		for (struct walk walk = {.node = thread->root}; walk_next(&outline, &walk);) {
			const struct call_node *node = &outline.nodes[walk.node];
			const struct function *function = node->location->function;
			struct flow_row *row = row_of(grouping, by_module ? function->object->index
									  : function->index);

			/* Until the walk ends, `depth` counts the row's frames on the path. */
			if (walk.leaving) {
				row->depth--;
				continue;
			}
			if (!row->name)
				row->name = xstrdup(by_module ? function->object->name
							      : function->name);
			row->module = function->object->name;
			cost_add(&row->self, &node->self);
			if (!row->depth++)
				cost_add(&row->total, &outline.totals[walk.node]);
		}
	}
}

static void add_flat(struct flow_row *row, const struct cost *cost)
{
	cost_add(&row->self, cost);
	cost_add(&row->total, cost);
}

static struct flow_row *row_of_thread(struct grouping *grouping,
				      const struct profiled_thread *thread, enum report_key key)
{
	int32_t id = key == BY_PID ? thread->pid : thread->tid;
	struct flow_row *row =
		row_of(grouping, key == BY_COMM ? (uintptr_t)thread->name : (uint32_t)id);

	if (!row->name)
		row->name = key == BY_COMM ? xstrdup(thread->name) : xasprintf("%d", id);
	return row;
}

static void group_threads(struct grouping *grouping, const struct call_profile *profile,
			  enum report_key key)
{
	AUTO_CLEAR(outline_clear) struct outline outline = outline_of(&profile->tree);

	VECTOR_EACH(thread, &profile->threads)
		add_flat(row_of_thread(grouping, thread, key), &outline.totals[thread->root]);
}

static void group_cpus(struct grouping *grouping, const struct call_profile *profile)
{
	VECTOR_EACH(cpu, &profile->cpus) {
		struct flow_row *row = row_of(grouping, (uint32_t)cpu->cpu);

		row->name = cpu->cpu < 0 ? xstrdup("[unknown]") : xasprintf("%d", cpu->cpu);
		add_flat(row, &cpu->cost);
	}
}

/* Code without lines gets a row for each function. */
static void group_line(void *context, const struct location *location, const struct cost *cost)
{
	struct grouping *grouping = context;
	const struct source_frame *frame = symbols_frames(grouping->symbols, location).items;
	const struct function *function = location->function;
	uint64_t key =
		frame->file ? hash_u64((uintptr_t)frame->file) + frame->line : (uintptr_t)function;
	struct flow_row *row = row_of(grouping, hash_u64(key) + function->object->index);

	if (!row->name)
		row->name = frame->file ? xasprintf("%s:%u", frame->file, frame->line)
					: xstrdup(function->name);
	row->module = function->object->name;
	add_flat(row, cost);
}

static int compare_rows(const void *left, const void *right)
{
	const struct flow_row *a = left, *b = right;
	int order = compare_costs(&a->self, &b->self);

	if (!order)
		order = strcmp(a->name, b->name);
	return order || !a->module ? order : strcmp(a->module, b->module);
}

static bool cost_is_zero(const struct cost *cost)
{
	return !cost->calls && !cost->instructions && !cost->ns;
}

void flow_rows_by(const struct call_profile *profile, struct symbols *symbols, enum report_key key,
		  struct flow_rows *out)
{
	struct grouping grouping = {.rows = out, .symbols = symbols};
	size_t kept = 0;

	if (key == BY_SYMBOL || key == BY_MODULE)
		group_code(&grouping, profile, key == BY_MODULE);
	else if (key == BY_LINE)
		instruction_counts_each(&profile->counts, symbols, group_line, &grouping);
	else if (key == BY_CPU)
		group_cpus(&grouping, profile);
	else
		group_threads(&grouping, profile, key);
	flat_map_clear(&grouping.numbers);

	/* The filters leave some with nothing. */
	VECTOR_EACH(row, out) {
		if (cost_is_zero(&row->total))
			free(row->name);
		else
			out->items[kept++] = *row;
	}
	out->count = kept;
	VECTOR_SORT(out, compare_rows);
}

/* Node 0 is above all. With a task's key, its children are nameless, one for each of `tasks`. */
static void regroup(const struct call_profile *profile, enum report_key key, struct call_tree *tree,
		    struct flow_rows *tasks)
{
	AUTO_FREE uint32_t *places = xcalloc(profile->tree.nodes.count + 1, sizeof(*places));
	AUTO_CLEAR(flat_map_clear) struct flat_map modules = {0}; /* a location in each object */
	struct grouping grouping = {.rows = tasks};

	call_tree_add_root(tree);
	for (size_t i = 0; report_key_is_task(key) && i < profile->threads.count; i++) {
		const struct profiled_thread *thread = &profile->threads.items[i];
		const struct flow_row *row = row_of_thread(&grouping, thread, key);

		places[thread->root] = (uint32_t)(row - tasks->items) + 1;
		if (places[thread->root] == tree->nodes.count)
			VECTOR_PUSH(&tree->nodes, (struct call_node){.parent = 0});
	}
	flat_map_clear(&grouping.numbers);

	for (uint32_t i = 0; i < profile->tree.nodes.count; i++) {
		const struct call_node *node = &profile->tree.nodes.items[i];
		const struct location *location = node->location;

		if (!location)
			continue;
		if (key == BY_MODULE) {
			uint32_t object = location->function->object->index;

			location = flat_map_get_pointer(&modules, object) ?: location;
			flat_map_put_pointer(&modules, object, (void *)location);
		}
		places[i] = places[node->parent];
		if (key != BY_MODULE || tree->nodes.items[places[i]].location != location)
			places[i] = call_tree_child(tree, places[i], location);
		cost_add(&tree->nodes.items[places[i]].self, &node->self);
	}
}

void flow_rows_as_tree(const struct call_profile *profile, enum report_key key,
		       struct flow_rows *out)
{
	AUTO_CLEAR(call_tree_clear) struct call_tree tree = {0};
	AUTO_CLEAR(flow_rows_clear) struct flow_rows tasks = {0};

	regroup(profile, key, &tree, &tasks);

	AUTO_CLEAR(outline_clear) struct outline outline = outline_of(&tree);

	for (struct walk walk = {0}; walk_next(&outline, &walk);) {
		const struct call_node *node = &outline.nodes[walk.node];
		struct flow_row row = {.self = node->self,
				       .total = outline.totals[walk.node],
				       .depth = walk.depth - 1};

		if (walk.leaving || cost_is_zero(&row.total))
			continue;
		if (node->location) {
			row.module = node->location->function->object->name;
			row.name = xstrdup(key == BY_MODULE ? row.module
							    : node->location->function->name);
		} else if (walk.node <= tasks.count) {
			row.name = xstrdup(tasks.items[walk.node - 1].name);
		}
		VECTOR_PUSH(out, row);
	}
}
