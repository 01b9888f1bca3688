#include "daemon/runtimes/hotspot/scopes.h"

#include "common/base/flat_map.h"
#include "daemon/runtimes/hotspot/compressed.h"

#define INLINING_DEPTH_MAX 255
#define LOOP_SIZE_MAX 4096 /* bytes */
#define POLLS_MAX 64	   /* that are looked at in one nmethod */

struct scope_parser {
	struct scope_table *table;
	const struct scope_sources *sources;
	uint32_t major_version;
	struct flat_map parsed; /* by position: the index plus 1 */
};

static struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	cursor_bytes(&cursor, offset);
	return cursor;
}

/* Returns the scope's index plus 1, or 0. A caller is always written before its callees. */
static uint32_t parse_scope(struct scope_parser *parser, uint32_t position, unsigned callees)
{
	uint32_t known = (uint32_t)flat_map_get(&parser->parsed, position);

	if (known)
		return known;

	struct cursor bytes = cursor_from(parser->sources->scopes, position);
	uint32_t caller_position = compressed_unsigned(&bytes, parser->major_version);
	uint64_t method_number = compressed_unsigned(&bytes, parser->major_version);
	uint32_t index = compressed_unsigned(&bytes, parser->major_version);
	struct cursor method =
		cursor_from(parser->sources->metadata, (method_number - 1) * sizeof(uint64_t));
	/* The index is greater by 1, and 0 stands for the method's entry. */
	struct scope scope = {.method = cursor_u64(&method), .index = (uint16_t)(index - !!index)};

	if (bytes.failed || method.failed || caller_position >= position ||
	    callees == INLINING_DEPTH_MAX)
		return 0;
	if (caller_position) {
		scope.caller = parse_scope(parser, caller_position, callees + 1);
		if (!scope.caller)
			return 0;
		scope.depth = scope_caller(parser->table, &scope)->depth + 1;
	}
	if (scope.depth > INLINING_DEPTH_MAX)
		return 0;
	VECTOR_PUSH(&parser->table->scopes, scope);
	flat_map_put(&parser->parsed, position, parser->table->scopes.count);
	return (uint32_t)parser->table->scopes.count;
}

static bool parse_points(struct scope_parser *parser, const struct hotspot_layout *layout)
{
	struct scope_table *table = parser->table;

	for (struct cursor all = parser->sources->pc_descs; all.left;) {
		struct cursor entry = cursor_slice(&all, layout->pc_desc.size);
		struct cursor pc = cursor_from(entry, layout->pc_desc.pc);
		struct cursor scope = cursor_from(entry, layout->pc_desc.scope);
		uint32_t offset = cursor_u32(&pc), position = cursor_u32(&scope);

		if (pc.failed || scope.failed)
			return false;
		/* The table begins and ends with entries that have no scope. */
		if (!position)
			continue;

		uint32_t number = parse_scope(parser, position, 0);

		if (!number ||
		    (table->points.count && offset < VECTOR_LAST(&table->points)->offset))
			return false;
		VECTOR_PUSH(&table->points, (struct scope_point){offset, number - 1});
	}
	return true;
}

bool scope_table_parse(struct scope_table *table, const struct hotspot_layout *layout,
		       const struct scope_sources *sources)
{
	struct scope_parser parser = {
		.table = table, .sources = sources, .major_version = layout->major_version};
	bool parsed = parse_points(&parser, layout);

	flat_map_clear(&parser.parsed);
	return parsed;
}

void scope_table_clear(struct scope_table *table)
{
	VECTOR_CLEAR(&table->scopes);
	VECTOR_CLEAR(&table->points);
	VECTOR_CLEAR(&table->loops);
}

size_t scope_table_bytes(const struct scope_table *table)
{
	return table->scopes.capacity * sizeof(struct scope) +
	       table->points.capacity * sizeof(struct scope_point);
}

const struct scope *scope_caller(const struct scope_table *table, const struct scope *scope)
{
	return scope->caller ? &table->scopes.items[scope->caller - 1] : NULL;
}

/* The index of the first point at the offset or after it. */
static size_t find_point(const struct scope_table *table, uint64_t offset)
{
	size_t low = 0, high = table->points.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->points.items[middle].offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct scope *scope_of_point(const struct scope_table *table, size_t point)
{
	return &table->scopes.items[table->points.items[point].scope];
}

const struct scope *scope_at_safepoint(const struct scope_table *table, uint64_t offset)
{
	size_t point = find_point(table, offset);

	return point < table->points.count && table->points.items[point].offset == offset
		       ? scope_of_point(table, point)
		       : NULL;
}

const struct scope *scope_of_instruction(const struct scope_table *table, uint64_t offset)
{
	size_t point = find_point(table, offset + 1);

	return point < table->points.count ? scope_of_point(table, point) : NULL;
}

static const struct scope *outer_scope(const struct scope_table *table, const struct scope *scope,
				       unsigned depth)
{
	while (scope->depth > depth)
		scope = &table->scopes.items[scope->caller - 1];
	return scope;
}

/* The innermost of `a` and its callers that is the same call of the same method in `b`. */
static const struct scope *shared_scope(const struct scope_table *table, const struct scope *a,
					const struct scope *b)
{
	const struct scope *shared = a = outer_scope(table, a, b->depth);

	for (b = outer_scope(table, b, a->depth); a != b && a->caller;
	     a = outer_scope(table, a, a->depth - 1U), b = outer_scope(table, b, a->depth))
		if (a->method != b->method)
			shared = outer_scope(table, a, a->depth - 1U);
		else if (a->index != b->index)
			shared = a;
	return a->index == b->index ? shared : a;
}

/* At its end, a loop lets the VM stop the thread, with `test [register], eax`. */
static bool is_poll(const struct machine_code *code, uint64_t offset)
{
	struct cursor bytes = cursor_from(code->file, offset);
	uint8_t opcode = cursor_u8(&bytes);

	if (opcode == 0x41)
		opcode = cursor_u8(&bytes);
	return opcode == 0x85 && !(cursor_u8(&bytes) & 0x38);
}

/* The first jump back over a poll closes its loop. Any other point within has a say too. */
static void add_loop(struct scope_table *table, const struct machine_code *code,
		     const struct scope_point *poll)
{
	struct x86_instruction jump = {.next = poll->offset};

	do {
		if (jump.next - poll->offset > LOOP_SIZE_MAX || !x86_decode(code, jump.next, &jump))
			return;
	} while (!jump.direct || jump.info.mnemonic == ZYDIS_MNEMONIC_CALL ||
		 poll->offset - jump.target > MIN(poll->offset, LOOP_SIZE_MAX));

	const struct scope *scope = &table->scopes.items[poll->scope];
	size_t end = find_point(table, jump.next);

	for (size_t i = find_point(table, jump.target + 1); i < end; i++)
		scope = shared_scope(table, scope, scope_of_point(table, i));
	VECTOR_PUSH(&table->loops, (struct scope_loop){(uint32_t)jump.target, (uint32_t)jump.next,
						       (uint32_t)(scope - table->scopes.items)});
}

static const struct scope *scope_of_loop(struct scope_table *table, const struct machine_code *code,
					 uint64_t offset)
{
	const struct scope_loop *innermost = NULL;
	size_t polls = 0;

	if (!table->searched_for_loops && code->file.left) {
		table->searched_for_loops = true;
		VECTOR_EACH(point, &table->points)
			if (is_poll(code, point->offset) && polls++ < POLLS_MAX)
				add_loop(table, code, point);
	}
	VECTOR_EACH(loop, &table->loops)
		if (offset >= loop->start && offset < loop->end &&
		    (!innermost || loop->end - loop->start < innermost->end - innermost->start))
			innermost = loop;
	return innermost ? &table->scopes.items[innermost->scope] : NULL;
}

const struct scope *scope_around(struct scope_table *table, const struct machine_code *code,
				 uint64_t offset)
{
	if (!table->points.count)
		return NULL;

	size_t next = find_point(table, offset + 1);
	const struct scope *near = scope_of_point(table, MIN(next, table->points.count - 1));
	const struct scope *between =
		next && next < table->points.count
			? shared_scope(table, near, scope_of_point(table, next - 1))
			: outer_scope(table, near, 0);
	const struct scope *loop = scope_of_loop(table, code, offset);

	/* A loop says more than a neighbour that lies outside it. */
	if (loop && (between->depth <= loop->depth ||
		     shared_scope(table, loop, between)->depth < loop->depth))
		return loop;
	return between;
}
