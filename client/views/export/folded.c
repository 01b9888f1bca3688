#include "client/views/export/folded.h"

#include "common/base/buffer.h"

#include <inttypes.h>

void folded_write(const struct stack_tree *tree, FILE *out)
{
	AUTO_CLEAR(buffer_clear) struct buffer line = {0};
	const struct stack_node *node = tree->nodes.items;
	VECTOR(size_t) lengths = {0}; /* of the line, up to each depth */

	VECTOR_PUSH(&lengths, 0);
	while ((node = stack_tree_next(tree, node, true))) {
		const char *name = tree->labels.items[node->label].name;
		size_t length = strlen(name);
		char *added;

		lengths.count = node->depth;
		line.size = *VECTOR_LAST(&lengths);
		if (node->depth > 1)
			buffer_add_char(&line, ';');
		added = memcpy(buffer_extend(&line, length), name, length);
		for (char *at = added; (at = memchr(at, ';', length - (size_t)(at - added)));)
			*at = ':';
		VECTOR_PUSH(&lengths, line.size);
		if (node->self[BEFORE]) {
			buffer_printf(&line, " %" PRIu64 "\n", node->self[BEFORE]);
			fwrite(line.data, 1, line.size, out);
		}
	}
	VECTOR_CLEAR(&lengths);
}
