#include "client/digest/meanings.h"

#include "common/base/text.h"
#include "common/base/word_hash.h"

void meanings_clear(struct meanings *meanings)
{
	VECTOR_CLEAR(&meanings->known);
	flat_map_clear(&meanings->functions);
}

static uint64_t hash_function(struct meanings *meanings, const struct function *function)
{
	const struct code_object *object = function->object;
	uint64_t hash = flat_map_get(&meanings->functions, function->index);

	if (hash)
		return hash;
	hash = HASH_WORDS(text_hash(function->name), function->named, text_hash(object->path),
			  text_hash(build_id_format(&object->build_id).text), object->kernel)
		       ?: 1;
	flat_map_put(&meanings->functions, function->index, hash);
	return hash;
}

uint64_t meanings_add(struct meanings *meanings, const struct location *location)
{
	const struct grouping *grouping = meanings->grouping;
	uint64_t hash = hash_function(meanings, location->function);

	/* All that can be asked about an address follows from it, so its source is not read. */
	if (grouping->by_address) {
		hash = hash_add(hash, location->address);
	} else if (grouping->by_inlined) {
		struct source_frames frames = symbols_frames(meanings->symbols, location);

		for (size_t i = 0; i < frames.count; i++)
			hash = hash_add(hash, hash_function(meanings, frames.items[i].function));
	}
	while (meanings->known.count <= location->index)
		VECTOR_PUSH(&meanings->known, 0);
	return meanings->known.items[location->index] = hash ?: 1;
}

uint64_t meanings_of_address(struct meanings *meanings, const struct planned_file *planned,
			     const struct location *location, uint64_t until)
{
	return hash_add(meanings_of(meanings, location, location->index),
			until > planned->span.to ? UINT64_MAX : until);
}
