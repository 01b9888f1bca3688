/* The rules known for one binary. Most addresses share theirs with many others. */
#pragma once

#include "common/base/flat_map.h"
#include "common/base/memory.h"
#include "common/unwind/rule.h"

/* All zeros is empty. A rule stays where it is until the cache is cleared. */
struct rule_cache {
	struct flat_map by_key;
	struct flat_map distinct; /* by a hash of the rule; it owns them */
};

static inline const struct unwind_rule *rule_cache_find(const struct rule_cache *cache,
							uint64_t key)
{
	return flat_map_get_pointer(&cache->by_key, key);
}

/* Returns the cache's own copy. */
const struct unwind_rule *rule_cache_add(struct rule_cache *cache, uint64_t key,
					 const struct unwind_rule *rule);
/* The memory that it takes, roughly. */
size_t rule_cache_bytes(const struct rule_cache *cache);
void rule_cache_clear(struct rule_cache *cache);
