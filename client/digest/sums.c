#include "client/digest/sums.h"

#include "client/digest/digest_cache.h"
#include "client/digest/player.h"
#include "client/digest/totals_player.h"
#include "common/base/pool.h"

/* Another thread does a file's first part alone, so that is large where there are threads. */
#define PART_RECORDS_AHEAD (1024 * 1024UL)
#define PART_RECORDS_ALONE (128 * 1024UL)
#define SPARE_SLOTS 2
/* A file with fewer is read as soon as its digest is. */
#define CACHED_SAMPLES_MIN 500

struct sums {
	struct file_context *context;
	const struct grouping *grouping;
	struct digest_cache *cache; /* may be NULL */
	size_t trusted;
	bool has_threads;
	struct player player;
	struct task_table *cgroups; /* for the totals */
};

/* One file, from the moment that a thread may prepare it until it has been played. */
struct slot {
	struct job job;
	const struct sums *sums;
	size_t index;	   /* in the plan */
	bool whole;	   /* all of it is wanted, so totals or a digest may stand for it */
	bool tries_totals; /* which is less work than waking a thread for it */

	struct error *error;
	enum { BY_RECORDS, BY_CONDENSER, BY_CACHE, BY_TOTALS } way;
	struct condenser condenser;
	struct buffer bytes;	/* the totals, or the cache's entry */
	struct cursor contents; /* the part of those that is played */
	bool has_key;
	struct cache_key key;
};

static void slot_clear(struct slot *slot)
{
	error_free(slot->error);
	buffer_clear(&slot->bytes);
}

static void prepare(struct job *job, __attribute__((unused)) unsigned worker)
{
	struct slot *slot = (struct slot *)job;
	const struct sums *sums = slot->sums;
	const struct reading_plan *plan = &sums->context->plan;
	struct planned_file *planned = &plan->files.items[slot->index];
	struct perfdata_reader *reader;

	if ((slot->error = planned_file_open(planned, &reader)))
		return;
	planned->reader = reader;
	if (!condenser_suits(perfdata_reader_info(reader)))
		return;
	slot->way = BY_TOTALS;
	if (slot->tries_totals && totals_load(planned, &slot->bytes, &slot->contents))
		return;
	slot->way = BY_CACHE;
	slot->bytes.size = 0;
	slot->has_key =
		slot->whole && sums->cache && digest_cache_key(sums->cache, planned, &slot->key);
	if (slot->has_key && slot->index < sums->trusted &&
	    digest_cache_load(sums->cache, planned, &slot->key, &slot->bytes, &slot->contents))
		return;
	/* Condensing pays by what it spares the main thread, or the next run. */
	slot->way = slot->has_key || sums->has_threads ? BY_CONDENSER : BY_RECORDS;
	if (slot->way == BY_RECORDS)
		return;
	condenser_begin(&slot->condenser,
			(struct condenser){plan, planned, sums->grouping, reader,
					   .part_records = sums->has_threads ? PART_RECORDS_AHEAD
									     : PART_RECORDS_ALONE});
	condenser_run(&slot->condenser);
}

static void slot_start(struct slot *slot, const struct sums *sums, size_t index, struct pool *pool)
{
	const struct reading_plan *plan = &sums->context->plan;
	const struct planned_file *planned = &plan->files.items[index];

	*slot = (struct slot){
		.job.run = prepare, .sums = sums, .index = index, .condenser = slot->condenser};
	slot->whole = !sums->context->options->no_cache && !planned->repeated_until &&
		      !planned->only_tid &&
		      intervals_cover(&planned->fresh, planned->span.from, planned->span.to);
	slot->tries_totals = slot->whole && totals_may_serve(plan, planned, sums->grouping);
	if (!slot->tries_totals)
		pool_submit(pool, &slot->job);
}

static void slot_finish(struct slot *slot, struct pool *pool)
{
	if (slot->tries_totals)
		prepare(&slot->job, 0);
	else
		pool_wait(pool, &slot->job);
}

/* Warnings, and events that are described among the records, would be missing the next time. */
static bool is_worth_keeping(const struct recording_file *file, const struct regrouper *regrouper,
			     struct interval extent)
{
	return !regrouper_is_full(regrouper) && regrouper->samples >= CACHED_SAMPLES_MIN &&
	       intervals_cover(&file->planned->fresh, extent.from, extent.to) &&
	       !perfdata_reader_warnings(file->reader)->count &&
	       !perfdata_reader_learnt_late(file->reader);
}

static void play_condensed(struct sums *sums, struct slot *slot, struct recording_file *file)
{
	struct locator *locator = sums->context->code->locator;
	struct condenser *condenser = &slot->condenser;
	AUTO_CLEAR(regrouper_clear)
	struct regrouper regrouper = {.meanings = &sums->player.meanings, .planned = file->planned};

	if (slot->has_key) {
		regrouper.size_max = digest_cache_size_max(sums->cache);
		sums->player.regrouper = &regrouper;
		locator_observe(locator,
				(struct locator_observer){regrouper_add_address, &regrouper});
	}
	for (;; condenser_run(condenser)) {
		player_play_condensed(&sums->player, file, condenser);
		recording_file_report_progress(file);
		if (condenser->ended)
			break;
	}
	locator_observe(locator, (struct locator_observer){0});
	sums->player.regrouper = NULL;
	if (slot->has_key && is_worth_keeping(file, &regrouper, condenser->extent))
		digest_cache_store(sums->cache,
				   &(struct cache_header){slot->key, condenser->extent},
				   &regrouper.digest);
}

static struct error *play(struct sums *sums, struct slot *slot, size_t *trusted)
{
	AUTO(recording_file_close) struct recording_file *file = NULL;

	if (slot->error)
		return MOVE(slot->error);
	TRY((slot->way == BY_TOTALS ? recording_file_open_unread
				    : recording_file_open)(sums->context, slot->index, &file));
	switch (slot->way) {
	case BY_RECORDS:
		player_play_records(&sums->player, file);
		break;
	case BY_CONDENSER:
		play_condensed(sums, slot, file);
		break;
	case BY_CACHE:
		if (player_play_cached(&sums->player, file, slot->contents))
			break;
		digest_cache_remove(sums->cache, &slot->key);
		*trusted = slot->index;
		break;
	case BY_TOTALS:
		totals_play(&sums->player.loader, sums->grouping, file, sums->cgroups,
			    slot->contents);
	}
	return NULL;
}

/* One bad file among a directory's or a session's costs only itself: it may have been pruned. */
static struct error *play_in_turn(struct sums *sums, struct pool *pool, size_t *trusted)
{
	const struct reading_plan *plan = &sums->context->plan;
	size_t slot_count = pool_size(pool) > 1 ? pool_size(pool) + SPARE_SLOTS : 1;
	AUTO_FREE struct slot *slots = xcalloc(slot_count, sizeof(*slots));
	size_t submitted = 0, end = plan->files.count, believed = *trusted;
	struct error *failure = NULL;

	for (size_t next = 0; next < end; next++) {
		struct slot *slot = &slots[next % slot_count];

		for (; submitted < MIN(end, next + slot_count); submitted++)
			slot_start(&slots[submitted % slot_count], sums, submitted, pool);
		slot_finish(slot, pool);

		struct error *error =
			failure || *trusted != believed ? NULL : play(sums, slot, trusted);

		if (error && plan->files.items[next].source->named)
			failure = error;
		else if (error)
			summary_warn(&sums->context->summary, error);
		if (failure || *trusted != believed)
			end = submitted;
		slot_clear(slot);
	}
	for (size_t i = 0; i < slot_count; i++)
		condenser_clear(&slots[i].condenser);
	return failure;
}

struct error *sums_read(struct recording *recording, const struct grouping *grouping,
			size_t *trusted)
{
	struct sample_filter filter;
	struct file_context *context = recording_begin_sampling(recording, &filter);
	struct pool *pool = pool_new(context->plan.files.count > 1 ? context->options->threads : 1);
	struct sums sums = {
		.context = context,
		.grouping = grouping,
		.cache = context->options->no_cache ? NULL : digest_cache_open(context, grouping),
		.trusted = context->plan.has_stream ? 0 : *trusted,
		.has_threads = pool_size(pool) > 1,
		.cgroups = task_table_new(context->code->modules),
	};

	player_init(&sums.player, grouping, context->code->symbols, filter);

	struct error *error = play_in_turn(&sums, pool, trusted);

	pool_free(pool);
	player_clear(&sums.player);
	task_table_free(sums.cgroups);
	if (sums.cache)
		digest_cache_close(sums.cache);
	recording_end_progress(recording);
	return error;
}
