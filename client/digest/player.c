#include "client/digest/player.h"

#include "common/base/word_hash.h"

void player_init(struct player *player, const struct grouping *grouping, struct symbols *symbols,
		 struct sample_filter filter)
{
	*player = (struct player){
		.grouping = grouping,
		.loader.filter = filter,
		.meanings = {.symbols = symbols, .grouping = grouping},
	};
}

void player_clear(struct player *player)
{
	meanings_clear(&player->meanings);
}

/* The file has taken it in already. */
static void play_if_sample(struct player *player, struct recording_file *file,
			   const struct perfdata_record *record)
{
	if (record->header->type != PERF_RECORD_SAMPLE)
		return;
	sample_loader_begin(&player->loader, file, record);
	for (const struct recorded_sample *sample; (sample = sample_loader_next(&player->loader));)
		player->grouping->add(player->grouping->context, sample);
}

void player_play_records(struct player *player, struct recording_file *file)
{
	for (const struct perfdata_record *record; (record = recording_file_next(file));)
		play_if_sample(player, file, record);
}

static void play_record(struct player *player, struct recording_file *file,
			const struct digest_record *item)
{
	struct perfdata_record record = digest_record_of(item, file->info);

	recording_file_apply(file, &record);
	if (player->regrouper)
		regrouper_add_record(player->regrouper, &record);
	play_if_sample(player, file, &record);
}

/* What has been found out about the loader's sample. */
struct examined {
	bool in_range;
	uint64_t labels;
};

/* Makes the record the loader's sample, as if it had been taken at `time`, and examines it. */
static bool load_group(struct player *player, struct recording_file *file,
		       const struct digest_group *group, uint64_t time, struct examined *ret)
{
	const struct grouping *grouping = player->grouping;
	struct perfdata_record record = digest_record_of(&group->record, file->info);
	struct recorded_sample *sample = &player->loader.sample;
	struct record_origin *origin = &sample->data.origin;
	size_t depth = 0;

	if (!sample_loader_parse(&player->loader, file, &record))
		return false;
	*ret = (struct examined){.in_range = sample_clip_to_range(sample)};
	if (!ret->in_range)
		sample->wait.state = WAIT_UNKNOWN;
	if (sample->wait.state)
		sample->steady = recording_file_steady(file, sample->wait.span.from);
	origin->time = time;
	if (!grouping->by_cpu)
		origin->cpu = -1;

	bool selected = ret->in_range && sample_is_selected(sample);

	if (selected)
		depth = grouping->examine(grouping->context, sample, &ret->labels);
	ret->labels = HASH_WORDS(ret->labels, ret->in_range, selected);
	if (depth)
		sample->stack = locator_stack(file->context->code->locator, &sample->input,
					      &sample->chain, depth);
	return true;
}

/* `group` has the times and the tally that the loader's sample is to stand for. */
static void deliver(struct player *player, struct digest_group group,
		    const struct perf_event_header *bytes, const struct examined *examined)
{
	struct recorded_sample *sample = &player->loader.sample;

	sample->grouped = true;
	sample->tally = group.tally;
	group.labels = examined->labels;
	recording_file_saw(sample->file, group.record.time);
	recording_file_saw(sample->file, group.last_time);
	sample_count_truncation(sample);
	if (player->regrouper)
		regrouper_add_group(player->regrouper, &group, bytes, sample);
	if (sample_loader_admit(&player->loader, examined->in_range))
		player->grouping->add(player->grouping->context, sample);
}

/* Each part covers all of the group's time, which only the summary's first and last time show. */
static struct digest_group part_of(const struct digest_group *group,
				   const struct recorded_sample *sample, uint64_t time,
				   uint64_t period)
{
	struct digest_group part = *group;

	part.record.time = part.last_time = time;
	part.tally = sample->wait.state && !sample->wait.estimate ? tally_of_wait(0, 0, period)
								  : tally_of_sample(0, period);
	part.tally.from = group->tally.from;
	part.tally.to = group->tally.to;
	return part;
}

/* A group is split if some of its code was replaced before its last sample, as JIT code may be. */
static void play_first(struct player *player, struct recording_file *file,
		       struct digest_group *group)
{
	const struct recorded_sample *sample = &player->loader.sample;
	struct examined examined;

	if (!load_group(player, file, group, group->record.time, &examined))
		return;
	group->split = sample->stack && sample->stack->until <= group->last_time;
	deliver(player,
		group->split ? part_of(group, sample, group->record.time, sample->data.period)
			     : *group,
		digest_bytes_of(&group->record), &examined);
}

static void play_later(struct player *player, struct recording_file *file,
		       const struct digest_group *group, const struct occurrence *occurrence)
{
	struct examined examined;

	if (load_group(player, file, group, occurrence->time, &examined))
		deliver(player,
			part_of(group, &player->loader.sample, occurrence->time,
				occurrence->period),
			digest_bytes_of(&group->record), &examined);
}

void player_play_condensed(struct player *player, struct recording_file *file,
			   struct condenser *condenser)
{
	bool any_split = false;
	size_t next = 0;

	VECTOR_EACH(occurrence, &condenser->occurrences) {
		void *item = condenser->digest.data + occurrence->item;
		struct digest_group *group = item;

		if (occurrence->item != next) {
			if (any_split && group->split)
				play_later(player, file, group, occurrence);
			continue;
		}
		next += digest_size_of(item);
		if (digest_kind_of(item) == DIGEST_RECORD) {
			play_record(player, file, item);
			continue;
		}
		play_first(player, file, group);
		any_split |= group->split;
	}
}

static bool means_the_same(struct player *player, const struct recording_file *file,
			   const struct digest_address *noted)
{
	const struct process *process = task_table_find_process(file->tasks, (int32_t)noted->pid);
	const struct address_space *space = noted->kernel ? task_table_kernel(file->tasks)
					    : process	  ? process->space
							  : NULL;
	struct code_address at = {
		.mapping = space ? address_space_find(space, noted->address) : NULL,
		.address = noted->address,
		.time = noted->time,
		.pid = (int32_t)noted->pid,
		.kernel = noted->kernel,
	};
	uint64_t until;
	const struct location *location =
		symbols_locate_until(player->meanings.symbols, &at, &until);

	return meanings_of_address(&player->meanings, file->planned, location, until) ==
	       noted->meaning;
}

static bool play_cached_group(struct player *player, struct recording_file *file,
			      const struct digest_group *group)
{
	struct examined examined;

	if (!load_group(player, file, group, group->record.time, &examined) ||
	    examined.labels != group->labels)
		return false;
	deliver(player, *group, digest_bytes_of(&group->record), &examined);
	return true;
}

bool player_play_cached(struct player *player, struct recording_file *file, struct cursor digest)
{
	while (digest.left) {
		const void *item = cursor_bytes(&digest, digest_size_of(digest.at));
		enum digest_kind kind = digest_kind_of(item);

		if (kind == DIGEST_RECORD)
			play_record(player, file, item);
		else if (kind == DIGEST_GROUP ? !play_cached_group(player, file, item)
					      : !means_the_same(player, file, item))
			return false;
	}
	return true;
}
