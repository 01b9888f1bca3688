#include "client/digest/digest_cache.h"

#include "client/digest/cache_directory.h"
#include "client/digest/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>
#include <zstd.h>

#define DEFAULT_SIZE GIB
#define DIGEST_SIZE_MAX (64 * MIB)
/* A file's times are this coarse, so one that is younger could change again and keep them. */
#define FILE_TIME_TICK (20 * NS_PER_MS)

struct digest_cache {
	struct cache_directory directory;
	const struct reading_plan *plan;
	bool by_time;
	XXH128_hash_t query; /* of the program, the options and the grouping */
};

static void add_texts(struct buffer *out, const struct strings *texts)
{
	buffer_add_u64(out, texts->count);
	VECTOR_EACH(text, texts)
		buffer_add(out, *text, strlen(*text) + 1);
}

static void add_ids(struct buffer *out, const struct task_ids *ids)
{
	buffer_add_u64(out, ids->count);
	buffer_add(out, ids->items, ids->count * sizeof(*ids->items));
}

static void add_status(struct buffer *out, const struct stat *status)
{
	const uint64_t words[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
				  timespec_to_ns(status->st_mtim), timespec_to_ns(status->st_ctim)};

	buffer_add(out, words, sizeof(words));
}

/* Where binaries are looked for is no part of it, since each address is checked when it is used. */
static void add_query(struct buffer *out, const struct reading_options *options,
		      const struct grouping *grouping)
{
	const uint64_t words[] = {
		grouping->examination, grouping->step,	     grouping->by_cpu, grouping->by_stack,
		grouping->by_inlined,  grouping->by_address, options->frames,  options->no_inline,
		options->branches,     options->has_cpus,
	};

	buffer_add(out, words, sizeof(words));
	buffer_add(out, &options->cpus, sizeof(options->cpus));
	add_ids(out, &options->pids);
	add_ids(out, &options->tids);
	add_texts(out, &options->comms);
	add_texts(out, &options->events);
}

static uint64_t size_wanted(struct recording_summary *summary)
{
	const char *text = getenv("TRACERD_CACHE_SIZE");
	uint64_t size = DEFAULT_SIZE;
	struct error *error = text && *text ? size_parse(text, &size) : NULL;

	if (error)
		summary_warn(summary, error_context(error, "TRACERD_CACHE_SIZE is ignored"));
	return error ? DEFAULT_SIZE : size;
}

struct digest_cache *digest_cache_open(struct file_context *context,
				       const struct grouping *grouping)
{
	AUTO_CLEAR(buffer_clear) struct buffer query = {0};
	AUTO_FREE char *path = user_cache_path("digests");
	uint64_t size = size_wanted(&context->summary);
	struct stat program;

	if (!path || !size || stat("/proc/self/exe", &program) < 0)
		return NULL;
	add_status(&query, &program);
	add_query(&query, context->options, grouping);

	struct digest_cache *cache = NEW(struct digest_cache);

	cache_directory_init(&cache->directory, path, size);
	cache->plan = &context->plan;
	cache->by_time = grouping->step;
	cache->query = XXH3_128bits(query.data, query.size);
	return cache;
}

void digest_cache_close(struct digest_cache *cache)
{
	cache_directory_clear(&cache->directory);
	free(cache);
}

bool digest_cache_key(const struct digest_cache *cache, const struct planned_file *planned,
		      struct cache_key *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer key = {0};
	struct stat status;

	/* The size tells of perf's directory form, and of a file that was spooled from a stream. */
	if (planned->unfinished || planned->is_stream ||
	    fstat(perfdata_reader_fd(planned->reader), &status) < 0 ||
	    (uint64_t)status.st_size != planned->size ||
	    clock_now(CLOCK_REALTIME) - timespec_to_ns(status.st_ctim) < FILE_TIME_TICK)
		return false;
	buffer_add(&key, &cache->query, sizeof(cache->query));
	add_status(&key, &status);
	buffer_add_u64(&key, planned->fingerprint);
	/* Buckets go by steady time, which follows the steps of the clock in later files. */
	if (cache->by_time)
		buffer_add_u64(&key, plan_time(cache->plan, planned, 0));

	XXH128_hash_t hash = XXH3_128bits(key.data, key.size);

	*ret = (struct cache_key){{hash.high64, hash.low64}};
	return true;
}

static struct short_text name_of(const struct cache_key *key)
{
	struct short_text name;

	(void)snprintf(name.text, sizeof(name.text), "%016" PRIx64 "%016" PRIx64, key->words[0],
		       key->words[1]);
	return name;
}

bool digest_cache_load(const struct digest_cache *cache, const struct planned_file *planned,
		       const struct cache_key *key, struct buffer *entry, struct cursor *digest)
{
	AUTO_CLEAR(buffer_clear) struct buffer frame = {0};
	struct cache_header header;

	if (!cache_directory_read(&cache->directory, name_of(key).text, DIGEST_SIZE_MAX, &frame))
		return false;

	size_t size = ZSTD_getFrameContentSize(frame.data, frame.size);

	if (size > DIGEST_SIZE_MAX + sizeof(header) ||
	    ZSTD_decompress(buffer_reserve(entry, size), size, frame.data, frame.size) != size)
		return false;
	*digest = cursor_over(entry->data, size);
	cursor_copy(digest, &header, sizeof(header));
	return memcmp(&header.key, key, sizeof(*key)) == 0 &&
	       intervals_cover(&planned->fresh, header.extent.from, header.extent.to) &&
	       digest_is_valid(*digest, perfdata_reader_info(planned->reader)->events.count);
}

size_t digest_cache_size_max(const struct digest_cache *cache)
{
	return MIN(DIGEST_SIZE_MAX, MAX(cache->directory.size_max, MIB));
}

void digest_cache_store(struct digest_cache *cache, const struct cache_header *header,
			const struct buffer *digest)
{
	size_t size = sizeof(*header) + digest->size;
	AUTO_FREE char *frame = xmalloc(ZSTD_compressBound(size));
	ZSTD_outBuffer out = {frame, ZSTD_compressBound(size), 0};
	ZSTD_CCtx *compressor = ZSTD_createCCtx();

	if (!compressor)
		return;
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, true);
	ZSTD_CCtx_setPledgedSrcSize(compressor, size);
	ZSTD_compressStream2(compressor, &out, &(ZSTD_inBuffer){header, sizeof(*header), 0},
			     ZSTD_e_continue);
	if (ZSTD_compressStream2(compressor, &out, &(ZSTD_inBuffer){digest->data, digest->size, 0},
				 ZSTD_e_end) == 0)
		cache_directory_write(&cache->directory, name_of(&header->key).text, frame,
				      out.pos);
	ZSTD_freeCCtx(compressor);
}

void digest_cache_remove(struct digest_cache *cache, const struct cache_key *key)
{
	cache_directory_remove(&cache->directory, name_of(key).text);
}
