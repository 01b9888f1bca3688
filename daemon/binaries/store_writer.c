#include "daemon/binaries/store_writer.h"

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/binaries/draft.h"
#include "daemon/binaries/binary.h"
#include "daemon/binaries/elf_copy.h"
#include "daemon/binaries/jit_source.h"
#include "daemon/binaries/kernel_symbols.h"
#include "daemon/binaries/lock.h"

#include <errno.h>
#include <utlist.h>

#define FOLLOW_INTERVAL (500 * NS_PER_MS)

/* An entry of the store that is pinned, or is being written. */
struct holding {
	struct build_id id;
	size_t pins;
	struct binary *source; /* until it is stored; a JIT file's stays, since it grows */
	bool stored, queued, busy;
	bool flushing;	       /* somebody waits for it to be on the disk */
	struct error *failure; /* of the last attempt */
	UT_hash_handle hh;
	struct holding *prev, *next;
};

struct store_writer {
	struct store *store;
	bool shared;
	_Atomic uint64_t bytes;
	pthread_mutex_t removing; /* from seeing that an entry has no pin until it has gone */

	pthread_mutex_t lock;
	pthread_cond_t work, done;
	pthread_t thread;
	bool started, stopping;
	struct holding *holdings, *queue;
	uint64_t next_follow; /* CLOCK_MONOTONIC; 0 while no JIT file is pinned */

	struct buffer kallsyms; /* the thread's own; kept only while it has work */
};

struct error *store_writer_new(struct store *store, bool shared, struct store_writer **ret)
{
	struct store_entries entries = {0};
	struct store_writer *store_writer = *ret = NEW(struct store_writer);

	store_writer->store = store;
	store_writer->shared = shared;
	pthread_mutex_init(&store_writer->removing, NULL);
	pthread_mutex_init(&store_writer->lock, NULL);
	pthread_cond_init(&store_writer->work, NULL);
	pthread_cond_init(&store_writer->done, NULL);
	if (shared)
		return NULL;
	TRY(store_discard_drafts(store));

	struct error *error = store_list(store, &entries);

	VECTOR_EACH(entry, &entries)
		store_writer->bytes += entry->bytes;
	VECTOR_CLEAR(&entries);
	return error;
}

static void holding_free(struct holding *holding)
{
	binary_unref(holding->source);
	error_free(holding->failure);
	free(holding);
}

void store_writer_free(struct store_writer *store_writer)
{
	if (!store_writer)
		return;
	pthread_mutex_lock(&store_writer->lock);
	store_writer->stopping = true;
	pthread_cond_signal(&store_writer->work);
	pthread_mutex_unlock(&store_writer->lock);
	if (store_writer->started)
		pthread_join(store_writer->thread, NULL);

	HASH_DESTROY(store_writer->holdings, holding_free);
	buffer_clear(&store_writer->kallsyms);
	pthread_cond_destroy(&store_writer->work);
	pthread_cond_destroy(&store_writer->done);
	pthread_mutex_destroy(&store_writer->lock);
	pthread_mutex_destroy(&store_writer->removing);
	free(store_writer);
}

static struct holding *find(const struct store_writer *store_writer, const struct build_id *id)
{
	struct holding *holding;

	HASH_FIND(hh, store_writer->holdings, id->bytes, sizeof(id->bytes), holding);
	return holding;
}

static struct holding *pin(struct store_writer *store_writer, const struct build_id *id)
{
	struct holding *holding = find(store_writer, id);

	if (!holding) {
		holding = NEW(struct holding);
		holding->id = *id;
		HASH_ADD(hh, store_writer->holdings, id.bytes, sizeof(id->bytes), holding);
	}
	holding->pins++;
	return holding;
}

static void drop_if_unused(struct store_writer *store_writer, struct holding *holding)
{
	if (holding->pins || holding->busy)
		return;
	if (holding->queued)
		DL_DELETE(store_writer->queue, holding);
	HASH_DEL(store_writer->holdings, holding);
	holding_free(holding);
	pthread_cond_broadcast(&store_writer->done);
}

static void enqueue(struct store_writer *store_writer, struct holding *holding)
{
	if (!holding->queued)
		DL_APPEND(store_writer->queue, holding);
	holding->queued = true;
}

uint64_t store_writer_begin_change(struct store_writer *store_writer, const struct build_id *id)
{
	HOLD(&store_writer->removing);

	return store_entry_size(store_writer->store, id);
}

void store_writer_end_change(struct store_writer *store_writer, const struct build_id *id, uint64_t size_before)
{
	store_writer->bytes += store_entry_size(store_writer->store, id) - size_before;
}

static struct error *store_binary(struct store_writer *store_writer, struct binary *binary, bool verified,
				  bool durable)
{
	const struct mmap_record *origin = &binary->origin;

	if (binary->kind == BINARY_MISSING || binary->nameless)
		return error_new(ERROR_FAILED, "It had gone, or could not be read.");
	if (binary->jit)
		return jit_source_follow(binary->jit, store_writer->store, durable);
	if (binary->kind == BINARY_KERNEL || binary->kind == BINARY_KERNEL_MODULE)
		return kernel_symbols_store(store_writer->store, origin, &store_writer->kallsyms);
	return elf_copy_store(binary, store_writer->store, verified);
}

/* Releases the lock meanwhile. */
static void work_on(struct store_writer *store_writer, struct holding *holding)
{
	AUTO(binary_unref) struct binary *binary = binary_ref(holding->source);
	AUTO_FREE char *path = text_printable(binary->origin.path);
	bool verified = binary->verified, durable = holding->flushing;

	DL_DELETE(store_writer->queue, holding);
	holding->queued = holding->flushing = false;
	holding->busy = true;
	pthread_mutex_unlock(&store_writer->lock);

	uint64_t size_before = store_writer_begin_change(store_writer, &binary->id);
	struct error *error = store_binary(store_writer, binary, verified, durable);

	store_writer_end_change(store_writer, &binary->id, size_before);
	pthread_mutex_lock(&store_writer->lock);
	holding->busy = false;
	holding->stored |= !error;
	binary->verified |= !error;
	error_free(holding->failure);
	holding->failure = error_context(error, "Can't keep a copy of %s", path);
	if (!error && !binary->jit && !holding->queued)
		binary_unref(MOVE(holding->source));
	pthread_cond_broadcast(&store_writer->done);
	drop_if_unused(store_writer, holding);
}

static void follow_jit_files(struct store_writer *store_writer)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (!store_writer->next_follow || now < store_writer->next_follow)
		return;
	store_writer->next_follow = 0;
	for (struct holding *holding = store_writer->holdings; holding; holding = holding->hh.next)
		if (holding->source && holding->source->jit) {
			enqueue(store_writer, holding);
			store_writer->next_follow = now + FOLLOW_INTERVAL;
		}
}

static void await_work(struct store_writer *store_writer)
{
	struct timespec deadline = {(time_t)(store_writer->next_follow / NS_PER_S),
				    (long)(store_writer->next_follow % NS_PER_S)};

	buffer_clear(&store_writer->kallsyms);
	if (store_writer->next_follow)
		pthread_cond_clockwait(&store_writer->work, &store_writer->lock, CLOCK_MONOTONIC, &deadline);
	else
		pthread_cond_wait(&store_writer->work, &store_writer->lock);
}

static void *store_writer_main(void *argument)
{
	struct store_writer *store_writer = argument;
	HOLD(&store_writer->lock);

	pthread_setname_np(pthread_self(), "tracerd-store");
	while (!store_writer->stopping) {
		follow_jit_files(store_writer);
		if (store_writer->queue)
			work_on(store_writer, store_writer->queue);
		else
			await_work(store_writer);
	}
	return NULL;
}

/* Returns an errno. */
static int wake_thread(struct store_writer *store_writer)
{
	int number =
		store_writer->started ? 0 : pthread_create(&store_writer->thread, NULL, store_writer_main, store_writer);

	store_writer->started = !number;
	pthread_cond_signal(&store_writer->work);
	return number;
}

/* Of two files with one id, the one that was not stripped is the one to keep. */
static bool has_more_to_give(const struct binary *binary, const struct holding *holding)
{
	if (holding->source)
		return holding->source != binary &&
		       (holding->failure ||
			(binary->symbols_digest && !holding->source->symbols_digest));
	return !holding->stored || (binary->symbols_digest && !binary->verified);
}

void binary_pin(struct binary *binary)
{
	struct build_id id = binary_identify(binary);
	struct store_writer *store_writer = binary->catalog->store_writer;

	if (!id.size)
		return;

	HOLD(&store_writer->lock);
	struct holding *holding = pin(store_writer, &id);

	if (!has_more_to_give(binary, holding))
		return;
	binary_unref(holding->source);
	holding->source = binary_ref(binary);
	if (binary->jit && !store_writer->next_follow)
		store_writer->next_follow = clock_now(CLOCK_MONOTONIC) + FOLLOW_INTERVAL;
	enqueue(store_writer, holding);
	wake_thread(store_writer);
}

void catalog_pin(struct catalog *catalog, const struct build_id *id)
{
	HOLD(&catalog->store_writer->lock);

	if (id->size)
		pin(catalog->store_writer, id);
}

void catalog_unpin(struct catalog *catalog, const struct build_id *id)
{
	HOLD(&catalog->store_writer->lock);
	struct holding *holding = find(catalog->store_writer, id);

	if (holding && holding->pins) {
		holding->pins--;
		drop_if_unused(catalog->store_writer, holding);
	}
}

struct error *catalog_flush(struct catalog *catalog, const struct build_id *ids, size_t count)
{
	struct store_writer *store_writer = catalog->store_writer;
	struct error *first = NULL;
	struct holding *holding;
	HOLD(&store_writer->lock);

	for (size_t i = 0; i < count; i++)
		if ((holding = find(store_writer, &ids[i])) && holding->source &&
		    (holding->source->jit || !holding->busy)) {
			holding->flushing = true;
			enqueue(store_writer, holding);
		}
	if (store_writer->queue && (errno = wake_thread(store_writer)))
		return error_errno("Can't start the thread that stores binaries");
	for (size_t i = 0; i < count; i++) {
		while ((holding = find(store_writer, &ids[i])) && (holding->queued || holding->busy))
			pthread_cond_wait(&store_writer->done, &store_writer->lock);
		if (!first && holding && holding->failure)
			first = error_copy(holding->failure);
	}
	return first;
}

static bool is_held(struct store_writer *store_writer, const struct build_id *id)
{
	HOLD(&store_writer->lock);

	return find(store_writer, id);
}

static struct error *remove_unless_held(struct store_writer *store_writer, const struct build_id *id)
{
	HOLD(&store_writer->removing);

	if (is_held(store_writer, id))
		return NULL;

	uint64_t size_before = store_entry_size(store_writer->store, id);
	struct error *error = store_remove(store_writer->store, id);

	store_writer_end_change(store_writer, id, size_before);
	return error;
}

static int compare_ids(const void *a, const void *b)
{
	return memcmp(((const struct build_id *)a)->bytes, ((const struct build_id *)b)->bytes,
		      BUILD_ID_MAX);
}

struct error *catalog_sweep(struct catalog *catalog, const struct build_id *needed, size_t count)
{
	struct store_writer *store_writer = catalog->store_writer;
	struct store_entries entries = {0};

	if (store_writer->shared)
		return NULL;

	AUTO_FREE struct build_id *sorted = xcalloc(count + 1, sizeof(*needed));
	struct error *first = store_list(store_writer->store, &entries);

	if (count)
		memcpy(sorted, needed, count * sizeof(*needed));
	qsort(sorted, count, sizeof(*sorted), compare_ids);
	VECTOR_EACH(entry, &entries) {
		if (bsearch(&entry->id, sorted, count, sizeof(*sorted), compare_ids))
			continue;

		AUTO(error_free) struct error *error = remove_unless_held(store_writer, &entry->id);

		if (!first)
			first = MOVE(error);
	}
	VECTOR_CLEAR(&entries);
	return first;
}

uint64_t catalog_store_size(struct catalog *catalog)
{
	/* What others have put into the store is not counted, but is taken off when it goes. */
	return (uint64_t)MAX((int64_t)catalog->store_writer->bytes, 0);
}
