#include "daemon/runtimes/hotspot/code_cache.h"

#include "common/base/units.h"

#define FREE_SEGMENT 0xff
#define SEGMENT_SHIFT_MAX 16
#define SEGMENT_HOPS_MAX 1024
#define CODE_SIZE_MAX (2 * MIB)
#define TABLE_SIZE_MAX (2 * MIB)
#define FRAME_WORDS_MAX (1 << 16)

struct span {
	uint64_t start, end;
};

bool code_cache_open(struct code_cache *cache, const struct reuse_watch *watch)
{
	const struct hotspot_layout *layout = watch->layout;
	struct process_memory *memory = watch->memory;
	uint64_t array = process_memory_u64(memory, layout->variable.heaps);
	uint64_t items = process_memory_u64(memory, array + layout->array.items);
	uint32_t count = process_memory_u32(memory, array + layout->array.length);

	if (!count || count > CODE_HEAPS_MAX)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t heap = process_memory_u64(memory, items + i * sizeof(uint64_t));
		uint64_t space = heap + layout->heap.memory, map = heap + layout->heap.segment_map;

		cache->heaps[i] = (struct code_heap){
			.start = process_memory_u64(memory, space + layout->heap.start),
			.end = process_memory_u64(memory, space + layout->heap.end),
			.segment_map = process_memory_u64(memory, map + layout->heap.start),
			.segment_shift =
				process_memory_u32(memory, heap + layout->heap.segment_shift),
		};
		if (!cache->heaps[i].start || cache->heaps[i].segment_shift > SEGMENT_SHIFT_MAX)
			return false;
	}
	cache->heap_count = count;
	return true;
}

static size_t footprint(const struct blob *blob)
{
	return sizeof(*blob) + scope_table_bytes(&blob->scopes) +
	       (blob->code ? blob->end - blob->start : 0);
}

static void blob_free(struct blob *blob)
{
	scope_table_clear(&blob->scopes);
	free(blob->code);
	free(blob);
}

DEFINE_CLEANUP(struct blob, blob_free)

void code_cache_forget(struct code_cache *cache)
{
	VECTOR_EACH(blob, &cache->blobs)
		blob_free(*blob);
	VECTOR_CLEAR(&cache->blobs);
	cache->bytes = 0;
}

static const struct code_heap *find_heap(const struct code_cache *cache, uint64_t address)
{
	for (size_t i = 0; i < cache->heap_count; i++)
		if (address >= cache->heaps[i].start && address < cache->heaps[i].end)
			return &cache->heaps[i];
	return NULL;
}

bool code_cache_contains(const struct code_cache *cache, uint64_t address)
{
	return find_heap(cache, address);
}

/* The map has a byte for each segment, which says how far to go back towards the block's start. */
static uint64_t find_header(const struct code_heap *heap, const struct reuse_watch *watch,
			    uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	uint8_t distance = 1, used;

	for (size_t hops = 0; distance; hops++, segment -= distance)
		if (!process_memory_read(watch->memory, heap->segment_map + segment, &distance,
					 1) ||
		    distance == FREE_SEGMENT || distance > segment || hops == SEGMENT_HOPS_MAX)
			return 0;

	uint64_t block = heap->start + (segment << heap->segment_shift);

	process_memory_read(watch->memory, block + watch->layout->heap.block_used, &used, 1);
	return used ? block + watch->layout->heap.block_size : 0;
}

/* For a field that holds a distance from `base`. */
static uint64_t follow_offset(const struct reuse_watch *watch, uint64_t base, uint64_t field)
{
	return base + (uint64_t)(int32_t)process_memory_u32(watch->memory, field);
}

/* For a field that was a pointer before blobs were split, and is an offset since. */
static uint64_t follow_field(const struct reuse_watch *watch, uint64_t header, uint64_t field)
{
	return watch->layout->split_blobs ? follow_offset(watch, header, header + field)
					  : process_memory_u64(watch->memory, header + field);
}

static bool copy_span(struct process_memory *memory, struct span span, struct buffer *copy,
		      struct cursor *ret)
{
	uint64_t size = span.end - span.start;

	if (size > TABLE_SIZE_MAX)
		return false;
	*ret = cursor_over(buffer_extend(copy, size), size);
	return process_memory_read(memory, span.start, copy->data, size);
}

static bool read_scopes(struct blob *blob, const struct reuse_watch *watch)
{
	const struct hotspot_layout *layout = watch->layout;
	struct process_memory *memory = watch->memory;
	uint64_t at = blob->header;
	struct span pc_descs, scopes, metadata;

	if (layout->split_blobs) {
		uint64_t fixed = process_memory_u64(memory, at + layout->nmethod.immutable_data);
		uint64_t changing = process_memory_u64(memory, at + layout->blob.mutable_data);

		pc_descs.start = follow_offset(watch, fixed, at + layout->nmethod.pcs);
		scopes.start = pc_descs.end =
			follow_offset(watch, fixed, at + layout->nmethod.scopes);
		scopes.end = follow_offset(watch, fixed, at + layout->nmethod.immutable_size);
		metadata.start = follow_offset(watch, changing, at + layout->blob.relocation_size);
		metadata.end = follow_offset(watch, changing, at + layout->blob.mutable_size);
	} else {
		metadata.start = follow_offset(watch, at, at + layout->nmethod.metadata);
		scopes.start = metadata.end = follow_field(watch, at, layout->nmethod.scopes);
		pc_descs.start = scopes.end = follow_offset(watch, at, at + layout->nmethod.pcs);
		pc_descs.end = follow_offset(watch, at, at + layout->nmethod.dependencies);
	}

	AUTO_CLEAR(buffer_clear) struct buffer pc_descs_copy = {0};
	AUTO_CLEAR(buffer_clear) struct buffer scopes_copy = {0};
	AUTO_CLEAR(buffer_clear) struct buffer metadata_copy = {0};
	struct scope_sources sources;

	/* The wrapper of a native method has none. */
	return pc_descs.start == pc_descs.end ||
	       (copy_span(memory, pc_descs, &pc_descs_copy, &sources.pc_descs) &&
		copy_span(memory, scopes, &scopes_copy, &sources.scopes) &&
		copy_span(memory, metadata, &metadata_copy, &sources.metadata) &&
		scope_table_parse(&blob->scopes, layout, &sources));
}

static bool read_nmethod(struct blob *blob, const struct reuse_watch *watch)
{
	const struct hotspot_layout *layout = watch->layout;
	struct process_memory *memory = watch->memory;
	uint64_t at = blob->header, entry = at + layout->nmethod.verified_entry;
	int16_t complete = (int16_t)process_memory_u16(memory, at + layout->blob.frame_complete);

	blob->method = process_memory_u64(memory, at + layout->nmethod.method);
	blob->compile_id = process_memory_u32(memory, at + layout->nmethod.compile_id);
	blob->original_pc = (int32_t)process_memory_u32(memory, at + layout->nmethod.original_pc);
	blob->verified_entry = layout->split_blobs ? blob->start + process_memory_u16(memory, entry)
						   : process_memory_u64(memory, entry);
	blob->osr_entry = process_memory_u64(memory, at + layout->nmethod.osr_entry);
	blob->frame_complete = blob->start + (uint64_t)MAX(complete, 0);
	blob->stubs = follow_offset(watch, at, at + layout->nmethod.stubs);
	blob->deopt_handlers[0] = follow_field(watch, at, layout->nmethod.deopt_handler);
	blob->deopt_handlers[1] = follow_field(watch, at, layout->nmethod.deopt_mh_handler);
	return blob->method && read_scopes(blob, watch);
}

static bool read_name(const struct reuse_watch *watch, uint64_t header, char out[BLOB_NAME_SIZE])
{
	uint64_t name = process_memory_u64(watch->memory, header + watch->layout->blob.name);

	process_memory_read(watch->memory, name, out, BLOB_NAME_SIZE - 1);
	out[BLOB_NAME_SIZE - 1] = 0;
	return out[0];
}

static bool is_nmethod(const struct reuse_watch *watch, uint64_t header)
{
	return process_memory_u16(watch->memory, header + watch->layout->blob.header_size) ==
	       watch->layout->nmethod.size;
}

static struct blob *read_blob(const struct reuse_watch *watch, uint64_t header, uint64_t address)
{
	const struct hotspot_layout *layout = watch->layout;
	uint32_t words = process_memory_u32(watch->memory, header + layout->blob.frame_size);
	AUTO(blob_free) struct blob *blob = NEW(struct blob);

	blob->header = header;
	blob->start = follow_field(watch, header, layout->blob.code_start);
	blob->end = follow_offset(watch, header, header + layout->blob.code_end);
	blob->frame_size = words < FRAME_WORDS_MAX ? words * (uint32_t)sizeof(uint64_t) : 0;
	if (blob->start <= header || address < blob->start || address >= blob->end ||
	    !(is_nmethod(watch, header) ? read_nmethod(blob, watch)
					: read_name(watch, header, blob->name)))
		return NULL;
	return MOVE(blob);
}

/* A compile id is never given twice. An nmethod that has been unloaded loses its method. */
static bool is_still_there(const struct blob *blob, const struct reuse_watch *watch)
{
	const struct hotspot_layout *layout = watch->layout;
	uint64_t at = blob->header;

	if (follow_offset(watch, at, at + layout->blob.code_end) != blob->end ||
	    is_nmethod(watch, at) != blob_is_nmethod(blob))
		return false;
	return !blob_is_nmethod(blob) ||
	       (process_memory_u32(watch->memory, at + layout->nmethod.compile_id) ==
			blob->compile_id &&
		process_memory_u64(watch->memory, at + layout->nmethod.method) == blob->method);
}

/* The index of the first blob that ends after the address. */
static size_t find_index(const struct code_cache *cache, uint64_t address)
{
	size_t first = 0;

	for (size_t count = cache->blobs.count; count;) {
		size_t half = count / 2;
		bool before = cache->blobs.items[first + half]->end <= address;

		first += before ? half + 1 : 0;
		count = before ? count - half - 1 : half;
	}
	return first;
}

/* It takes the place of those that it overlaps. */
static void insert_blob(struct code_cache *cache, struct reuse_watch *watch, uint64_t time,
			struct blob *blob)
{
	size_t first = find_index(cache, blob->header), end = first;
	struct tenancy previous = {0};

	VECTOR_RESERVE(&cache->blobs, cache->blobs.count + 1);

	struct blob **blobs = cache->blobs.items;

	for (; end < cache->blobs.count && blobs[end]->header < blob->end; end++) {
		previous.until = MAX(previous.until, blobs[end]->tenancy.until);
		cache->bytes -= footprint(blobs[end]);
		blob_free(blobs[end]);
	}
	memmove(blobs + first + 1, blobs + end, (cache->blobs.count - end) * sizeof(struct blob *));
	cache->blobs.count = cache->blobs.count + 1 - (end - first);
	blobs[first] = blob;
	blob->tenancy = tenancy_begin(watch, TENANT_CODE, time, end > first ? &previous : NULL);
	cache->bytes += footprint(blob);
}

/*
 * A block that has been freed can keep its header while its code is overwritten, so the segment
 * map is asked again as well.
 */
static struct blob *read_again(struct code_cache *cache, struct reuse_watch *watch,
			       uint64_t address, uint64_t time, struct blob *known)
{
	const struct code_heap *heap = find_heap(cache, address);
	uint64_t header = heap ? find_header(heap, watch, address) : 0;

	if (!header)
		return NULL;
	if (known && known->header == header && is_still_there(known, watch)) {
		tenancy_extend(&known->tenancy, watch, TENANT_CODE, time);
		return known;
	}

	struct blob *blob = read_blob(watch, header, address);

	if (blob)
		insert_blob(cache, watch, time, blob);
	return blob;
}

/*
 * Code that was first read after an unloading may have taken the place of what the sample ran. It
 * has not if its compilation dates from before the sample, or if it is a stub and stubs have a heap
 * of their own.
 */
static bool was_there(const struct code_cache *cache, const struct reuse_watch *watch,
		      const struct blob *blob, uint64_t time)
{
	if (time >= blob->tenancy.from || blob->tenancy.contested)
		return time >= blob->tenancy.from;
	return blob_is_nmethod(blob) ? blob->compile_id <= reuse_watch_compiles_before(watch, time)
				     : cache->heap_count > 1;
}

struct blob *code_cache_find(struct code_cache *cache, struct reuse_watch *watch, uint64_t address,
			     uint64_t time)
{
	size_t index = find_index(cache, address);
	struct blob *blob = index < cache->blobs.count ? cache->blobs.items[index] : NULL;

	if (blob && address < blob->start)
		blob = NULL;
	if (!blob || !tenancy_lasts(&blob->tenancy, watch, TENANT_CODE, time,
				    scope_at_safepoint(&blob->scopes, address - blob->start)))
		blob = read_again(cache, watch, address, time, blob);
	return blob && was_there(cache, watch, blob, time) ? blob : NULL;
}

struct machine_code code_cache_instructions(struct code_cache *cache, struct process_memory *memory,
					    struct blob *blob)
{
	uint64_t size = blob->end - blob->start;

	if (!blob->code && size <= CODE_SIZE_MAX) {
		AUTO_FREE uint8_t *copy = xmalloc(size);

		if (process_memory_read(memory, blob->start, copy, size)) {
			blob->code = MOVE(copy);
			cache->bytes += size;
		}
	}
	return x86_code_over(cursor_over(blob->code, blob->code ? size : 0));
}
