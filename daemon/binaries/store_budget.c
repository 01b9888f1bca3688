#include "daemon/binaries/store_budget.h"

#include "daemon/binaries/lock.h"

/* Of the disk above min-free, the store leaves recordings as much as it takes, up to this. */
#define DISK_LEFT_FOR_RECORDINGS GIB

struct store_budget {
	struct store *store;
	pthread_mutex_t lock;
	struct store_limits limits;
	int64_t used; /* below 0 once what others have put into the store is removed */
	uint64_t reserved;
	uint64_t changes_begun, changes_ended;
};

struct room {
	uint64_t bytes;
	const char *limit, *cure;
};

struct store_budget *store_budget_new(struct store *store)
{
	struct store_budget *budget = NEW(struct store_budget);

	budget->store = store;
	budget->limits = (struct store_limits){.size = UINT64_MAX, .share = UINT64_MAX};
	pthread_mutex_init(&budget->lock, NULL);
	return budget;
}

void store_budget_free(struct store_budget *budget)
{
	if (!budget)
		return;
	pthread_mutex_destroy(&budget->lock);
	free(budget);
}

void store_budget_set_limits(struct store_budget *budget, const struct store_limits *limits)
{
	HOLD(&budget->lock);

	budget->limits = *limits;
}

static uint64_t taken(const struct store_budget *budget)
{
	return (uint64_t)MAX(budget->used, 0) + budget->reserved;
}

uint64_t store_budget_used(struct store_budget *budget)
{
	HOLD(&budget->lock);

	return taken(budget);
}

struct error *store_budget_recount(struct store_budget *budget, struct store_entries *out)
{
	pthread_mutex_lock(&budget->lock);

	uint64_t ended = budget->changes_ended, total = 0;

	pthread_mutex_unlock(&budget->lock);
	TRY(store_list(budget->store, out));
	VECTOR_EACH(entry, out)
		total += entry->bytes;

	HOLD(&budget->lock);

	if (budget->changes_begun == ended)
		budget->used = (int64_t)total;
	return NULL;
}

struct store_change store_change_begin(struct store_budget *budget, const struct build_id *id)
{
	pthread_mutex_lock(&budget->lock);
	budget->changes_begun++;
	pthread_mutex_unlock(&budget->lock);
	return (struct store_change){.budget = budget,
				     .store = budget->store,
				     .id = *id,
				     .size_before = store_entry_size(budget->store, id)};
}

void store_change_end(struct store_change *change)
{
	struct store_budget *budget = change->budget;
	uint64_t size = store_entry_size(change->store, &change->id);
	HOLD(&budget->lock);

	budget->used += (int64_t)(size - change->size_before);
	budget->reserved -= change->reserved;
	budget->changes_ended++;
}

static uint64_t less(uint64_t amount, uint64_t part)
{
	return amount - MIN(amount, part);
}

static struct room find_room(const struct store_budget *budget, uint64_t free_space)
{
	uint64_t size = taken(budget);
	uint64_t spare = less(free_space, budget->limits.min_free + budget->reserved);
	const struct room rooms[] = {
		{less(budget->limits.size, size), "store-size", "Raise store-size."},
		{less(budget->limits.share, size), "max-size", "Raise max-size."},
		{MAX(less(spare, size) / 2, less(spare, DISK_LEFT_FOR_RECORDINGS)),
		 budget->limits.min_free ? "min-free" : "the disk", "Free some disk space."},
	};
	struct room least = rooms[0];

	for (size_t i = 1; i < ARRAY_SIZE(rooms); i++)
		if (rooms[i].bytes < least.bytes)
			least = rooms[i];
	return least;
}

static struct room current_room(const struct store_change *change)
{
	uint64_t free_space = store_free_space(change->store);
	HOLD(&change->budget->lock);

	return find_room(change->budget, free_space);
}

uint64_t store_change_room(const struct store_change *change)
{
	return current_room(change).bytes;
}

static struct error *refusal(struct room room)
{
	struct error *error = error_new(
		ERROR_FAILED, "It does not fit in the binary store, to which %s leaves %s.",
		room.limit, size_format(room.bytes).text);

	error->number = STORE_FULL;
	return error_hint(error, "Its frames have names only while it stays in place. %s",
			  room.cure);
}

struct error *store_change_refuse(const struct store_change *change)
{
	return refusal(current_room(change));
}

struct error *store_change_reserve(struct store_change *change, uint64_t bytes)
{
	uint64_t free_space = store_free_space(change->store);
	HOLD(&change->budget->lock);
	struct room room = find_room(change->budget, free_space);

	bytes += change->size_before || change->reserved ? 0 : STORE_ENTRY_OVERHEAD;
	if (bytes > room.bytes)
		return refusal(room);
	change->reserved += bytes;
	change->budget->reserved += bytes;
	return NULL;
}

struct error *store_change_add(struct store_change *change, enum store_item item, const void *data,
			       size_t size)
{
	TRY(store_change_reserve(change, ALIGN_UP(size, STORE_BLOCK_SIZE)));
	return store_add_bytes(change->store, &change->id, item, data, size);
}
