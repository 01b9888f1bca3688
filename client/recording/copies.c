#include "client/recording/copies.h"

#include <fcntl.h>
#include <unistd.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#define READ_SIZE (256 * KIB)

uint64_t copies_hash_contents(const struct source_file *source)
{
	if (!source_is_regular(source))
		return 0;

	AUTO_FREE char *path =
		xasprintf(path_exists_as(source->path, S_IFDIR) ? "%s/data" : "%s", source->path);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *block = xmalloc(READ_SIZE);
	XXH3_state_t state;
	ssize_t size;

	XXH3_64bits_reset(&state);
	while ((size = read(fd, block, READ_SIZE)) > 0)
		XXH3_64bits_update(&state, block, (size_t)size);
	return size < 0 ? 0 : XXH3_64bits_digest(&state);
}

static void count_key(struct flat_map *counts, uint64_t key)
{
	flat_map_put(counts, key, flat_map_get(counts, key) + 1);
}

/* Leaves the result in `first`, and clears `second`. */
static void merge_two(struct planned_file *first, struct planned_file *second)
{
	if (second->size > first->size) {
		struct planned_file shorter = *first;

		*first = *second;
		*second = shorter;
	}
	VECTOR_EACH(range, &second->ranges)
		VECTOR_PUSH(&first->ranges, *range);
	planned_file_clear(second);
}

size_t copies_merge(struct planned_file *files, size_t count)
{
	AUTO_CLEAR(flat_map_clear) struct flat_map fingerprints = {0};
	AUTO_CLEAR(flat_map_clear) struct flat_map unfinished = {0}; /* by identity */
	AUTO_CLEAR(flat_map_clear) struct flat_map kept_by_key = {0};
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		count_key(&fingerprints, files[i].fingerprint);
		if (files[i].unfinished && files[i].identity)
			count_key(&unfinished, files[i].identity);
	}
	for (size_t i = 0; i < count; i++) {
		struct planned_file file = files[i], *first;
		uint64_t key = 0;

		if (flat_map_get(&unfinished, file.identity))
			key = file.identity;
		else if (flat_map_get(&fingerprints, file.fingerprint) > 1)
			key = copies_hash_contents(file.source);
		if (key && (first = flat_map_get_pointer(&kept_by_key, key))) {
			merge_two(first, &file);
			continue;
		}
		files[kept] = file;
		flat_map_put_pointer(&kept_by_key, key, &files[kept++]);
	}
	return kept;
}
