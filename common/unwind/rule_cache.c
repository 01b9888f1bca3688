#include "common/unwind/rule_cache.h"

#include <xxhash.h>

#define PAGE_KEYS 8192

/* Keys count from the start of the page. */
struct page_span {
	uint32_t first, last;
	const struct unwind_rule *rule;
};

/* Its spans are sorted, and none overlaps another. */
struct page {
	struct page_span *items;
	size_t count, capacity;
};

/* The first span that ends at the key or after it. */
static size_t locate(const struct page *page, uint64_t key)
{
	size_t low = 0;

	for (size_t high = page->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (page->items[middle].last < key % PAGE_KEYS)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct unwind_rule *rule_cache_find(const struct rule_cache *cache, uint64_t key)
{
	const struct page *page = flat_map_get_pointer(&cache->pages, key / PAGE_KEYS);

	if (!page)
		return NULL;

	size_t index = locate(page, key);

	return index < page->count && page->items[index].first <= key % PAGE_KEYS
		       ? page->items[index].rule
		       : NULL;
}

static const struct unwind_rule *intern(struct rule_cache *cache, const struct unwind_rule *rule)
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
	return kept;
}

const struct unwind_rule *rule_cache_add(struct rule_cache *cache, uint64_t key,
					 const struct rule_span *span)
{
	const struct unwind_rule *known = rule_cache_find(cache, key);
	struct page *page = flat_map_get_pointer(&cache->pages, key / PAGE_KEYS);

	if (known)
		return known;
	if (!page) {
		page = NEW(struct page);
		flat_map_put_pointer(&cache->pages, key / PAGE_KEYS, page);
	}

	/* The span is cut to the gap that the key is in. */
	size_t index = locate(page, key);
	uint64_t start = key - key % PAGE_KEYS;
	uint64_t lowest = start + (index ? page->items[index - 1].last + 1 : 0);
	uint64_t highest = start + (index < page->count ? page->items[index].first : PAGE_KEYS) - 1;
	struct page_span added = {
		.first = (uint32_t)(MAX(MIN(span->first_key, key), lowest) - start),
		.last = (uint32_t)(MIN(MAX(span->last_key, key), highest) - start),
		.rule = intern(cache, &span->rule),
	};

	VECTOR_PUSH(page, added);
	memmove(&page->items[index + 1], &page->items[index],
		(page->count - 1 - index) * sizeof(added));
	page->items[index] = added;
	cache->span_count++;
	return added.rule;
}

size_t rule_cache_bytes(const struct rule_cache *cache)
{
	return (cache->pages.capacity + cache->distinct.capacity) * sizeof(struct flat_slot) +
	       cache->pages.count * sizeof(struct page) +
	       2 * cache->span_count * sizeof(struct page_span) +
	       cache->distinct.count * sizeof(struct unwind_rule);
}

void rule_cache_clear(struct rule_cache *cache)
{
	FLAT_MAP_EACH(slot, &cache->pages) {
		struct page *page = slot->pointer;

		VECTOR_CLEAR(page);
		free(page);
	}
	FLAT_MAP_EACH(slot, &cache->distinct)
		free(slot->pointer);
	flat_map_clear(&cache->pages);
	flat_map_clear(&cache->distinct);
	cache->span_count = 0;
}
