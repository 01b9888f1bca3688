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
	records_clear(&changes->trace_ids);
}

/* Kernel addresses differ in their low 48 bits alone. */
static uint64_t poke_key(uint64_t address, uint16_t size)
{
	return address << 16 | size;
}

/* The code that was there has been unloaded. */
static void forget_pokes(struct kernel_changes *changes, uint64_t start, uint64_t size)
{
	VECTOR(uint64_t) keys = {0};

	FLAT_MAP_EACH(slot, &changes->pokes)
		if ((slot->key - poke_key(start, 0)) >> 16 < size) {
			VECTOR_PUSH(&keys, slot->key);
			free(slot->pointer);
		}
	VECTOR_EACH(key, &keys)
		flat_map_remove(&changes->pokes, *key);
	VECTOR_CLEAR(&keys);
}

static void keep(struct flat_map *records, uint64_t key, const struct perf_event_header *record)
{
	free(flat_map_get_pointer(records, key));
	flat_map_put_pointer(records, key, xmemdup(record, record->size));
}

static void apply_symbol(struct kernel_changes *changes, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	uint64_t address = cursor_u64(&body);
	uint32_t size = cursor_u32(&body);

	cursor_u16(&body); /* its type */
	if (!(cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
		keep(&changes->symbols, address, record);
		return;
	}
	free(flat_map_get_pointer(&changes->symbols, address));
	flat_map_remove(&changes->symbols, address);
	forget_pokes(changes, address, size);
}

static void apply_poke(struct kernel_changes *changes, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	uint64_t address = cursor_u64(&body);
	uint16_t old_size = cursor_u16(&body), new_size = cursor_u16(&body);

	keep(&changes->pokes, poke_key(address, MAX(old_size, new_size)), record);
}

static void apply_trace_id(struct kernel_changes *changes, const struct perf_event_header *record)
{
	uint32_t cpu = (uint32_t)composed_trailer(record)->cpu;

	free(flat_map_get_pointer(&changes->trace_ids, cpu));
	flat_map_put_pointer(&changes->trace_ids, cpu, xmemdup(record, record->size));
}

void kernel_changes_apply(struct kernel_changes *changes, const struct perf_event_header *record)
{
	struct mmap_record mmap;

	if (record->type == PERF_RECORD_KSYMBOL)
		apply_symbol(changes, record);
	else if (record->type == PERF_RECORD_TEXT_POKE)
		apply_poke(changes, record);
	else if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		apply_trace_id(changes, record);
	else if (record->type == PERF_RECORD_MMAP2 && changes->pokes.count &&
		 mmap_record_parse(record, &mmap) && mmap.pid == -1)
		forget_pokes(changes, mmap.start, mmap.length);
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
	FLAT_MAP_EACH(slot, &changes->trace_ids)
		VECTOR_PUSH(&records, slot->pointer);
	VECTOR_SORT(&records, compare_times);
	VECTOR_EACH(record, &records)
		perfdata_writer_add(writer, *record);
	VECTOR_CLEAR(&records);
}
