#include "daemon/sink/wait_stacks.h"

struct kept_wait {
	enum cut_reason cut;
	uint64_t sample[];
};

void wait_stacks_clear(struct wait_stacks *stacks)
{
	FLAT_MAP_EACH(slot, &stacks->threads)
		free(slot->pointer);
	flat_map_clear(&stacks->threads);
}

void wait_stacks_keep(struct wait_stacks *stacks, const struct perf_event_header *written,
		      enum cut_reason cut)
{
	uint32_t tid = (uint32_t)((const struct sample_head *)written)->tid;
	struct kept_wait *kept = xmalloc(sizeof(*kept) + written->size);

	kept->cut = cut;
	memcpy(kept->sample, written, written->size);
	flat_map_put_pointer(&stacks->threads, tid, kept);
}

void wait_stacks_forget(struct wait_stacks *stacks, int32_t tid)
{
	free(flat_map_get_pointer(&stacks->threads, (uint32_t)tid));
	flat_map_remove(&stacks->threads, (uint32_t)tid);
}

static size_t last_word(const struct wait_sample_head *sample)
{
	return sample->head.header.size / sizeof(uint64_t) - 1;
}

const struct perf_event_header *wait_stacks_repeat(struct wait_stacks *stacks,
						   const struct perf_event_attr *attr,
						   const struct wait_sample_head *slice,
						   enum cut_reason *ret_cut)
{
	struct kept_wait *entry = flat_map_get_pointer(&stacks->threads, (uint32_t)slice->head.tid);

	if (!entry)
		return NULL;

	struct wait_sample_head *kept = (struct wait_sample_head *)entry->sample;

	*ret_cut = entry->cut;
	kept->head.time = slice->head.time;
	kept->address = slice->address & ~(uint64_t)WAIT_SAME_STACK_BIT;
	kept->period = slice->period;
	/* A sleeping thread can be moved to another cgroup. */
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		((uint64_t *)kept)[last_word(kept)] = ((const uint64_t *)slice)[last_word(slice)];
	return &kept->head.header;
}
