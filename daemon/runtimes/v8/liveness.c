#include "daemon/runtimes/v8/liveness.h"

#define ROOTS_SEARCHED 2048
#define LIST_LENGTH 16
#define LIST_DATA 24
#define SCRIPTS_MAX 262144
#define SCRIPT_FUNCTIONS 88 /* weak references, by literal id */

static uint64_t list_slot(uint64_t list, uint64_t index)
{
	return list - 1 + LIST_DATA + index * sizeof(uint64_t);
}

static bool is_script_list(const struct v8_heap *heap, uint64_t list)
{
	return v8_heap_type(heap, list) == heap->layout->types.weak_list &&
	       v8_heap_type(heap, v8_heap_field(heap, list, LIST_DATA) & ~V8_WEAK_BIT) ==
		       heap->layout->types.script;
}

void v8_liveness_prepare(struct v8_cache *cache, const struct v8_heap *heap, uint64_t root)
{
	uint64_t value;

	if (flat_map_get(&cache->script_lists, heap->isolate_key))
		return;
	for (size_t i = 0;
	     i < ROOTS_SEARCHED && process_memory_read(heap->memory, root, &value, sizeof(value));
	     i++, root += sizeof(value))
		if (is_script_list(heap, value)) {
			flat_map_put(&cache->script_lists, heap->isolate_key, root);
			return;
		}
}

/* The list's references are weak, so it holds just the scripts that are alive. */
bool v8_script_is_alive(const struct v8_cache *cache, const struct v8_heap *heap,
			struct v8_script *script)
{
	uint64_t root = flat_map_get(&cache->script_lists, heap->isolate_key);
	uint64_t list = root ? v8_heap_word_now(heap, root) : 0;
	uint64_t wanted = script->address | V8_WEAK_BIT;

	if (v8_heap_type(heap, list) != heap->layout->types.weak_list)
		return false;
	if (process_memory_u64(heap->memory, list_slot(list, script->list_index)) != wanted) {
		uint32_t length = (uint32_t)v8_smi(v8_heap_field(heap, list, LIST_LENGTH));

		script->list_index = MIN(length, SCRIPTS_MAX);
		while (script->list_index &&
		       process_memory_u64(heap->memory, list_slot(list, --script->list_index)) !=
			       wanted)
			;
	}
	return v8_heap_word_now(heap, list_slot(list, script->list_index)) == wanted &&
	       v8_smi(v8_heap_word_now(heap, script->address - 1 + V8_SCRIPT_ID)) == script->id;
}

bool v8_function_is_alive(const struct v8_cache *cache, const struct v8_heap *heap,
			  const struct v8_function *function)
{
	if (!v8_script_is_alive(cache, heap, function->script))
		return false;

	uint64_t functions = v8_heap_field(heap, function->script->address, SCRIPT_FUNCTIONS);
	uint64_t index = (uint32_t)function->identity.literal;

	return v8_heap_word_now(heap, functions - 1 + V8_ARRAY_DATA + index * sizeof(uint64_t)) ==
	       (function->shared | V8_WEAK_BIT);
}
