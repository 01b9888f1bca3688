#include "client/trace/block.h"

#include "common/base/text.h"

#include <pthread.h>

#define BLOCK_INSTRUCTIONS_MAX 128

struct block_store {
	pthread_mutex_t lock;
	struct flat_map by_location; /* the first of a list of versions */
};

struct block_store *block_store_new(void)
{
	struct block_store *store = NEW(struct block_store);

	pthread_mutex_init(&store->lock, NULL);
	return store;
}

void block_store_free(struct block_store *store)
{
	FLAT_MAP_EACH(slot, &store->by_location) {
		for (struct block *block = slot->pointer, *next; block; block = next) {
			next = block->next_version;
			free(block);
		}
	}
	flat_map_clear(&store->by_location);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

/* Fills in the instructions' part of `block`, and their sizes. */
static void decode(struct block *block, const struct code_window *code, uint8_t *sizes)
{
	const struct location *location = block->location;
	uint64_t left = location->size ? location->start + location->size - location->address : 0;

	do {
		struct instruction instruction = instruction_decode(
			code->bytes + block->size, code->size - block->size, block->isa);

		if (!instruction.size) {
			if (!block->count)
				block->end = instruction.effect;
			return;
		}
		sizes[block->count++] = instruction.size;
		block->size += instruction.size;
		block->end = instruction.effect;
		block->displacement = instruction.displacement;
	} while (block->end == BLOCK_CONTINUES && block->count < BLOCK_INSTRUCTIONS_MAX &&
		 (!left || block->size < left));
}

static struct block *block_new(const struct location *location, const struct code_window *code,
			       uint8_t isa)
{
	const struct function *function = location->function;
	bool bounded = function->named || location->size;
	uint8_t sizes[BLOCK_INSTRUCTIONS_MAX];
	struct block head = {
		.location = location,
		.owner = bounded ? hash_u64((uintptr_t)function) + location->start
				 : (uintptr_t)function->object,
		.function = function->index,
		.isa = isa,
		.kernel = function->object->kernel,
		.bounded = bounded,
		.starts_function = bounded && location->address == location->start,
		.cold = function->linkage_name && strstr(function->linkage_name, ".cold"),
		.stub = text_ends_with(function->name, "@plt"),
	};

	head.switches_task = head.starts_function && text_equal(function->name, "__switch_to");
	decode(&head, code, sizes);

	struct block *block = xmalloc(sizeof(head) + head.count + head.size);

	*block = head;
	memcpy(block->data, sizes, head.count);
	memcpy(block->data + head.count, code->bytes, head.size);
	return block;
}

static bool block_equal(const struct block *a, const struct block *b)
{
	return a->isa == b->isa && a->end == b->end && a->size == b->size &&
	       memcmp(block_code(a), block_code(b), a->size) == 0;
}

/* Only a block that ends in a branch is the same whatever bytes follow it. */
static const struct block *find_decoded(struct block_store *store, const struct location *location,
					const struct code_window *code, uint8_t isa)
{
	pthread_mutex_lock(&store->lock);

	const struct block *block = flat_map_get_pointer(&store->by_location, (uintptr_t)location);

	pthread_mutex_unlock(&store->lock);
	for (; block; block = block->next_version)
		if (block->count && block->end != BLOCK_CONTINUES && block->isa == isa &&
		    block->size <= code->size &&
		    memcmp(block_code(block), code->bytes, block->size) == 0)
			break;
	return block;
}

const struct block *block_store_get(struct block_store *store, const struct location *location,
				    const struct code_window *code, uint8_t isa)
{
	const struct block *known = find_decoded(store, location, code, isa);

	if (known)
		return known;

	struct block *fresh = block_new(location, code, isa);

	pthread_mutex_lock(&store->lock);

	struct block *first = flat_map_get_pointer(&store->by_location, (uintptr_t)location);
	struct block *block = first;

	while (block && !block_equal(block, fresh))
		block = block->next_version;
	if (!block) {
		block = MOVE(fresh);
		block->next_version = first;
		flat_map_put_pointer(&store->by_location, (uintptr_t)location, block);
	}
	pthread_mutex_unlock(&store->lock);
	free(fresh);
	return block;
}
