#include "common/unwind/rule_cache.h"

#include <xxhash.h>

const struct unwind_rule *rule_cache_add(struct rule_cache *cache, uint64_t key,
					 const struct unwind_rule *rule)
{
	uint64_t hash = XXH3_64bits(rule, sizeof(*rule));
	struct unwind_rule *kept;

	while ((kept = flat_map_get_pointer(&cache->distinct, hash)) &&
	       memcmp(kept, rule, sizeof(*rule)) != 0)
		hash++;
	if (!kept) {
		kept = xmemdup(rule, sizeof(*rule));
		flat_map_put_pointer(&cache->distinct, hash, kept);
	}
	flat_map_put_pointer(&cache->by_key, key, kept);
	return kept;
}

size_t rule_cache_bytes(const struct rule_cache *cache)
{
	return (cache->by_key.capacity + cache->distinct.capacity) * sizeof(struct flat_slot) +
	       cache->distinct.count * sizeof(struct unwind_rule);
}

void rule_cache_clear(struct rule_cache *cache)
{
	FLAT_MAP_EACH(slot, &cache->distinct)
		free(slot->pointer);
	flat_map_clear(&cache->distinct);
	flat_map_clear(&cache->by_key);
}
