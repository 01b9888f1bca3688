#include "client/views/export/folded.h"

#include "common/base/buffer.h"

void folded_write(const struct call_tree *tree, FILE *out)
{
	AUTO_CLEAR(buffer_clear) struct buffer line = {0};
	const struct tree_node *node = tree->nodes.items;
	VECTOR(size_t) lengths = {0}; /* of the line, up to each depth */

	VECTOR_PUSH(&lengths, 0);
	while ((node = call_tree_next(tree, node, true))) {
		const char *name = call_tree_row(tree, node)->shown;
		amount_t value = tree->columns->self[call_tree_index(tree, node)].value;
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
		if (value) {
			buffer_printf(&line, " %s\n", amount_digits(value).text);
			fwrite(line.data, 1, line.size, out);
		}
	}
	VECTOR_CLEAR(&lengths);
}
