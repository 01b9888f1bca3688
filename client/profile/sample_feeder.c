#include "client/profile/sample_feeder.h"

#include "client/profile/idle.h"

#define RECENT_BITS 15

/* Most samples repeat an earlier one address for address, and so need no frames looked up. */
struct recent_cell {
	uint64_t hash; /* of the addresses, what they mean, and the rest of the key */
	uint32_t cell; /* its index plus 1 */
};

struct sample_feeder {
	struct profile *profile;
	bool leaf_only;
	struct flat_map meters;	    /* by an event's index and a kind: the meter plus 1 */
	struct recent_cell *recent; /* by the top RECENT_BITS of the hash */
	uint32_t *path;		    /* of the last stack: by depth, the stack up to there */
	uint64_t path_serial;	    /* that stack's */
};

static void sample_feeder_clear(struct sample_feeder *feeder)
{
	flat_map_clear(&feeder->meters);
	free(feeder->recent);
	free(feeder->path);
}

static uint32_t add_meter(struct profile *profile, const struct recorded_event *event,
			  enum meter_kind kind)
{
	return profile_meter(profile, kind, event->name,
			     event_is_clock(&event->attr) ? UNIT_NANOSECONDS : UNIT_COUNT);
}

void sample_feeder_add_meters(struct profile *profile, struct recording *recording)
{
	VECTOR_EACH(each, &recording_summary(recording)->events) {
		const struct recorded_event *event = *each;

		if (event->selected && !event_is_sideband(event) && !event->is_trace)
			add_meter(profile, event,
				  event_is_clock(&event->attr) ? METER_CPU : METER_EVENT);
	}
}

static uint32_t meter_of(struct sample_feeder *feeder, const struct recorded_event *event,
			 enum meter_kind kind)
{
	uint64_t key = (uint64_t)event->index << 8 | kind;
	uint64_t number = flat_map_get(&feeder->meters, key);

	if (!number) {
		number = add_meter(feeder->profile, event, kind) + 1ULL;
		flat_map_put(&feeder->meters, key, number);
	}
	return (uint32_t)number - 1;
}

static uint32_t add_stack(struct sample_feeder *feeder, const struct stack *stack)
{
	struct profile *profile = feeder->profile;
	uint32_t *path = feeder->path, root = stack->truncated ? STACK_TRUNCATED : STACK_EMPTY;
	size_t depth =
		stack->serial == feeder->path_serial + 1 && path[0] == root ? stack->shared : 0;

	if (profile->detail == FRAMES_NONE)
		return STACK_EMPTY;
	if (feeder->leaf_only)
		return profile_stack(
			profile, STACK_EMPTY,
			profile_frame(profile, stack->frames->location, stack->frames->index));
	for (path[0] = root; depth < stack->depth; depth++) {
		const struct stack_frame *frame = &stack->frames[stack->depth - 1 - depth];

		path[depth + 1] =
			profile_stack(profile, path[depth],
				      profile_frame(profile, frame->location, frame->index));
	}
	feeder->path_serial = stack->serial;
	return path[depth];
}

static uint32_t find_cell(struct sample_feeder *feeder, const struct recorded_sample *sample)
{
	struct profile *profile = feeder->profile;
	struct label_subject subject = label_subject_of(sample);
	bool may_be_idle = sample->measures_cpu && subject.pid == 0;
	struct profile_key key = {
		.labels = label_sets_of(&profile->labels, &subject),
		.meter = meter_of(feeder, sample->event,
				  sample->measures_cpu ? METER_CPU : METER_EVENT),
		.bucket = profile_bucket(profile, sample->steady),
	};

	if (profile->detail == FRAMES_NONE && !may_be_idle)
		return profile_cell(profile, key);

	uint64_t hash =
		hash_u64(sample_stack_hash(sample) + ((uint64_t)key.labels << 32 | key.bucket));

	hash = hash_u64(hash + 2ULL * key.meter + may_be_idle);

	struct recent_cell *recent = &feeder->recent[hash >> (64 - RECENT_BITS)];

	if (recent->hash == hash && recent->cell)
		return recent->cell - 1;

	const struct stack *stack =
		feeder->leaf_only && !may_be_idle ? sample_leaf(sample) : sample_stack(sample);

	if (may_be_idle && stack_is_idle(stack))
		key.meter = meter_of(feeder, sample->event, METER_EVENT);
	key.stack = add_stack(feeder, stack);

	uint32_t cell = profile_cell(profile, key);

	if (stack->lasting)
		*recent = (struct recent_cell){hash, cell + 1};
	return cell;
}

static void add_sample(struct sample_feeder *feeder, const struct recorded_sample *sample)
{
	uint32_t index = find_cell(feeder, sample);
	struct profile_cell *cell = &feeder->profile->cells.items[index];
	struct meter *meter = &feeder->profile->meters.items[cell->key.meter];
	struct weight weight = weight_of_sample(sample->data.period);

	weight_add(&cell->reading, &weight);
	meter->periods_differ |= meter->sampled && meter->period != sample->data.period;
	meter->period = sample->data.period;
	meter->sampled = true;
}

struct error *sample_feeder_read(struct profile *profile, struct recording *recording,
				 bool leaf_only)
{
	AUTO_CLEAR(sample_feeder_clear)
	struct sample_feeder feeder = {
		.profile = profile,
		.leaf_only = leaf_only,
		.recent = xcalloc(1 << RECENT_BITS, sizeof(*feeder.recent)),
		.path = xcalloc(STACK_FRAMES_MAX + 1, sizeof(*feeder.path)),
		.path_serial = UINT64_MAX,
	};

	recording_set_order(recording, SAMPLES_BY_FILE);
	for (;;) {
		const struct recorded_sample *sample;

		TRY(recording_next(recording, &sample));
		if (!sample)
			return NULL;
		add_sample(&feeder, sample);
	}
}
