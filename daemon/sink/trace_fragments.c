#include "daemon/sink/trace_fragments.h"

struct waiting_records {
	struct aux_record *items;
	size_t count, capacity;
};

static uint64_t buffer_key(const struct sink_plan *plan, int32_t cpu, int32_t tid)
{
	return (uint32_t)(plan->config.per_cpu ? cpu : tid);
}

static void waiting_free(struct waiting_records *waiting)
{
	if (waiting)
		VECTOR_CLEAR(waiting);
	free(waiting);
}

void trace_fragments_clear(struct trace_fragments *fragments)
{
	FLAT_MAP_EACH(slot, &fragments->waiting)
		waiting_free(slot->pointer);
	flat_map_clear(&fragments->waiting);
}

void trace_fragments_forget(struct trace_fragments *fragments, const struct sink_plan *plan,
			    const struct writer_aux *place)
{
	uint64_t key = buffer_key(plan, place->cpu, place->tid);

	waiting_free(flat_map_get_pointer(&fragments->waiting, key));
	flat_map_remove(&fragments->waiting, key);
}

void trace_fragments_add(struct trace_fragments *fragments, const struct sink_plan *plan,
			 const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);
	struct cursor body = record_body(record);
	struct aux_record added = {.time = trailer->time, .tid = trailer->tid};
	uint64_t key = buffer_key(plan, trailer->cpu, trailer->tid);

	added.offset = cursor_u64(&body);
	added.size = cursor_u64(&body);
	added.flags = cursor_u64(&body);
	if (!added.size)
		return;
	fragments->format = added.flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK;
	if (plan->config.options->mode == MODE_RING)
		return;

	struct waiting_records *waiting = flat_map_get_pointer(&fragments->waiting, key);

	if (!waiting) {
		waiting = NEW(struct waiting_records);
		flat_map_put_pointer(&fragments->waiting, key, waiting);
	}
	VECTOR_PUSH(waiting, added);
}

bool trace_fragments_write(struct trace_fragments *fragments, const struct sink_plan *plan,
			   struct file_writer *file_writer, const struct writer_aux *aux,
			   uint64_t now)
{
	struct waiting_records none = {0};
	struct waiting_records *waiting =
		flat_map_get_pointer(&fragments->waiting, buffer_key(plan, aux->cpu, aux->tid))
			?: &none;
	uint64_t end = aux->offset + aux->size[0] + aux->size[1];
	struct aux_record part = {.offset = aux->offset};
	size_t used = 0;

	if (file_writer)
		perfdata_writer_add_aux(file_writer->writer, aux);
	for (uint64_t at = aux->offset; at < end; at += part.size) {
		/* A record may come a moment after its bytes, or not at all if its ring was full.
		 */
		while (used < waiting->count &&
		       waiting->items[used].offset + waiting->items[used].size <= at)
			used++;

		const struct aux_record *next =
			used < waiting->count ? &waiting->items[used] : NULL;

		if (next && next->offset <= at) {
			part = *next;
			part.size = MIN(next->offset + next->size, end) - at;
		} else {
			part = (struct aux_record){.size = (next ? MIN(next->offset, end) : end) -
							   at,
						   .flags = fragments->format,
						   .time = next ? next->time : now,
						   .tid = aux->tid};
		}
		part.offset = at;
		if (file_writer)
			file_writer_add_aux_record(file_writer, aux, &part);
	}
	waiting->count -= used;
	if (used)
		memmove(waiting->items, waiting->items + used, waiting->count * sizeof(part));
	return part.flags & PERF_AUX_FLAG_TRUNCATED;
}
