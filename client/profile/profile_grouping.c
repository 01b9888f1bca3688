#include "client/profile/profile_grouping.h"

#include "client/profile/idle.h"
#include "common/base/text.h"
#include "common/base/word_hash.h"

static size_t examine(void *context, const struct recorded_sample *sample, uint64_t *ret)
{
	struct profile_grouping *grouping = context;
	struct label_subject subject = label_subject_of(sample);
	bool taken = filter_takes_labels(grouping->filter, &subject);
	uint64_t hash = sample_may_be_idle(sample);

	for (size_t i = 0; i < (taken ? grouping->labels.count : grouping->filter_labels); i++) {
		const struct label_key *key = &grouping->labels.items[i];
		struct label_value value = key->of(key, &subject);

		hash = hash_add(hash, value.text
					      ? text_hash(value.text)
					      : HASH_WORDS((uint64_t)value.number, !value.format));
	}
	*ret = hash;
	if (!taken)
		return 0;
	return sample_may_be_idle(sample) ? SIZE_MAX : grouping->depth;
}

static size_t depth_needed(const struct profile *profile, const struct filter *filter,
			   bool leaf_only)
{
	if (filter_needs_callers(filter) || (profile->detail != FRAMES_NONE && !leaf_only))
		return SIZE_MAX;
	return filter_needs_frames(filter) || profile->detail != FRAMES_NONE;
}

void profile_grouping_init(struct profile_grouping *ret, const struct profile *profile,
			   struct filter *filter, const struct reading_options *options,
			   bool leaf_only)
{
	size_t depth = depth_needed(profile, filter, leaf_only);
	struct grouping *grouping = &ret->grouping;

	*ret = (struct profile_grouping){.filter = filter, .depth = depth};
	*grouping = (struct grouping){
		.step = profile->step,
		.by_cpu = options->has_cpus,
		.by_stack = depth,
		.by_inlined = profile->detail == FRAMES_INLINED ||
			      (filter_needs_callers(filter) && !options->no_inline),
		.by_address = profile->detail == FRAMES_ADDRESSES || filter_needs_lines(filter),
		.totals_suffice = !depth && !options->has_cpus && !options->pids.count &&
				  !options->tids.count,
		.examine = examine,
		.examination = hash_add(filter_list_labels(filter, &ret->labels), depth),
		.context = ret,
	};
	ret->filter_labels = ret->labels.count;
	VECTOR_EACH(column, &profile->labels.columns)
		VECTOR_PUSH(&ret->labels, column->key);
	VECTOR_EACH(key, &ret->labels) {
		grouping->by_cpu |= key->reads_cpu;
		grouping->totals_suffice &= key->in_totals;
		grouping->examination = hash_add(grouping->examination, text_hash(key->name));
	}
}

void profile_grouping_clear(struct profile_grouping *grouping)
{
	VECTOR_CLEAR(&grouping->labels);
}
