#include "client/fleet/stack_rows.h"

#include "common/base/text.h"
#include "common/languages/language.h"

#include <xxhash.h>

/* NULL, and so no row, if the batch has that id already. */
static struct buffer *begin_row(struct batch *batch, enum fleet_table table, uint64_t id)
{
	if (flat_map_get(&batch->ids, id))
		return NULL;
	flat_map_put(&batch->ids, id, true);

	struct buffer *out = batch_begin_row(batch, table);

	buffer_add_u64(out, id);
	return out;
}

static const char *linkage_name_of(const struct function *function)
{
	return text_equal(function->linkage_name, function->name) ? NULL : function->linkage_name;
}

/* The columns after `id`. */
static void write_location(const struct profile *profile, const struct location *location,
			   struct buffer *out)
{
	const struct code_object *object = location->function->object;
	struct language_place place = object->language ? language_place_at(location->address)
						       : (struct language_place){0};
	/* A trace's frame stands for its whole function. */
	struct source_frame whole = {.function = location->function};
	struct source_frames frames = profile->traced ? (struct source_frames){&whole, 1}
						      : symbols_frames(profile->symbols, location);

	row_add_text(out, object->name);
	row_add_text(out, object->path);
	row_add_text(out, build_id_format(&object->build_id).text);
	row_add_flag(out, object->kernel);
	row_add_flag(out, object->jit);
	row_add_flag(out, object->language);
	row_add_flag(out, location->function->named);
	row_add_flag(out, place.inlined);
	row_add_flag(out, place.compiled);
	row_add_text(out, location->function->name);
	ROW_ADD_ARRAY(out, row_add_text, frame, &frames, frame->function->name);
	ROW_ADD_ARRAY(out, row_add_text, frame, &frames, linkage_name_of(frame->function));
	ROW_ADD_ARRAY(out, row_add_text, frame, &frames, frame->file);
	ROW_ADD_ARRAY(out, buffer_add_u32, frame, &frames, frame->line);
	ROW_ADD_ARRAY(out, buffer_add_u32, frame, &frames, frame->start_line);
}

static uint64_t *add_locations(struct batch *batch, const struct profile *profile)
{
	uint64_t *ids = xcalloc(profile->frames.count + 1, sizeof(*ids));
	AUTO_CLEAR(buffer_clear) struct buffer columns = {0};

	for (size_t i = 0; i < profile->frames.count; i++) {
		columns.size = 0;
		write_location(profile, profile->frames.items[i], &columns);
		ids[i] = XXH3_64bits(columns.data, columns.size);

		struct buffer *out = begin_row(batch, TABLE_LOCATIONS, ids[i]);

		if (out)
			buffer_add(out, columns.data, columns.size);
	}
	return ids;
}

static void write_stack(const struct profile *profile, uint32_t stack, const uint64_t *locations,
			struct buffer *out)
{
	const struct stack_node *nodes = profile->stacks.items;
	size_t flag = out->size;

	row_add_flag(out, false);
	row_add_length(out, nodes[stack].depth);
	for (; stack > STACK_TRUNCATED; stack = nodes[stack].caller)
		buffer_add_u64(out, locations[nodes[stack].frame]);
	out->data[flag] = (char)(stack == STACK_TRUNCATED);
}

uint64_t *stack_rows_add(struct batch *batch, const struct profile *profile)
{
	AUTO_FREE uint64_t *locations = add_locations(batch, profile);
	uint64_t *ids = xcalloc(profile->stacks.count, sizeof(*ids));

	ids[STACK_TRUNCATED] = STACK_TRUNCATED;
	for (size_t i = STACK_TRUNCATED + 1; i < profile->stacks.count; i++) {
		const struct stack_node *node = &profile->stacks.items[i];
		const uint64_t pair[] = {ids[node->caller], locations[node->frame]};

		ids[i] = XXH3_64bits(pair, sizeof(pair));
	}
	VECTOR_EACH(cell, &profile->cells) {
		struct buffer *out = begin_row(batch, TABLE_STACKS, ids[cell->key.stack]);

		if (out)
			write_stack(profile, cell->key.stack, locations, out);
	}
	return ids;
}
