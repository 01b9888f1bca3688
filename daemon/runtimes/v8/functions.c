#include "daemon/runtimes/v8/functions.h"

#include "daemon/runtimes/v8/liveness.h"
#include "daemon/runtimes/v8/script.h"

#define INTERPRETER_DATA_BYTECODE 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_INLINE_NAMES_MAX 75 /* from this many on, one hash table holds the names */
#define TOP_LEVEL_LITERAL 0

static uint64_t script_of(const struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t script = v8_heap_field(heap, shared, layout->shared_script);

	if (v8_heap_type(heap, script) == layout->types.debug_info)
		script = v8_heap_field(heap, script, V8_DEBUG_INFO_SCRIPT);
	return v8_heap_type(heap, script) == layout->types.script ? script : 0;
}

bool v8_shared_identify(const struct v8_heap *heap, uint64_t shared, struct v8_identity *ret)
{
	uint64_t script = v8_heap_type(heap, shared) == heap->layout->types.shared
				  ? script_of(heap, shared)
				  : 0;

	ret->script = v8_smi(v8_heap_field(heap, script, V8_SCRIPT_ID));
	ret->literal = (int32_t)v8_heap_field(heap, shared, heap->layout->shared_literal_id);
	return script;
}

uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data)
{
	if (v8_heap_type(heap, data) == heap->layout->types.interpreter_data)
		data = v8_heap_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_heap_type(heap, data) == heap->layout->types.bytecode ? data : 0;
}

/* Baseline code takes the place of the function's data, and keeps it. */
static uint64_t data_of(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_heap_field(heap, shared, V8_SHARED_DATA);

	return v8_heap_type(heap, data) == heap->layout->types.code
		       ? v8_heap_field(heap, data, heap->layout->code_data)
		       : data;
}

uint64_t v8_shared_bytecode(const struct v8_heap *heap, uint64_t shared)
{
	return v8_bytecode_in(heap, data_of(heap, shared));
}

/*
 * After the variables, a function's scope has its name, a slot's index, and the name that the
 * parser inferred from an assignment. An empty name is a string or the integer 0.
 */
static bool read_scope(const struct v8_heap *heap, uint64_t scope, struct v8_function *function)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t locals = (uint32_t)v8_smi(v8_heap_field(heap, scope, SCOPE_LOCAL_COUNT));
	uint64_t names =
		layout->scope_locals +
		sizeof(uint64_t) * (locals + (locals < SCOPE_INLINE_NAMES_MAX ? locals : 1));
	uint64_t name = v8_heap_field(heap, scope, names);
	uint64_t inferred = v8_heap_field(heap, scope, names + 2 * sizeof(uint64_t));
	uint64_t start =
		v8_heap_field(heap, scope, layout->scope_positions ?: names + 3 * sizeof(uint64_t));

	function->start = v8_is_smi(start) ? v8_smi(start) : -1;
	if (name && v8_string_length(heap, name))
		function->name = v8_string_text(heap, name);
	else if (v8_string_length(heap, inferred) > 0)
		function->name = v8_string_text(heap, inferred);
	else if (v8_heap_type(heap, inferred) != V8_NO_TYPE)
		function->name = xstrdup("");
	return function->name;
}

static bool read_name(const struct v8_heap *heap, struct v8_function *function)
{
	uint64_t scope = v8_heap_field(heap, function->shared, heap->layout->shared_name);

	if (function->identity.literal == TOP_LEVEL_LITERAL) {
		function->name = xstrdup("(top level)");
		return true;
	}
	return v8_heap_type(heap, scope) == heap->layout->types.scope_info &&
	       read_scope(heap, scope, function);
}

static void read_bytecode(struct v8_cache *cache, const struct v8_heap *heap,
			  struct v8_function *function)
{
	AUTO_CLEAR(buffer_clear) struct buffer table = {0};
	uint64_t data = data_of(heap, function->shared), bytecode = v8_bytecode_in(heap, data);

	if (!bytecode)
		return;
	function->has_trampoline = data != bytecode;
	flat_map_put(&cache->shared_by_bytecode, v8_key(heap->isolate_key, bytecode),
		     function->shared);
	if (v8_heap_byte_array(
		    heap, v8_heap_field(heap, bytecode, heap->layout->bytecode_positions), &table))
		v8_positions_decode(cursor_over(table.data, table.size), &function->positions);
}

struct v8_function *v8_function_find(struct v8_cache *cache, const struct v8_heap *heap,
				     uint64_t shared, struct v8_identity identity)
{
	uint64_t key =
		v8_key(v8_key(heap->isolate_key, shared),
		       (uint64_t)(uint32_t)identity.script << 32 | (uint32_t)identity.literal);
	struct v8_function *known = flat_map_get_pointer(&cache->functions, key);
	struct v8_function function = {.shared = shared};

	if (known)
		return known;
	if (!v8_shared_identify(heap, shared, &function.identity) ||
	    !v8_identity_equal(function.identity, identity) || !read_name(heap, &function))
		return NULL;
	function.script = v8_script_find(cache, heap, script_of(heap, shared));
	read_bytecode(cache, heap, &function);
	if (!v8_function_is_alive(cache, heap, &function)) {
		VECTOR_CLEAR(&function.positions);
		free(function.name);
		return NULL;
	}
	known = xmemdup(&function, sizeof(function));
	flat_map_put_pointer(&cache->functions, key, known);
	cache->bytes += sizeof(function) + strlen(function.name) +
			function.positions.count * sizeof(struct v8_position);
	return known;
}

struct v8_function *v8_function_at(struct v8_cache *cache, const struct v8_heap *heap,
				   uint64_t shared)
{
	struct v8_identity identity;

	return v8_shared_identify(heap, shared, &identity)
		       ? v8_function_find(cache, heap, shared, identity)
		       : NULL;
}

uint64_t v8_shared_by_bytecode(const struct v8_cache *cache, const struct v8_heap *heap,
			       uint64_t bytecode)
{
	return flat_map_get(&cache->shared_by_bytecode, v8_key(heap->isolate_key, bytecode));
}
