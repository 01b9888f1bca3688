#include "daemon/binaries/keeper.h"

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

struct keeper {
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

struct error *keeper_new(struct store *store, bool shared, struct keeper **ret)
{
	struct store_entries entries = {0};
	struct keeper *keeper = *ret = NEW(struct keeper);

	keeper->store = store;
	keeper->shared = shared;
	pthread_mutex_init(&keeper->removing, NULL);
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->work, NULL);
	pthread_cond_init(&keeper->done, NULL);
	if (shared)
		return NULL;
	TRY(store_discard_drafts(store));

	struct error *error = store_list(store, &entries);

	VECTOR_EACH(entry, &entries)
		keeper->bytes += entry->bytes;
	VECTOR_CLEAR(&entries);
	return error;
}

static void holding_free(struct holding *holding)
{
	binary_unref(holding->source);
	error_free(holding->failure);
	free(holding);
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->stopping = true;
	pthread_cond_signal(&keeper->work);
	pthread_mutex_unlock(&keeper->lock);
	if (keeper->started)
		pthread_join(keeper->thread, NULL);

	HASH_DESTROY(keeper->holdings, holding_free);
	buffer_clear(&keeper->kallsyms);
	pthread_cond_destroy(&keeper->work);
	pthread_cond_destroy(&keeper->done);
	pthread_mutex_destroy(&keeper->lock);
	pthread_mutex_destroy(&keeper->removing);
	free(keeper);
}

static struct holding *find(const struct keeper *keeper, const struct build_id *id)
{
	struct holding *holding;

	HASH_FIND(hh, keeper->holdings, id->bytes, sizeof(id->bytes), holding);
	return holding;
}

static struct holding *pin(struct keeper *keeper, const struct build_id *id)
{
	struct holding *holding = find(keeper, id);

	if (!holding) {
		holding = NEW(struct holding);
		holding->id = *id;
		HASH_ADD(hh, keeper->holdings, id.bytes, sizeof(id->bytes), holding);
	}
	holding->pins++;
	return holding;
}

static void drop_if_unused(struct keeper *keeper, struct holding *holding)
{
	if (holding->pins || holding->busy)
		return;
	if (holding->queued)
		DL_DELETE(keeper->queue, holding);
	HASH_DEL(keeper->holdings, holding);
	holding_free(holding);
	pthread_cond_broadcast(&keeper->done);
}

static void enqueue(struct keeper *keeper, struct holding *holding)
{
	if (!holding->queued)
		DL_APPEND(keeper->queue, holding);
	holding->queued = true;
}

uint64_t keeper_begin_change(struct keeper *keeper, const struct build_id *id)
{
	HOLD(&keeper->removing);

	return store_entry_size(keeper->store, id);
}

void keeper_end_change(struct keeper *keeper, const struct build_id *id, uint64_t size_before)
{
	keeper->bytes += store_entry_size(keeper->store, id) - size_before;
}

static struct error *store_binary(struct keeper *keeper, struct binary *binary, bool verified,
				  bool durable)
{
	const struct mmap_record *origin = &binary->origin;

	if (binary->kind == BINARY_MISSING || binary->nameless)
		return error_new(ERROR_FAILED, "It had gone, or could not be read.");
	if (binary->jit)
		return jit_source_follow(binary->jit, keeper->store, durable);
	if (binary->kind == BINARY_KERNEL || binary->kind == BINARY_KERNEL_MODULE)
		return kernel_symbols_store(keeper->store, origin, &keeper->kallsyms);
	return elf_copy_store(binary, keeper->store, verified);
}

/* Releases the lock meanwhile. */
static void work_on(struct keeper *keeper, struct holding *holding)
{
	AUTO(binary_unref) struct binary *binary = binary_ref(holding->source);
	AUTO_FREE char *path = text_printable(binary->origin.path);
	bool verified = binary->verified, durable = holding->flushing;

	DL_DELETE(keeper->queue, holding);
	holding->queued = holding->flushing = false;
	holding->busy = true;
	pthread_mutex_unlock(&keeper->lock);

	uint64_t size_before = keeper_begin_change(keeper, &binary->id);
	struct error *error = store_binary(keeper, binary, verified, durable);

	keeper_end_change(keeper, &binary->id, size_before);
	pthread_mutex_lock(&keeper->lock);
	holding->busy = false;
	holding->stored |= !error;
	binary->verified |= !error;
	error_free(holding->failure);
	holding->failure = error_context(error, "Can't keep a copy of %s", path);
	if (!error && !binary->jit && !holding->queued)
		binary_unref(MOVE(holding->source));
	pthread_cond_broadcast(&keeper->done);
	drop_if_unused(keeper, holding);
}

static void follow_jit_files(struct keeper *keeper)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (!keeper->next_follow || now < keeper->next_follow)
		return;
	keeper->next_follow = 0;
	for (struct holding *holding = keeper->holdings; holding; holding = holding->hh.next)
		if (holding->source && holding->source->jit) {
			enqueue(keeper, holding);
			keeper->next_follow = now + FOLLOW_INTERVAL;
		}
}

static void await_work(struct keeper *keeper)
{
	struct timespec deadline = {(time_t)(keeper->next_follow / NS_PER_S),
				    (long)(keeper->next_follow % NS_PER_S)};

	buffer_clear(&keeper->kallsyms);
	if (keeper->next_follow)
		pthread_cond_clockwait(&keeper->work, &keeper->lock, CLOCK_MONOTONIC, &deadline);
	else
		pthread_cond_wait(&keeper->work, &keeper->lock);
}

static void *keeper_main(void *argument)
{
	struct keeper *keeper = argument;
	HOLD(&keeper->lock);

	pthread_setname_np(pthread_self(), "tracerd-store");
	while (!keeper->stopping) {
		follow_jit_files(keeper);
		if (keeper->queue)
			work_on(keeper, keeper->queue);
		else
			await_work(keeper);
	}
	return NULL;
}

/* Returns an errno. */
static int wake_thread(struct keeper *keeper)
{
	int number =
		keeper->started ? 0 : pthread_create(&keeper->thread, NULL, keeper_main, keeper);

	keeper->started = !number;
	pthread_cond_signal(&keeper->work);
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
	struct keeper *keeper = binary->catalog->keeper;

	if (!id.size)
		return;

	HOLD(&keeper->lock);
	struct holding *holding = pin(keeper, &id);

	if (!has_more_to_give(binary, holding))
		return;
	binary_unref(holding->source);
	holding->source = binary_ref(binary);
	if (binary->jit && !keeper->next_follow)
		keeper->next_follow = clock_now(CLOCK_MONOTONIC) + FOLLOW_INTERVAL;
	enqueue(keeper, holding);
	wake_thread(keeper);
}

void catalog_pin(struct catalog *catalog, const struct build_id *id)
{
	HOLD(&catalog->keeper->lock);

	if (id->size)
		pin(catalog->keeper, id);
}

void catalog_unpin(struct catalog *catalog, const struct build_id *id)
{
	HOLD(&catalog->keeper->lock);
	struct holding *holding = find(catalog->keeper, id);

	if (holding && holding->pins) {
		holding->pins--;
		drop_if_unused(catalog->keeper, holding);
	}
}

struct error *catalog_flush(struct catalog *catalog, const struct build_id *ids, size_t count)
{
	struct keeper *keeper = catalog->keeper;
	struct error *first = NULL;
	struct holding *holding;
	HOLD(&keeper->lock);

	for (size_t i = 0; i < count; i++)
		if ((holding = find(keeper, &ids[i])) && holding->source &&
		    (holding->source->jit || !holding->busy)) {
			holding->flushing = true;
			enqueue(keeper, holding);
		}
	if (keeper->queue && (errno = wake_thread(keeper)))
		return error_errno("Can't start the thread that stores binaries");
	for (size_t i = 0; i < count; i++) {
		while ((holding = find(keeper, &ids[i])) && (holding->queued || holding->busy))
			pthread_cond_wait(&keeper->done, &keeper->lock);
		if (!first && holding && holding->failure)
			first = error_copy(holding->failure);
	}
	return first;
}

static bool is_held(struct keeper *keeper, const struct build_id *id)
{
	HOLD(&keeper->lock);

	return find(keeper, id);
}

static struct error *remove_unless_held(struct keeper *keeper, const struct build_id *id)
{
	HOLD(&keeper->removing);

	if (is_held(keeper, id))
		return NULL;

	uint64_t size_before = store_entry_size(keeper->store, id);
	struct error *error = store_remove(keeper->store, id);

	keeper_end_change(keeper, id, size_before);
	return error;
}

static int compare_ids(const void *a, const void *b)
{
	return memcmp(((const struct build_id *)a)->bytes, ((const struct build_id *)b)->bytes,
		      BUILD_ID_MAX);
}

struct error *catalog_sweep(struct catalog *catalog, const struct build_id *needed, size_t count)
{
	struct keeper *keeper = catalog->keeper;
	struct store_entries entries = {0};

	if (keeper->shared)
		return NULL;

	AUTO_FREE struct build_id *sorted = xcalloc(count + 1, sizeof(*needed));
	struct error *first = store_list(keeper->store, &entries);

	if (count)
		memcpy(sorted, needed, count * sizeof(*needed));
	qsort(sorted, count, sizeof(*sorted), compare_ids);
	VECTOR_EACH(entry, &entries) {
		if (bsearch(&entry->id, sorted, count, sizeof(*sorted), compare_ids))
			continue;

		AUTO(error_free) struct error *error = remove_unless_held(keeper, &entry->id);

		if (!first)
			first = MOVE(error);
	}
	VECTOR_CLEAR(&entries);
	return first;
}

uint64_t catalog_store_size(struct catalog *catalog)
{
	/* What others have put into the store is not counted, but is taken off when it goes. */
	return (uint64_t)MAX((int64_t)catalog->keeper->bytes, 0);
}
