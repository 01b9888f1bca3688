#include "client/digest/player.h"

#include "common/base/word_hash.h"

#define PREFETCH_SIZE 512 /* about one group */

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
	sample->depth = depth;
	return true;
}

static void locate(struct player *player)
{
	struct recorded_sample *sample = &player->loader.sample;

	if (!sample->depth)
		return;
	sample->stack = sample_stack(sample);
	sample->stack_meaning = meanings_of_stack(&player->meanings, sample->stack);
}

/* `group` has the times and the tally that the loader's sample is to stand for. */
static void deliver(struct player *player, struct digest_group group,
		    const struct perf_event_header *bytes, const struct examined *examined)
{
	struct recorded_sample *sample = &player->loader.sample;

	sample->grouped = true;
	sample->tally = group.tally;
	group.labels = examined->labels;
	group.stack = sample->stack_meaning;
	group.last_occurrence = 0;
	recording_file_saw(sample->file, group.record.time);
	recording_file_saw(sample->file, group.last_time);
	sample_count_truncation(sample);
	if (player->regrouper)
		regrouper_add_group(player->regrouper, &group, bytes, sample);
	if (sample_loader_admit(&player->loader, examined->in_range))
		player->grouping->add(player->grouping->context, sample);
}

/* The end of a chain of occurrences that runs forwards. */
#define NO_OCCURRENCE UINT32_MAX

/* Makes each of the group's occurrences point to the next, in the place of the one before. */
static void reverse_chain(struct occurrence *occurrences, const struct digest_group *group)
{
	for (uint32_t at = (uint32_t)group->last_occurrence + 1, next = NO_OCCURRENCE; at;) {
		uint32_t previous = occurrences[at - 1].previous;

		occurrences[at - 1].previous = next;
		next = at;
		at = previous;
	}
}

/*
 * Plays a group's samples from that occurrence until some of their code is replaced, as JIT code
 * may be. Returns the index of the first that is left, plus 1; or NO_OCCURRENCE.
 */
static uint32_t play_group(struct player *player, struct recording_file *file,
			   const struct digest_group *group, struct occurrence *occurrences,
			   uint32_t index)
{
	const struct recorded_sample *sample = &player->loader.sample;
	const struct perf_event_header *bytes = digest_bytes_of(&group->record);
	struct digest_group part = *group;
	struct examined examined;
	uint32_t next = index + 1;

	part.record.time = occurrences[index].time;
	if (!load_group(player, file, group, part.record.time, &examined))
		return NO_OCCURRENCE;
	locate(player);

	uint64_t until = sample->stack ? sample->stack->until : UINT64_MAX;

	if (!occurrences[index].previous && (until > group->last_time || group->tally.count == 1)) {
		deliver(player, part, bytes, &examined);
		return NO_OCCURRENCE;
	}
	if (!occurrences[index].previous)
		reverse_chain(occurrences, group);
	do {
		const struct occurrence *each = &occurrences[next - 1];
		struct tally one = sample->wait.state && !sample->wait.estimate
					   ? tally_of_wait(0, 0, each->period)
					   : tally_of_sample(0, each->period);

		if (next == index + 1)
			part.tally = one;
		else
			tally_add(&part.tally, &one);
		part.last_time = each->time;
		next = each->previous;
	} while (next != NO_OCCURRENCE && occurrences[next - 1].time < until);
	/* Only the summary's first and last time follow from these. */
	part.tally.from = group->tally.from;
	part.tally.to = group->tally.to;
	deliver(player, part, bytes, &examined);
	return next;
}

void player_play_condensed(struct player *player, struct recording_file *file,
			   struct condenser *condenser)
{
	AUTO_CLEAR(flat_map_clear) struct flat_map resumed = {0}; /* groups, by an occurrence */
	struct occurrence *occurrences = condenser->occurrences.items;
	char *next_item = condenser->digest.data;

	for (uint32_t index = 0; index < condenser->occurrences.count; index++) {
		void *item = next_item;

		if (!occurrences[index].previous) {
			next_item += digest_size_of(item);
			for (size_t at = 0; at < PREFETCH_SIZE; at += CACHE_LINE)
				__builtin_prefetch(next_item + at);
		} else if ((item = flat_map_get_pointer(&resumed, index))) {
			flat_map_remove(&resumed, index);
		} else {
			continue;
		}
		if (digest_kind_of(item) == DIGEST_RECORD) {
			play_record(player, file, item);
			continue;
		}

		uint32_t left = play_group(player, file, item, occurrences, index);

		if (left != NO_OCCURRENCE)
			flat_map_put_pointer(&resumed, left - 1, item);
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

	return meanings_look_up(&player->meanings, file->planned, &at) == noted->meaning;
}

static bool play_cached_group(struct player *player, struct recording_file *file,
			      const struct digest_group *group)
{
	struct examined examined;

	if (!load_group(player, file, group, group->record.time, &examined) ||
	    examined.labels != group->labels)
		return false;
	/* Its addresses have been checked, so its stack is located only if that is new. */
	if (player->grouping->by_address)
		locate(player);
	else
		player->loader.sample.stack_meaning = group->stack;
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
