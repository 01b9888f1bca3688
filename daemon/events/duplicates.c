#include "daemon/events/duplicates.h"

#include "common/base/memory.h"

static void speakers_free(struct flat_map *speakers)
{
	if (speakers)
		flat_map_clear(speakers);
	free(speakers);
}

void duplicates_clear(struct duplicates *duplicates)
{
	FLAT_MAP_EACH(slot, &duplicates->threads)
		speakers_free(slot->pointer);
	flat_map_clear(&duplicates->threads);
}

bool duplicates_admit(struct duplicates *duplicates, int32_t tid, uint32_t event, int32_t cpu,
		      uint64_t id)
{
	struct flat_map *speakers = flat_map_get_pointer(&duplicates->threads, (uint32_t)tid);
	uint64_t key = (uint64_t)event << 32 | (uint32_t)cpu;

	if (!speakers) {
		speakers = NEW(struct flat_map);
		flat_map_put_pointer(&duplicates->threads, (uint32_t)tid, speakers);
	}

	uint64_t speaker = flat_map_get(speakers, key);

	if (!speaker)
		flat_map_put(speakers, key, id);
	return !speaker || speaker == id;
}

void duplicates_forget(struct duplicates *duplicates, int32_t tid)
{
	speakers_free(flat_map_get_pointer(&duplicates->threads, (uint32_t)tid));
	flat_map_remove(&duplicates->threads, (uint32_t)tid);
}
