#include "client/recording/profile.h"

#include "common/base/hash.h"
#include "common/base/text.h"

#define MIX 0x9e3779b97f4a7c15ULL
#define RECENT_BITS 15

struct comm_entry {
	UT_hash_handle hh;
	char name[TASK_NAME_SIZE];
};

struct profile_storage {
	struct profile profile; /* first, so that a profile is its storage */
	struct comm_entry *comms;
};

/* Most samples repeat an earlier one address for address, and so need no frames looked up. */
struct recent_stack {
	uint64_t hash; /* of the addresses, what they mean, and the keys */
	struct profile_stack *stack;
};

struct builder {
	struct profile_storage *storage;
	struct recording *recording;
	unsigned keys;
	const char *last_comm;
	VECTOR(const struct location *) stand_ins; /* by location index; NULL until it is seen */
	struct flat_map stand_ins_by_names;
	struct flat_map stacks_by_hash;
	struct recent_stack *recent; /* by the top RECENT_BITS of the hash */
	/* The sample at hand. Its root is last, so that frames it shares stay where they are. */
	const struct location **frames; /* STACK_FRAMES_MAX of them */
	uint64_t *hashes;		/* of each frame with its callers, and then a 0 */
};

struct profile *profile_new(void)
{
	return &NEW(struct profile_storage)->profile;
}

void profile_free(struct profile *profile)
{
	struct profile_storage *storage = (struct profile_storage *)profile;

	HASH_DESTROY(storage->comms, free);
	VECTOR_EACH(stack, &profile->stacks)
		free(*stack);
	VECTOR_CLEAR(&profile->stacks);
	free(storage);
}

static void builder_clear(struct builder *builder)
{
	VECTOR_CLEAR(&builder->stand_ins);
	free(builder->frames);
	free(builder->hashes);
	free(builder->recent);
	flat_map_clear(&builder->stand_ins_by_names);
	flat_map_clear(&builder->stacks_by_hash);
}

static const char *intern_comm(struct builder *builder, const char *name)
{
	struct comm_entry *entry;

	if (text_equal(name, builder->last_comm))
		return builder->last_comm;
	HASH_FIND_STR(builder->storage->comms, name, entry);
	if (!entry) {
		entry = NEW(struct comm_entry);
		memcpy(entry->name, name, strnlen(name, TASK_NAME_SIZE - 1));
		HASH_ADD_STR(builder->storage->comms, name, entry);
	}
	return builder->last_comm = entry->name;
}

static bool same_functions(struct source_frames a, struct source_frames b)
{
	for (size_t i = 0; i < a.count && a.count == b.count; i++)
		if (a.items[i].function != b.items[i].function)
			return false;
	return a.count == b.count;
}

/* The first location that was seen with the same names. */
static const struct location *find_stand_in(struct builder *builder,
					    const struct location *location)
{
	struct symbols *symbols = recording_symbols(builder->recording);
	bool inlined = (builder->keys & PROFILE_INLINED) &&
		       !recording_options(builder->recording)->no_inline;
	struct source_frames names =
		inlined ? symbols_frames(symbols, location) : (struct source_frames){0};
	uint64_t hash = hash_u64(location->function->index);

	for (size_t i = 0; i < names.count; i++)
		hash = hash_u64(hash + names.items[i].function->index);
	for (;; hash++) {
		const struct location *known =
			flat_map_get_pointer(&builder->stand_ins_by_names, hash);

		if (!known)
			break;
		if (known->function == location->function &&
		    (!inlined || same_functions(names, symbols_frames(symbols, known))))
			return known;
	}
	flat_map_put_pointer(&builder->stand_ins_by_names, hash, (void *)location);
	return location;
}

static inline const struct location *stand_in(struct builder *builder,
					      const struct stack_frame *frame)
{
	if (builder->keys & PROFILE_ADDRESSES)
		return frame->location;
	while (builder->stand_ins.count <= frame->index)
		VECTOR_PUSH(&builder->stand_ins, NULL);
	if (!builder->stand_ins.items[frame->index])
		builder->stand_ins.items[frame->index] = find_stand_in(builder, frame->location);
	return builder->stand_ins.items[frame->index];
}

/* Fills builder->frames. Returns the index of the leaf. */
static size_t gather_frames(struct builder *builder, const struct stack *stack)
{
	size_t first = STACK_FRAMES_MAX - stack->depth;

	for (size_t at = STACK_FRAMES_MAX - stack->shared; at-- > first;) {
		const struct location *location = stand_in(builder, &stack->frames[at - first]);

		builder->frames[at] = location;
		builder->hashes[at] = hash_u64(builder->hashes[at + 1] + (uintptr_t)location);
	}
	return first;
}

static bool is_same_stack(const struct profile_stack *stack, const struct profile_stack *key,
			  const struct location *const *frames)
{
	return stack->depth == key->depth && stack->truncated == key->truncated &&
	       stack->comm == key->comm && stack->event == key->event && stack->pid == key->pid &&
	       stack->tid == key->tid && stack->cpu == key->cpu &&
	       memcmp(stack->frames, frames, key->depth * sizeof(*frames)) == 0;
}

static uint64_t hash_with_key(uint64_t hash, const struct profile_stack *key)
{
	hash = hash_u64(hash ^ (uintptr_t)key->comm) + (uintptr_t)key->event;
	hash = hash_u64(hash) + ((uint64_t)(uint32_t)key->pid << 32 | (uint32_t)key->tid);
	return hash_u64(hash_u64(hash) + (uint32_t)key->cpu);
}

static struct profile_stack *intern_stack(struct builder *builder, struct profile_stack *key,
					  const struct stack *frames)
{
	size_t first = gather_frames(builder, frames);
	uint64_t hash = hash_with_key(builder->hashes[first] + frames->truncated, key);
	struct profile_stack *stack;

	key->depth = frames->depth;
	key->truncated = frames->truncated;
	for (; (stack = flat_map_get_pointer(&builder->stacks_by_hash, hash)); hash += MIX)
		if (is_same_stack(stack, key, builder->frames + first))
			return stack;

	size_t frames_size = key->depth * sizeof(*stack->frames);

	stack = xmalloc(sizeof(*stack) + frames_size);
	*stack = *key;
	memcpy(stack->frames, builder->frames + first, frames_size);
	flat_map_put_pointer(&builder->stacks_by_hash, hash, stack);
	VECTOR_PUSH(&builder->storage->profile.stacks, stack);
	return stack;
}

static struct profile_stack *find_stack(struct builder *builder,
					const struct recorded_sample *sample)
{
	unsigned keys = builder->keys;
	struct profile_stack key = {
		.comm = keys & PROFILE_COMM ? intern_comm(builder, sample->comm) : NULL,
		.event = keys & PROFILE_EVENT ? sample->event : NULL,
		.pid = keys & PROFILE_PID ? sample->data.origin.pid : -1,
		.tid = keys & PROFILE_TID ? sample->data.origin.tid : -1,
		.cpu = keys & PROFILE_CPU ? sample->data.origin.cpu : -1,
	};
	uint64_t hash = hash_with_key(recording_stack_hash(builder->recording), &key);
	struct recent_stack *recent = &builder->recent[hash >> (64 - RECENT_BITS)];

	if (recent->hash == hash && recent->stack)
		return recent->stack;

	const struct stack *frames = keys & PROFILE_LEAF_ONLY ? recording_leaf(builder->recording)
							      : recording_stack(builder->recording);
	struct profile_stack *stack = intern_stack(builder, &key, frames);

	if (frames->lasting)
		*recent = (struct recent_stack){hash, stack};
	return stack;
}

struct error *profile_build(struct recording *recording, unsigned keys, struct profile **ret)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_CLEAR(builder_clear)
	struct builder builder = {
		.storage = (struct profile_storage *)profile,
		.recording = recording,
		.keys = keys,
		.recent = xcalloc(1 << RECENT_BITS, sizeof(*builder.recent)),
		.frames = xcalloc(STACK_FRAMES_MAX, sizeof(*builder.frames)),
		.hashes = xcalloc(STACK_FRAMES_MAX + 1, sizeof(*builder.hashes)),
	};

	for (;;) {
		const struct recorded_sample *sample;

		TRY(recording_next(recording, &sample));
		if (!sample)
			break;

		struct profile_stack *stack = find_stack(&builder, sample);

		stack->samples++;
		stack->period += sample->data.period;
		profile->samples++;
		profile->period += sample->data.period;
	}
	*ret = MOVE(profile);
	return NULL;
}
