#include "client/trace/pt/call_tree.h"

void call_tree_clear(struct call_tree *tree)
{
	VECTOR_CLEAR(&tree->nodes);
	flat_map_clear(&tree->children);
}

static uint64_t child_key(uint32_t parent, const struct location *location)
{
	return (uint64_t)parent << 32 | location->function->index;
}

uint32_t call_tree_add_root(struct call_tree *tree)
{
	VECTOR_PUSH(&tree->nodes, (struct call_node){.parent = NO_NODE});
	return (uint32_t)(tree->nodes.count - 1);
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct location *location)
{
	uint64_t number = flat_map_get(&tree->children, child_key(parent, location));

	if (!number) {
		VECTOR_PUSH(&tree->nodes,
			    (struct call_node){.location = location, .parent = parent});
		number = tree->nodes.count;
		flat_map_put(&tree->children, child_key(parent, location), number);
	}
	return (uint32_t)(number - 1);
}

uint32_t call_tree_name_root(struct call_tree *tree, uint32_t root, const struct location *location)
{
	uint32_t above = call_tree_add_root(tree);

	tree->nodes.items[root].location = location;
	tree->nodes.items[root].parent = above;
	flat_map_put(&tree->children, child_key(above, location), root + 1ULL);
	return above;
}

void call_tree_merge(struct call_tree *tree, uint32_t below, const struct call_tree *other)
{
	const struct call_node *nodes = other->nodes.items;
	AUTO_FREE uint32_t *places = xcalloc(other->nodes.count + 1, sizeof(*places));
	VECTOR(const struct call_node *) path = {0}; /* with no place yet, innermost first */

	for (uint32_t i = 0; i < other->nodes.count; i++)
		places[i] = nodes[i].location ? NO_NODE : below;
	for (uint32_t i = 0; i < other->nodes.count; i++) {
		for (uint32_t node = i; nodes[node].location && places[node] == NO_NODE;
		     node = nodes[node].parent)
			VECTOR_PUSH(&path, &nodes[node]);
		while (path.count) {
			const struct call_node *node = path.items[--path.count];

			places[node - nodes] =
				call_tree_child(tree, places[node->parent], node->location);
		}
		cost_add(&tree->nodes.items[places[i]].self, &nodes[i].self);
	}
	VECTOR_CLEAR(&path);
}
