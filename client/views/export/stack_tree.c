#include "client/views/export/stack_tree.h"

#include "client/symbols/symbols.h"
#include "common/base/hash.h"
#include "common/base/text.h"

struct label_entry {
	UT_hash_handle hh;
	uint32_t label;
	char key[];
};

/* The state of adding one profile. */
struct tree_builder {
	struct stack_tree *tree;
	struct symbols *symbols;
	struct flat_map labels;	 /* a function or a comm -> 1 + its label */
	VECTOR(uint32_t) runs;	 /* for each location a count, then its labels, outermost first */
	VECTOR(uint32_t) run_of; /* by a location's index: 1 + where its run begins, or 0 */
};

bool object_is_library(const struct code_object *object)
{
	return *object->name == '[' || text_ends_with(object->name, ".so") ||
	       strstr(object->name, ".so.");
}

static enum label_kind kind_of(const struct function *function)
{
	const struct code_object *object = function->object;

	if (object->kernel)
		return LABEL_KERNEL;
	if (object->jit)
		return LABEL_JIT;
	if (!function->named && text_equal(function->name, object->name))
		return LABEL_UNKNOWN;
	return object_is_library(object) ? LABEL_LIBRARY : LABEL_PROGRAM;
}

static bool keeps_module_apart(const struct stack_tree *tree, const char *module)
{
	return (tree->options & TREE_MODULES) || (strings_contain(&tree->modules[BEFORE], module) &&
						  strings_contain(&tree->modules[AFTER], module));
}

static uint32_t intern_label(struct stack_tree *tree, const char *name, const char *module,
			     enum label_kind kind, bool named)
{
	struct stack_label label = {text_printable(name), text_printable(module), kind, named};
	AUTO_FREE char *key = xasprintf("%s\n%s", label.name,
					keeps_module_apart(tree, module) ? label.module : "");
	size_t length = strlen(key);
	struct label_entry *entry;

	HASH_FIND(hh, tree->label_index, key, length, entry);
	if (entry) {
		free(label.name);
		free(label.module);
		return entry->label;
	}
	entry = xcalloc(1, sizeof(*entry) + length + 1);
	memcpy(entry->key, key, length + 1);
	entry->label = (uint32_t)tree->labels.count;
	HASH_ADD(hh, tree->label_index, key, length, entry);
	VECTOR_PUSH(&tree->labels, label);
	return entry->label;
}

static uint32_t function_label(struct tree_builder *builder, const struct function *function)
{
	uint64_t known = flat_map_get(&builder->labels, (uintptr_t)function);

	if (!known) {
		known = 1 + intern_label(builder->tree, function->name, function->object->name,
					 kind_of(function), function->named);
		flat_map_put(&builder->labels, (uintptr_t)function, known);
	}
	return (uint32_t)known - 1;
}

static uint32_t text_label(struct tree_builder *builder, const char *text, enum label_kind kind)
{
	uint64_t known = flat_map_get(&builder->labels, (uintptr_t)text);

	if (!known) {
		known = 1 + intern_label(builder->tree, text, "", kind, true);
		flat_map_put(&builder->labels, (uintptr_t)text, known);
	}
	return (uint32_t)known - 1;
}

static const uint32_t *run_of(struct tree_builder *builder, const struct location *location)
{
	struct source_frame own = {.function = location->function};
	struct source_frames frames = {&own, 1};

	while (builder->run_of.count <= location->index)
		VECTOR_PUSH(&builder->run_of, 0);
	if (!builder->run_of.items[location->index]) {
		if (builder->tree->options & TREE_INLINED)
			frames = symbols_frames(builder->symbols, location);
		VECTOR_PUSH(&builder->runs, (uint32_t)frames.count);
		builder->run_of.items[location->index] = (uint32_t)builder->runs.count;
		for (size_t i = frames.count; i-- > 0;)
			VECTOR_PUSH(&builder->runs,
				    function_label(builder, frames.items[i].function));
	}
	return &builder->runs.items[builder->run_of.items[location->index] - 1];
}

/* Until the tree is finished, `first_child` is the child that was visited last. */
static uint32_t child_of(struct stack_tree *tree, uint32_t parent, uint32_t label, bool inlined)
{
	uint64_t key = (uint64_t)parent << 32 | label;
	uint32_t child = tree->nodes.items[parent].first_child;

	if (child && tree->nodes.items[child].label != label) {
		/* Most nodes have one child, which needs no place in the map. */
		flat_map_put(&tree->children,
			     (uint64_t)parent << 32 | tree->nodes.items[child].label, child);
		child = (uint32_t)flat_map_get(&tree->children, key);
	}
	if (!child) {
		struct stack_node node = {.label = label,
					  .parent = parent,
					  .depth = tree->nodes.items[parent].depth + 1,
					  .inlined = true};

		child = (uint32_t)tree->nodes.count;
		VECTOR_PUSH(&tree->nodes, node);
	}
	tree->nodes.items[parent].first_child = child;
	tree->nodes.items[child].inlined &= inlined;
	return child;
}

static uint32_t leaf_of(struct tree_builder *builder, const struct profile_stack *stack)
{
	struct stack_tree *tree = builder->tree;
	uint32_t node = 0;

	if ((tree->options & TREE_COMM) && stack->comm)
		node = child_of(tree, node, text_label(builder, stack->comm, LABEL_THREAD), false);
	if (stack->truncated)
		node = child_of(tree, node, text_label(builder, "[truncated]", LABEL_UNKNOWN),
				false);
	for (size_t i = stack->depth; i-- > 0;) {
		const uint32_t *run = run_of(builder, stack->frames[i]);

		for (uint32_t j = 1; j <= run[0]; j++)
			node = child_of(tree, node, run[j], j > 1);
	}
	return node;
}

static void add_profile(struct stack_tree *tree, enum stack_side side,
			const struct weighted_profile *weighted)
{
	struct tree_builder builder = {.tree = tree,
				       .symbols = recording_symbols(weighted->recording)};

	VECTOR_EACH(stack, &weighted->profile->stacks) {
		uint32_t leaf = leaf_of(&builder, *stack);

		tree->nodes.items[leaf].self[side] += (*stack)->samples;
	}
	flat_map_clear(&builder.labels);
	VECTOR_CLEAR(&builder.runs);
	VECTOR_CLEAR(&builder.run_of);
}

static void list_modules(const struct profile *profile, struct strings *out)
{
	AUTO_CLEAR(flat_map_clear) struct flat_map seen = {0};

	VECTOR_EACH(stack, &profile->stacks)
		for (size_t i = 0; i < (*stack)->depth; i++) {
			const struct code_object *object = (*stack)->frames[i]->function->object;

			if (flat_map_get(&seen, object->index))
				continue;
			flat_map_put(&seen, object->index, true);
			if (!strings_contain(out, object->name))
				strings_add(out, object->name);
		}
}

static int compare_names(const void *left, const void *right, void *context)
{
	const struct stack_tree *tree = context;
	const struct stack_label *a =
		&tree->labels.items[tree->nodes.items[*(const uint32_t *)left].label];
	const struct stack_label *b =
		&tree->labels.items[tree->nodes.items[*(const uint32_t *)right].label];

	return strcmp(a->name, b->name) ?: strcmp(a->module, b->module);
}

static void sort_children(struct stack_tree *tree, struct stack_node *parent, uint32_t *scratch)
{
	uint32_t *link = &parent->first_child;
	size_t count = 0;

	for (uint32_t child = *link; child; child = tree->nodes.items[child].next_sibling)
		scratch[count++] = child;
	if (count < 2)
		return;
	qsort_r(scratch, count, sizeof(*scratch), compare_names, tree);
	for (size_t i = 0; i < count; i++) {
		*link = scratch[i];
		link = &tree->nodes.items[*link].next_sibling;
	}
	*link = 0;
}

static void link_and_add_up(struct stack_tree *tree)
{
	AUTO_FREE uint32_t *scratch = xcalloc(tree->labels.count, sizeof(*scratch));

	flat_map_clear(&tree->children);
	VECTOR_EACH(node, &tree->nodes)
		node->first_child = 0;
	for (uint32_t i = (uint32_t)tree->nodes.count; i-- > 0;) {
		struct stack_node *node = &tree->nodes.items[i];
		struct stack_node *parent = &tree->nodes.items[node->parent];

		sort_children(tree, node, scratch);
		for (int side = 0; side < STACK_SIDES; side++) {
			node->total[side] += node->self[side];
			if (i)
				parent->total[side] += node->total[side];
		}
		if (i) {
			node->next_sibling = parent->first_child;
			parent->first_child = i;
		}
	}
}

struct stack_tree *stack_tree_new(const struct weighted_profile *sides, int count, unsigned options)
{
	struct stack_tree *tree = NEW(struct stack_tree);

	tree->options = options;
	VECTOR_PUSH(&tree->labels,
		    (struct stack_label){xstrdup("all"), xstrdup(""), LABEL_THREAD, true});
	VECTOR_PUSH(&tree->nodes, (struct stack_node){0});
	for (int side = 0; side < count && (options & TREE_SHARED_MODULES); side++)
		list_modules(sides[side].profile, &tree->modules[side]);
	/* A label that both sides share shows the later one's module. */
	for (int side = count; side-- > 0;)
		add_profile(tree, (enum stack_side)side, &sides[side]);
	link_and_add_up(tree);
	return tree;
}

void stack_tree_free(struct stack_tree *tree)
{
	HASH_DESTROY(tree->label_index, free);
	VECTOR_EACH(label, &tree->labels) {
		free(label->name);
		free(label->module);
	}
	for (int side = 0; side < STACK_SIDES; side++)
		strings_clear(&tree->modules[side]);
	VECTOR_CLEAR(&tree->labels);
	VECTOR_CLEAR(&tree->nodes);
	free(tree);
}

const struct stack_node *stack_tree_next(const struct stack_tree *tree,
					 const struct stack_node *node, bool descend)
{
	if (descend && node->first_child)
		return &tree->nodes.items[node->first_child];
	while (node->depth && !node->next_sibling)
		node = &tree->nodes.items[node->parent];
	return node->depth ? &tree->nodes.items[node->next_sibling] : NULL;
}
