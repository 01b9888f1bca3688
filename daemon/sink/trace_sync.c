#include "daemon/sink/trace_sync.h"

/* A trace may leave out this many of the counter's top bits. */
#define OMITTED_BITS 8

uint64_t trace_counter_time(const struct sink_plan *plan, uint64_t counter)
{
	const struct time_conversion *conversion = &plan->config.conversion;

	return conversion->valid && counter ? time_from_counter(conversion, counter) : 0;
}

static struct trace_sync with_time(const struct sink_plan *plan, const struct aux_sync *sync,
				   size_t base, uint64_t reference)
{
	int64_t step = (int64_t)((sync->counter - reference) << OMITTED_BITS) >> OMITTED_BITS;

	return (struct trace_sync){
		.start = base + sync->start,
		.end = base + sync->end,
		.time = sync->counter ? trace_counter_time(plan, reference + (uint64_t)step) : 0,
	};
}

bool trace_first_sync_since(const struct sink_plan *plan, struct trace_bytes bytes, uint64_t time,
			    struct trace_sync *ret)
{
	struct aux_sync sync;

	for (size_t at = 0;
	     at < bytes.size && plan->aux->find_first_sync(bytes.data + at, bytes.size - at, &sync);
	     at = ret->end) {
		*ret = with_time(plan, &sync, at, bytes.reference);
		if (!ret->time || ret->time >= time)
			return true;
	}
	return false;
}

bool trace_last_sync_until(const struct sink_plan *plan, struct trace_bytes bytes, uint64_t time,
			   struct trace_sync *ret)
{
	struct aux_sync sync;

	for (size_t size = bytes.size; size && plan->aux->find_last_sync(bytes.data, size, &sync);
	     size = ret->start) {
		*ret = with_time(plan, &sync, 0, bytes.reference);
		if (ret->time <= time)
			return true;
	}
	return false;
}
