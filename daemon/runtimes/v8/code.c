#include "daemon/runtimes/v8/code.h"

#include "common/base/units.h"
#include "daemon/runtimes/v8/functions.h"
#include "daemon/runtimes/v8/liveness.h"
#include "daemon/runtimes/v8/maglev.h"

#define CODE_ALIGNMENT 32 /* of the first instruction */
#define CODE_SIZE_MAX (512 * KIB)
#define INLININGS_MAX 4096
#define WRAPPER_SHARED 8

/* An entry of the table of inlined calls. */
struct inlining_position {
	uint64_t call;
	int32_t literal; /* the callee's index; negative for the compiled function itself */
	int32_t padding;
};

static uint64_t piece_key(const struct v8_heap *heap, uint64_t address)
{
	return v8_key(heap->process_key, address / CODE_ALIGNMENT);
}

/* The Code whose instructions begin at the address, or 0. */
static uint64_t code_starting_at(const struct v8_heap *heap, uint64_t start)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t stream = start - layout->stream_header + 1;
	uint64_t code =
		layout->stream_code ? v8_heap_field(heap, stream, layout->stream_code) : stream;

	if (v8_heap_type(heap, code) != layout->types.code ||
	    (layout->stream_code && v8_heap_field(heap, code, layout->code_stream) != stream))
		return 0;
	return code;
}

/* Searches back from the address for the header of the object that holds it. */
static uint64_t locate(const struct v8_heap *heap, uint64_t address, uint64_t *ret_start)
{
	uint64_t start = address - address % CODE_ALIGNMENT, word;

	for (; address - start < CODE_SIZE_MAX &&
	       process_memory_read(heap->memory, start, &word, sizeof(word));
	     start -= CODE_ALIGNMENT) {
		uint64_t code = code_starting_at(heap, start);

		*ret_start = start;
		if (code)
			return code;
	}
	return 0;
}

static bool read_inlinings(struct v8_cache *cache, const struct v8_heap *heap, uint64_t deopt_data,
			   struct v8_code *code)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {0};
	const struct v8_layout *layout = heap->layout;
	uint64_t literals = v8_heap_element(heap, deopt_data, layout->deopt_literals);

	if (!v8_heap_byte_array(heap, v8_heap_element(heap, deopt_data, layout->deopt_inlinings),
				&bytes) ||
	    bytes.size > INLININGS_MAX * sizeof(struct inlining_position))
		return false;
	for (struct cursor table = cursor_over(bytes.data, bytes.size); table.left;) {
		struct inlining_position entry;
		struct v8_inlining inlining = {.callee = code->function};

		cursor_copy(&table, &entry, sizeof(entry));
		inlining.call = v8_position_unpack(entry.call);
		/* A caller comes before its callees, so a walk outwards always ends. */
		if (table.failed || inlining.call.inlining >= (int32_t)code->inlinings.count)
			return false;
		if (entry.literal >= 0)
			inlining.callee = v8_function_at(
				cache, heap, v8_heap_element(heap, literals, entry.literal));
		VECTOR_PUSH(&code->inlinings, inlining);
	}
	return true;
}

static bool read_optimized(struct v8_cache *cache, const struct v8_heap *heap, uint64_t deopt_data,
			   struct cursor positions, struct v8_code *code)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t shared = v8_heap_element(heap, deopt_data, layout->deopt_shared);

	if (v8_heap_type(heap, shared) != layout->types.shared)
		shared = v8_heap_field(heap, shared, WRAPPER_SHARED);
	code->function = v8_function_at(cache, heap, shared);
	code->exits = v8_smi(v8_heap_element(heap, deopt_data, layout->deopt_exits));
	if (!code->function || !v8_positions_decode(positions, &code->positions) ||
	    !read_inlinings(cache, heap, deopt_data, code))
		return false;
	if (!code->positions.count && layout->deopt_first_exit)
		v8_maglev_read(cache, heap, deopt_data, code);
	return v8_function_is_alive(cache, heap, code->function);
}

static bool read_baseline(const struct v8_heap *heap, uint64_t bytecode, struct cursor table,
			  struct v8_function *likely, struct v8_code *code)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {0};
	struct v8_identity identity;

	if (!likely || !v8_shared_identify(heap, likely->shared, &identity) ||
	    !v8_identity_equal(identity, likely->identity) ||
	    v8_shared_bytecode(heap, likely->shared) != bytecode)
		return false;
	code->function = likely;
	if (v8_heap_bytes(heap, bytecode, heap->layout->bytecode_data, &bytes))
		v8_positions_for_baseline(table, cursor_over(bytes.data, bytes.size), heap->sizes,
					  &likely->positions, &code->positions);
	return true;
}

/* The kinds of code differ in their data: bytecode, what deoptimisation needs, or nothing. */
static bool read_code(struct v8_cache *cache, const struct v8_heap *heap, uint64_t object,
		      struct v8_function *likely, struct v8_code *code)
{
	AUTO_CLEAR(buffer_clear) struct buffer table = {0};
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_heap_field(heap, object, layout->code_data);
	uint64_t bytecode = v8_bytecode_in(heap, data);

	if (!bytecode && !v8_heap_field(heap, data, V8_ARRAY_LENGTH))
		return !data || v8_heap_type(heap, data) != V8_NO_TYPE;
	if (!v8_heap_byte_array(heap, v8_heap_field(heap, object, layout->code_positions), &table))
		return false;

	struct cursor positions = cursor_over(table.data, table.size);

	return bytecode ? read_baseline(heap, bytecode, positions, likely, code)
			: read_optimized(cache, heap, data, positions, code);
}

static bool holds(const struct v8_code *code, struct v8_code_address address)
{
	uint64_t offset = address.pc - code->start;

	return offset - !address.exact < v8_code_size(code) &&
	       (!address.instructions || memcmp(code->instructions.data + offset,
						&address.instructions, sizeof(uint64_t)) == 0);
}

/* Two functions may have the same instructions, so those tell only one function's codes apart. */
static bool is_still_there(const struct v8_cache *cache, const struct v8_heap *heap,
			   const struct v8_code *code, const struct v8_function *likely)
{
	if (!code->function ||
	    (likely && v8_identity_equal(likely->identity, code->function->identity)))
		return true;
	return code_starting_at(heap, code->start) == code->object &&
	       v8_function_is_alive(cache, heap, code->function);
}

static void remember(struct v8_cache *cache, const struct v8_heap *heap, struct v8_code *code)
{
	for (size_t i = 0; i < v8_code_size(code); i += CODE_ALIGNMENT)
		flat_map_put_pointer(&cache->code_by_address, piece_key(heap, code->start + i),
				     code);
	VECTOR_PUSH(&cache->codes, code);
	cache->bytes += sizeof(*code) + code->instructions.size +
			code->positions.count * sizeof(struct v8_position) +
			code->inlinings.count * sizeof(struct v8_inlining);
}

const struct v8_code *v8_code_find(struct v8_cache *cache, const struct v8_heap *heap,
				   struct v8_code_address address, struct v8_function *likely)
{
	uint64_t inside = address.pc - !address.exact, start;
	struct v8_code *code =
		flat_map_get_pointer(&cache->code_by_address, piece_key(heap, inside));

	if (!address.instructions)
		address.instructions = process_memory_u64(heap->memory, address.pc);
	if (code && holds(code, address) && is_still_there(cache, heap, code, likely))
		return code;

	uint64_t object = locate(heap, inside, &start);
	uint64_t size = (uint32_t)v8_heap_field(heap, object, heap->layout->code_size);

	if (!object || size > CODE_SIZE_MAX || inside - start >= size)
		return NULL;
	size += sizeof(uint64_t);
	code = NEW(struct v8_code);
	code->object = object;
	code->start = start;
	if (!process_memory_read(heap->memory, start, buffer_extend(&code->instructions, size),
				 size) ||
	    !holds(code, address) || !read_code(cache, heap, object, likely, code)) {
		v8_code_free(code);
		return NULL;
	}
	code->read_at = clock_now(CLOCK_MONOTONIC);
	remember(cache, heap, code);
	return code;
}
