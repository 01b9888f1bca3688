#include "client/fleet/stored_stacks.h"

#include "client/stacks/language_frames.h"
#include "client/symbols/imported.h"
#include "common/languages/language.h"

struct imported_frames {
	struct imported_frame *items;
	size_t count, capacity;
};

void stored_stacks_clear(struct stored_stacks *stacks)
{
	result_clear(&stacks->result);
	VECTOR_CLEAR(&stacks->stacks);
	VECTOR_CLEAR(&stacks->locations);
	VECTOR_CLEAR(&stacks->frames);
	flat_map_clear(&stacks->stacks_by_id);
	flat_map_clear(&stacks->locations_by_id);
}

/* The server finds the ids again by itself, which is quicker than sending them. */
static void add_stacks_table(const struct scope *scope, struct buffer *out)
{
	buffer_add_text(out, "stacks WHERE ");
	buffer_add(out, scope->days.data, scope->days.size);
	buffer_add_text(out, " AND id GLOBAL IN (SELECT DISTINCT stack FROM ");
	scope_add_samples(scope, false, out);
	buffer_add_char(out, ')');
}

static struct error *fetch_stacks(struct stored_stacks *stacks, struct clickhouse *server,
				  const struct scope *scope)
{
	AUTO_CLEAR(select_clear) struct select select = {0};
	struct cursor *row = &stacks->result.row;

	select_key(&select, "id");
	select_column(&select, "any(truncated)");
	select_column(&select, "any(locations)");
	add_stacks_table(scope, &select.from);
	TRY(clickhouse_select(server, &select, &stacks->result));
	while (result_next(&stacks->result)) {
		uint64_t id = cursor_u64(row);
		struct stored_stack stack = {.truncated = cursor_u8(row)};

		stack.locations = cursor_slice(row, row_length(row) * sizeof(uint64_t));
		VECTOR_PUSH(&stacks->stacks, stack);
		flat_map_put(&stacks->stacks_by_id, id, stacks->stacks.count);
	}
	return result_end(&stacks->result);
}

/* Each array of `frames` is as long as the first. */
static void read_frames(struct cursor *row, struct imported_frames *frames)
{
	frames->count = 0;
	for (size_t left = row_length(row); left && !row->failed; left--)
		VECTOR_PUSH(frames, (struct imported_frame){.name = row_text(row)});
	for (int array = 0; array < 4; array++) {
		if (!frames->count || row_length(row) != frames->count)
			cursor_fail(row);
		VECTOR_EACH(frame, frames) {
			const char *text = array < 2 ? row_text(row) : "";

			if (array == 0)
				frame->linkage_name = *text ? text : frame->name;
			else if (array == 1)
				frame->file = *text ? text : NULL;
			else
				*(array == 2 ? &frame->line : &frame->start_line) = cursor_u32(row);
		}
	}
}

static void add_location(struct stored_stacks *stacks, struct cursor *row,
			 struct imported_frames *frames)
{
	struct imported_location imported = {.id = cursor_u64(row)};
	struct code_object *object = &imported.object;
	struct language_place place = {0};

	object->name = row_text(row);
	object->path = row_text(row);
	if (!build_id_parse(row_text(row), &object->build_id))
		object->build_id = (struct build_id){0};
	object->kernel = cursor_u8(row);
	object->jit = cursor_u8(row);
	object->language = cursor_u8(row);
	imported.named = cursor_u8(row);
	place.inlined = cursor_u8(row);
	place.compiled = cursor_u8(row);
	read_frames(row, frames);
	if (row->failed)
		return;
	imported.frames = frames->items;
	imported.count = frames->count;

	const struct location *location = symbols_import(stacks->profile->symbols, &imported);

	/* The choice among language frames goes by those two marks in their addresses. */
	VECTOR_PUSH(&stacks->locations, (struct stack_frame){.location = location,
							     .address = language_address(&place),
							     .index = location->index});
	flat_map_put(&stacks->locations_by_id, imported.id, stacks->locations.count);
}

static struct error *fetch_locations(struct stored_stacks *stacks, struct clickhouse *server,
				     const struct scope *scope)
{
	AUTO_CLEAR(select_clear) struct select select = {0};
	AUTO_CLEAR(result_clear) struct result result = {0};
	struct imported_frames frames = {0};

	select_key(&select, "id");
	select_column(&select, "any(tuple(module, path, build_id, kernel, jit, language, named, "
			       "inlined, compiled, frames.function, frames.linkage_name, "
			       "frames.file, frames.line, frames.start_line))");
	buffer_add_text(&select.from, "locations WHERE ");
	buffer_add(&select.from, scope->days.data, scope->days.size);
	buffer_add_text(&select.from,
			" AND id GLOBAL IN (SELECT DISTINCT arrayJoin(locations) FROM ");
	add_stacks_table(scope, &select.from);
	buffer_add_char(&select.from, ')');
	TRY(clickhouse_select(server, &select, &result));
	while (result_next(&result))
		add_location(stacks, &result.row, &frames);
	VECTOR_CLEAR(&frames);
	return result_end(&result);
}

struct error *stored_stacks_fetch(struct stored_stacks *stacks, struct clickhouse *server,
				  const struct scope *scope)
{
	TRY(fetch_stacks(stacks, server, scope));
	return fetch_locations(stacks, server, scope);
}

static struct error *error_missing(const char *table)
{
	return error_hint(
		error_new(ERROR_FAILED, "The table %s lacks rows that samples need.", table),
		"If they were deleted, push the files again.");
}

static bool passes(struct filter *filter, const struct stack_frame *frames, size_t depth)
{
	uint8_t marks = 0;

	for (size_t i = 0; i < depth; i++)
		marks |= filter_mark_frame(filter, frames[i].location);
	return filter_takes_stack(filter, marks, frames->location);
}

static uint32_t add_to_profile(const struct stored_stacks *stacks, const struct stack_frame *frames,
			       size_t depth, bool truncated)
{
	struct profile *profile = stacks->profile;
	uint32_t node = truncated && !stacks->leaf_only ? STACK_TRUNCATED : STACK_EMPTY;

	if (profile->detail == FRAMES_NONE)
		return STACK_EMPTY;
	for (size_t i = stacks->leaf_only ? 1 : depth; i-- > 0;)
		node = profile_stack(profile, node,
				     profile_frame(profile, frames[i].location, frames[i].index));
	return node;
}

static struct error *place(struct stored_stacks *stacks, struct stored_stack *stack)
{
	size_t depth = stack->locations.left / sizeof(uint64_t);

	if (!depth)
		return error_missing("stacks");
	VECTOR_RESERVE(&stacks->frames, 2 * depth);

	struct stack_frame *frames = stacks->frames.items, *chosen = frames + depth;

	for (size_t i = 0; i < depth; i++) {
		uint64_t number =
			flat_map_get(&stacks->locations_by_id, cursor_u64(&stack->locations));

		if (!number)
			return error_missing("locations");
		frames[i] = stacks->locations.items[number - 1];
	}
	depth = language_frames_choose(&(struct stack){.frames = frames, .depth = depth},
				       stacks->choice, chosen);
	stack->node = passes(stacks->filter, chosen, depth)
			      ? add_to_profile(stacks, chosen, depth, stack->truncated)
			      : STACK_FILTERED_OUT;
	stack->placed = true;
	return NULL;
}

struct error *stored_stacks_place(struct stored_stacks *stacks, uint64_t id, uint32_t *ret)
{
	uint64_t number = flat_map_get(&stacks->stacks_by_id, id);

	if (!number)
		return error_missing("stacks");

	struct stored_stack *stack = &stacks->stacks.items[number - 1];

	if (!stack->placed)
		TRY(place(stacks, stack));
	*ret = stack->node;
	return NULL;
}
