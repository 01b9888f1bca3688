#include "daemon/sink/kernel_changes.h"

#include "common/perfdata/compose.h"

static void records_clear(struct flat_map *records)
{
	FLAT_MAP_EACH(slot, records)
		free(slot->pointer);
	flat_map_clear(records);
}

void kernel_changes_clear(struct kernel_changes *changes)
{
	records_clear(&changes->symbols);
	records_clear(&changes->pokes);
}

void kernel_changes_apply(struct kernel_changes *changes, const struct perf_event_header *record)
{
	bool is_symbol = record->type == PERF_RECORD_KSYMBOL;

	if (!is_symbol && record->type != PERF_RECORD_TEXT_POKE)
		return;

	struct flat_map *records = is_symbol ? &changes->symbols : &changes->pokes;
	struct cursor body = record_body(record);
	uint64_t address = cursor_u64(&body);

	cursor_bytes(&body, sizeof(uint32_t) + sizeof(uint16_t)); /* a symbol's length and type */
	free(flat_map_get_pointer(records, address));
	if (is_symbol && cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		flat_map_remove(records, address);
	else
		flat_map_put_pointer(records, address, xmemdup(record, record->size));
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = composed_time(*(const struct perf_event_header *const *)left);
	uint64_t b = composed_time(*(const struct perf_event_header *const *)right);

	return (a > b) - (a < b);
}

void kernel_changes_replay(const struct kernel_changes *changes, struct perfdata_writer *writer)
{
	VECTOR(const struct perf_event_header *) records = {0};

	FLAT_MAP_EACH(slot, &changes->symbols)
		VECTOR_PUSH(&records, slot->pointer);
	FLAT_MAP_EACH(slot, &changes->pokes)
		VECTOR_PUSH(&records, slot->pointer);
	VECTOR_SORT(&records, compare_times);
	VECTOR_EACH(record, &records)
		perfdata_writer_add(writer, *record);
	VECTOR_CLEAR(&records);
}
