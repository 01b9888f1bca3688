/* The rules known for one binary. Most addresses share theirs with many others. */
#pragma once

#include "common/base/flat_map.h"
#include "common/base/memory.h"
#include "common/unwind/rule.h"

/* All zeros is empty. A rule stays where it is until the cache is cleared. */
struct rule_cache {
	struct flat_map pages;	  /* the spans within each page of keys */
	struct flat_map distinct; /* by a hash of the rule; it owns them */
	size_t span_count;
};

const struct unwind_rule *rule_cache_find(const struct rule_cache *cache, uint64_t key);
/* Returns the cache's own copy. `key` gets a rule whatever the span claims. */
const struct unwind_rule *rule_cache_add(struct rule_cache *cache, uint64_t key,
					 const struct rule_span *span);
/* The memory that it takes, roughly. */
size_t rule_cache_bytes(const struct rule_cache *cache);
void rule_cache_clear(struct rule_cache *cache);
