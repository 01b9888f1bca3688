#include "client/pt/site_cache.h"

#include "common/base/text.h"

#define SITE_COUNT (1U << 17)
#define BUCKET_COUNT (4 * SITE_COUNT)
#define BUCKET_WAYS 4

/* Sites are handed out in turn, so that a small program touches little memory. */
struct site_cache {
	struct block_store *blocks;
	struct symbols *symbols;
	uint32_t made;
	uint32_t buckets[BUCKET_COUNT]; /* indexes of sites, which may since have been reused */
	struct site sites[SITE_COUNT];
};

struct site_cache *site_cache_new(struct block_store *blocks, struct symbols *symbols)
{
	struct site_cache *cache = NEW(struct site_cache);

	cache->blocks = blocks;
	cache->symbols = symbols;
	return cache;
}

void site_cache_free(struct site_cache *cache)
{
	free(cache);
}

void viewpoint_update(struct viewpoint *viewpoint)
{
	uint64_t shared = (uint64_t)viewpoint->file->index << 40 | viewpoint->bits;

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
	if (window.size && window.size < pt_max_insn_size && at.mapping &&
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
					 &window, viewpoint->bits),
		.next = {site, site},
		.probe_slot = at.mapping && text_equal(at.mapping->module->path, "[uprobes]"),
	};
}

struct site *site_cache_find(struct site_cache *cache, const struct viewpoint *viewpoint,
			     uint64_t address)
{
	uint64_t view = viewpoint->views[is_kernel_address(address)];
	uint64_t hash = hash_u64(address + hash_u64(view));
	uint32_t *bucket = &cache->buckets[hash % (BUCKET_COUNT / BUCKET_WAYS) * BUCKET_WAYS];

	for (size_t way = 0; way < BUCKET_WAYS; way++)
		if (site_matches(&cache->sites[bucket[way]], viewpoint, address))
			return &cache->sites[bucket[way]];

	memmove(bucket + 1, bucket, (BUCKET_WAYS - 1) * sizeof(*bucket));
	bucket[0] = ++cache->made % SITE_COUNT;
	site_fill(cache, viewpoint, address, &cache->sites[bucket[0]]);
	return &cache->sites[bucket[0]];
}
