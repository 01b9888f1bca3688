#include "daemon/runtimes/v8/cache.h"

#include "common/base/units.h"

/* Vectors and maps may have as much again in reserve. */
#define CACHE_BYTES_MAX (10 * MIB)

void v8_code_free(struct v8_code *code)
{
	buffer_clear(&code->instructions);
	VECTOR_CLEAR(&code->positions);
	VECTOR_CLEAR(&code->inlinings);
	free(code);
}

void v8_cache_clear(struct v8_cache *cache)
{
	FLAT_MAP_EACH(slot, &cache->scripts) {
		struct v8_script *script = slot->pointer;

		VECTOR_CLEAR(&script->line_starts);
		free(script->name);
		free(script);
	}
	FLAT_MAP_EACH(slot, &cache->functions) {
		struct v8_function *function = slot->pointer;

		VECTOR_CLEAR(&function->positions);
		free(function->name);
		free(function);
	}
	VECTOR_EACH(code, &cache->codes)
		v8_code_free(*code);
	VECTOR_CLEAR(&cache->codes);
	flat_map_clear(&cache->scripts);
	flat_map_clear(&cache->functions);
	flat_map_clear(&cache->script_lists);
	flat_map_clear(&cache->shared_by_bytecode);
	flat_map_clear(&cache->code_by_address);
	cache->bytes = 0;
}

void v8_cache_trim(struct v8_cache *cache)
{
	size_t slots = cache->scripts.count + cache->functions.count + cache->script_lists.count +
		       cache->shared_by_bytecode.count + cache->code_by_address.count;

	if (cache->bytes + 2 * slots * sizeof(struct flat_slot) > CACHE_BYTES_MAX)
		v8_cache_clear(cache);
}
