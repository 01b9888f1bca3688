#include "client/digest/regrouper.h"

#include "common/base/word_hash.h"

void regrouper_clear(struct regrouper *regrouper)
{
	buffer_clear(&regrouper->digest);
	flat_map_clear(&regrouper->groups);
	flat_map_clear(&regrouper->addresses);
}

void regrouper_add_record(struct regrouper *regrouper, const struct perfdata_record *record)
{
	if (!regrouper_is_full(regrouper))
		digest_add_record(&regrouper->digest, record);
}

void regrouper_add_group(struct regrouper *regrouper, const struct digest_group *group,
			 const struct perf_event_header *bytes,
			 const struct recorded_sample *sample)
{
	const struct file_clock *clock = &regrouper->planned->clock;

	if (regrouper_is_full(regrouper))
		return;

	uint64_t time = group->record.time;
	uint64_t hash = HASH_WORDS(
		group->labels, group->stack, group->record.event, sample->wait.state,
		sample->chain.truncated, !time, sample->operation.latency,
		sample->operation.outcomes,
		grouping_bucket(regrouper->meanings->grouping, sample->steady),
		clock->count ? (uint64_t)file_clock_segment(clock, time)->later_steps : 0);
	uint64_t offset = flat_map_get(&regrouper->groups, hash);
	struct digest_group *known = offset ? (void *)(regrouper->digest.data + offset - 1) : NULL;

	regrouper->samples += group->tally.count;
	if (known && tally_add(&known->tally, &group->tally)) {
		known->last_time = MAX(known->last_time, group->last_time);
		return;
	}
	flat_map_put(&regrouper->groups, hash, regrouper->digest.size + 1);
	digest_add_group(&regrouper->digest, group, bytes);
}

void regrouper_add_address(void *context, const struct code_address *at,
			   const struct location *location, uint64_t until)
{
	struct regrouper *regrouper = context;
	/* A place in a file is the same in every process, but each has its own JIT code. */
	uint64_t key = mapping_changes_with_time(at->mapping)
			       ? HASH_WORDS(location->index, (uint64_t)at->pid, at->address)
			       : location->index;

	if (regrouper_is_full(regrouper) || flat_map_get(&regrouper->addresses, key))
		return;

	struct digest_address item = {
		.kind = DIGEST_ADDRESS,
		.kernel = at->kernel,
		.pid = at->pid,
		.address = at->address,
		.time = at->time,
		.meaning = meanings_of_address(regrouper->meanings, regrouper->planned, location,
					       until),
	};

	flat_map_put(&regrouper->addresses, key, true);
	buffer_add(&regrouper->digest, &item, sizeof(item));
}
