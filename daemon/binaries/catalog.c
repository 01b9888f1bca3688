#include "daemon/binaries/catalog.h"

#include "common/base/text.h"
#include "common/binaries/draft.h"
#include "daemon/binaries/binary_table.h"
#include "daemon/binaries/lock.h"
#include "daemon/binaries/mapping_binary.h"
#include "daemon/binaries/store_writer.h"

#include <sys/resource.h>

#define DESCRIPTORS_MAX 4096
#define LOOKUPS_AT_ONCE 4

static struct error *take_stock(struct catalog *catalog)
{
	struct store_entries entries = {0};

	TRY(store_discard_drafts(catalog->store));

	struct error *error = store_budget_recount(catalog->budget, &entries);

	VECTOR_CLEAR(&entries);
	return error;
}

struct error *catalog_open(const struct catalog_config *config, struct catalog **ret)
{
	AUTO(catalog_close) struct catalog *catalog = NEW(struct catalog);
	struct rlimit files = {0};

	pthread_mutex_init(&catalog->lock, NULL);
	sem_init(&catalog->lookups, 0, LOOKUPS_AT_ONCE);
	getrlimit(RLIMIT_NOFILE, &files);
	catalog->descriptors_max = MIN(files.rlim_cur / 4, DESCRIPTORS_MAX);
	catalog->shared = config->shared;
	catalog->readers = reader_pool_new();
	TRY(store_open(config->store_path, true, &catalog->store));
	catalog->budget = store_budget_new(catalog->store);
	/* Whoever shares a store records once, and has no later chance to finish a copy. */
	catalog->store_writer = store_writer_new(catalog->budget, config->shared);
	if (!config->shared)
		TRY(take_stock(catalog));
	*ret = MOVE(catalog);
	return NULL;
}

void catalog_close(struct catalog *catalog)
{
	if (!catalog)
		return;
	store_writer_free(catalog->store_writer);
	binary_table_clear(catalog);
	reader_pool_free(catalog->readers);
	store_budget_free(catalog->budget);
	store_close(catalog->store);
	sem_destroy(&catalog->lookups);
	pthread_mutex_destroy(&catalog->lock);
	free(catalog);
}

const struct store *catalog_store(const struct catalog *catalog)
{
	return catalog->store;
}

struct binary *catalog_notice_mapping(struct catalog *catalog, const struct mmap_record *mmap,
				      uint64_t wall_time)
{
	return mapping_binary(catalog, mmap, wall_time, false);
}

struct binary *catalog_notice_jit_map(struct catalog *catalog, int32_t pid, uint64_t wall_time)
{
	return jit_map_binary(catalog, pid, wall_time);
}

struct binary *binary_resolve(struct binary *noticed, const char *session)
{
	struct binary *binary = noticed;

	if (noticed && noticed->kind == BINARY_PENDING) {
		binary = mapping_binary(noticed->catalog, &noticed->origin, noticed->wall_time,
					true);
		binary_unref(noticed);
	}
	if (!binary)
		return NULL;

	HOLD(&binary->catalog->lock);

	if (!strings_contain(&binary->sessions, session))
		strings_add(&binary->sessions, session);
	return binary;
}

struct binary *catalog_add_generated(struct catalog *catalog, const struct build_id *id,
				     struct generated_file *file)
{
	HOLD(&catalog->lock);
	struct binary *binary = binary_table_make(
		catalog, &(struct binary_key){.kind = BINARY_GENERATED},
		&(struct mmap_record){.path = "the names of interpreted functions"});

	binary->identified = true;
	binary->id = *id;
	binary->generated = file;
	return binary;
}

struct error *catalog_find_file(struct catalog *catalog, int32_t pid, const char *path,
				struct target_file *ret)
{
	*ret = TARGET_FILE(catalog->readers, subject_of_path(pid, path), NULL);
	TRY(target_file_find_path(ret, pid, path));
	*ret = target_file_borrow(catalog->readers, ret->fd);
	return NULL;
}

char *catalog_stalled_file(struct catalog *catalog, const char *session)
{
	if (!reader_pool_is_stalled(catalog->readers, NULL))
		return NULL;

	HOLD(&catalog->lock);

	for (const struct binary *binary = catalog->binaries; binary; binary = binary->hh.next)
		if (strings_contain(&binary->sessions, session) &&
		    reader_pool_is_stalled(catalog->readers, &binary->subject))
			return text_printable(binary->origin.path);
	return NULL;
}

void binary_pin(struct binary *binary)
{
	struct build_id id = binary_identify(binary);

	if (id.size)
		store_writer_pin(binary->catalog->store_writer, &id, binary);
}

void catalog_pin(struct catalog *catalog, const struct build_id *id)
{
	if (id->size)
		store_writer_pin(catalog->store_writer, id, NULL);
}

void catalog_unpin(struct catalog *catalog, const struct build_id *id)
{
	store_writer_unpin(catalog->store_writer, id);
}

struct error *catalog_flush(struct catalog *catalog, const struct build_id *ids, size_t count)
{
	TRY(store_writer_flush(catalog->store_writer, ids, count));
	return count ? reader_pool_warning(catalog->readers) : NULL;
}

struct error *catalog_sweep(struct catalog *catalog, const struct build_id *needed, size_t count)
{
	return catalog->shared ? NULL : store_writer_sweep(catalog->store_writer, needed, count);
}

void catalog_set_limits(struct catalog *catalog, const struct store_limits *limits)
{
	if (!catalog->shared)
		store_budget_set_limits(catalog->budget, limits);
}

uint64_t catalog_store_size(struct catalog *catalog)
{
	return store_budget_used(catalog->budget);
}
