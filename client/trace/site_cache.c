#include "client/trace/site_cache.h"

#include "common/base/text.h"

#define SITE_COUNT (1U << 17)
#define BUCKET_WAYS 4
#define FIRST_BUCKET_COUNT (SITE_COUNT / 64)

/* Sites are handed out in turn, and buckets grow with them: a small program touches few pages. */
struct site_cache {
	struct block_store *blocks;
	struct symbols *symbols;
	uint32_t made;
	uint32_t bucket_count; /* in use; a power of two */
	uint32_t buckets[SITE_COUNT]
			[BUCKET_WAYS]; /* indexes of sites, which may have been reused */
	struct site sites[SITE_COUNT];
};

static uint32_t *bucket_of(struct site_cache *cache, uint64_t view, uint64_t address)
{
	return cache->buckets[hash_u64(address + hash_u64(view)) & (cache->bucket_count - 1)];
}

static void bucket_add(uint32_t *bucket, uint32_t index)
{
	memmove(bucket + 1, bucket, (BUCKET_WAYS - 1) * sizeof(*bucket));
	bucket[0] = index;
}

static void use_buckets(struct site_cache *cache, uint32_t count)
{
	cache->bucket_count = count;
	memset(cache->buckets, 0, count * sizeof(cache->buckets[0]));
	for (uint32_t i = 1; i <= cache->made; i++)
		bucket_add(bucket_of(cache, cache->sites[i].view, cache->sites[i].address), i);
}

struct site_cache *site_cache_new(struct block_store *blocks, struct symbols *symbols)
{
	struct site_cache *cache = NEW(struct site_cache);

	cache->blocks = blocks;
	cache->symbols = symbols;
	use_buckets(cache, FIRST_BUCKET_COUNT);
	return cache;
}

void site_cache_free(struct site_cache *cache)
{
	free(cache);
}

void viewpoint_update(struct viewpoint *viewpoint)
{
	uint64_t shared = (uint64_t)viewpoint->file->index << 40 | viewpoint->isa;

	viewpoint->views[0] = shared | (uint64_t)viewpoint->task->space << 8;
	viewpoint->views[1] = shared;
}

static struct code_address find_mapping(const struct viewpoint *viewpoint, uint64_t address,
					struct period *period)
{
	struct code_address at = {.address = address,
				  .time = viewpoint->time == TIME_LATEST ? 0 : viewpoint->time,
				  .pid = viewpoint->task->pid,
				  .kernel = is_kernel_address(address)};

	if (!at.kernel)
		at.mapping = history_mapping(viewpoint->task, address, viewpoint->time, period);
	if (!at.mapping) {
		at.mapping = history_kernel_mapping(viewpoint->file->history, address);
		at.kernel |= at.mapping != NULL;
	}
	return at;
}

/* Appends what one mapping or JIT function holds. */
static void read_code(struct symbols *symbols, const struct code_address *at, uint64_t time,
		      struct code_window *window, struct period *period)
{
	struct code_bytes code;

	if (!symbols_code(symbols, at, &code) || at->address - code.address >= code.size) {
		/* A JIT may put code here at any moment. */
		if (!at->kernel && mapping_changes_with_time(at->mapping))
			*period = (struct period){time, time + 1};
		return;
	}

	size_t offset = at->address - code.address;
	size_t size = MIN(code.size - offset, CODE_WINDOW_SIZE - window->size);

	if (at->mapping)
		size = MIN(size, at->mapping->end - at->address);
	memcpy(window->bytes + window->size, code.bytes + offset, size);
	window->size += size;
	period_split(period, code.from, time);
	period_split(period, code.until, time);
}

static void site_fill(struct site_cache *cache, const struct viewpoint *viewpoint, uint64_t address,
		      struct site *site)
{
	struct period period = PERIOD_ALWAYS;
	struct code_address at = find_mapping(viewpoint, address, &period);
	struct code_window window;

	window.size = 0;
	read_code(cache->symbols, &at, viewpoint->time, &window, &period);
	/* An instruction can straddle two mappings, as after an mprotect of one page. */
	if (window.size && window.size < INSTRUCTION_SIZE_MAX && at.mapping &&
	    address + window.size == at.mapping->end) {
		struct code_address rest = find_mapping(viewpoint, at.mapping->end, &period);

		if (rest.mapping)
			read_code(cache->symbols, &rest, viewpoint->time, &window, &period);
	}
	if (at.kernel)
		patches_apply(&viewpoint->file->patches, address, viewpoint->time, &window,
			      &period);
	*site = (struct site){
		.address = address,
		.view = viewpoint->views[is_kernel_address(address)],
		.period = period,
		.block = block_store_get(cache->blocks, symbols_locate(cache->symbols, &at),
					 &window, viewpoint->isa),
		.next = {site, site},
		.probe_slot = at.mapping && text_equal(at.mapping->module->path, "[uprobes]"),
	};
}

struct site *site_cache_find(struct site_cache *cache, const struct viewpoint *viewpoint,
			     uint64_t address)
{
	uint32_t *bucket = bucket_of(cache, viewpoint->views[is_kernel_address(address)], address);

	for (size_t way = 0; way < BUCKET_WAYS; way++)
		if (site_matches(&cache->sites[bucket[way]], viewpoint, address))
			return &cache->sites[bucket[way]];

	uint32_t index = ++cache->made % SITE_COUNT;

	site_fill(cache, viewpoint, address, &cache->sites[index]);
	bucket_add(bucket, index);
	if (cache->made == cache->bucket_count && cache->bucket_count < SITE_COUNT)
		use_buckets(cache, 4 * cache->bucket_count);
	return &cache->sites[index];
}
