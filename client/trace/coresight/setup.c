#include "client/trace/coresight/setup.h"

#include "common/perfdata/reader_record.h"

#define INFO_VERSION_MAX 2
/* Version 0 does not count its registers. It has those before this one. */
#define FIRST_VERSION_REGISTERS TRCDEVARCH
#define TRACE_ID_MASK 0x7f

#define DAMAGED "its description of the trace units is damaged"

/* Gives a fault, or NULL. `ret_timed` is cleared unless the unit's timestamps convert. */
static const char *read_unit(struct cursor *words, uint64_t version, struct trace_unit *ret,
			     bool *ret_timed)
{
	uint64_t magic = cursor_u64(words), cpu = cursor_u64(words);
	uint64_t count = version ? cursor_u64(words) : FIRST_VERSION_REGISTERS;
	const void *start = cursor_array(words, count, sizeof(uint64_t));
	bool is_ete = magic == CORESIGHT_MAGIC_ETE;

	if (magic == CORESIGHT_MAGIC_ETM3)
		return "it is from a 32-bit CPU's ETMv3 or PTM, which tracectl does not read";
	if (words->failed || (!is_ete && magic != CORESIGHT_MAGIC_ETM4) || cpu > INT32_MAX ||
	    count < FIRST_VERSION_REGISTERS + (unsigned)is_ete)
		return DAMAGED;

	struct cursor values = cursor_over(start, count * sizeof(uint64_t));
	uint32_t *registers = ret->configuration.registers;

	*ret = (struct trace_unit){.cpu = (int32_t)cpu, .configuration.is_ete = is_ete};
	for (size_t i = 0; i < FIRST_VERSION_REGISTERS + (unsigned)is_ete; i++)
		registers[i] = (uint32_t)cursor_u64(&values);
	ret->trace_id = registers[TRCTRACEIDR] & TRACE_ID_MASK;
	registers[TRCTRACEIDR] = 0;
	*ret_timed &= cursor_u64(&values) == TRACE_TIME_SOURCE_VIRTUAL &&
		      registers[TRCCONFIGR] & TRCCONFIGR_TIMESTAMPS;
	return NULL;
}

void coresight_setup_read(const struct perfdata_info *info, struct trace_setup *out)
{
	struct cursor words = cursor_over(info->aux_info.data, info->aux_info.size);
	struct coresight_setup *own = NEW(struct coresight_setup);
	uint64_t version = cursor_u64(&words);
	uint32_t count = (uint32_t)cursor_u64(&words);

	own->snapshot = cursor_u64(&words);
	*out = (struct trace_setup){
		.conversion = info->conversion,
		.timed = info->conversion.valid,
		/* perf copies only what is new each time, so its snapshots repeat nothing. */
		.snapshot = own->snapshot && info->notes.size,
		.own = own,
	};
	if (words.failed || !count)
		own->fault = DAMAGED;
	else if (version > INFO_VERSION_MAX)
		own->fault = "it describes the trace units in a newer way than tracectl knows";
	while (!own->fault && own->units.count < count) {
		struct trace_unit unit;

		own->fault = read_unit(&words, version, &unit, &out->timed);
		if (!own->fault)
			VECTOR_PUSH(&own->units, unit);
	}
}

void coresight_setup_clear(struct trace_setup *setup)
{
	struct coresight_setup *own = setup->own;

	VECTOR_CLEAR(&own->units);
	VECTOR_CLEAR(&own->fragments);
}

static void take_fragment(struct coresight_setup *own, struct cursor body,
			  const struct record_origin *origin)
{
	uint64_t offset = cursor_u64(&body), size = cursor_u64(&body), flags = cursor_u64(&body);
	/* In a buffer that overwrites, the offset is that of the end. */
	uint64_t start = flags & PERF_AUX_FLAG_OVERWRITE ? offset - MIN(size, offset) : offset;

	if (!body.failed && size <= UINT64_MAX - start)
		VECTOR_PUSH(&own->fragments, (struct fragment){start, start + size, origin->time,
							       flags, origin->cpu, origin->tid});
}

/* From Linux 6.4 on, the kernel hands out the ids. From 6.12 on, it does so for each sink. */
static void take_trace_id(struct coresight_setup *own, uint64_t word, int32_t cpu)
{
	VECTOR_EACH(unit, &own->units) {
		if (unit->cpu != cpu)
			continue;
		unit->trace_id = word & TRACE_ID_MASK;
		unit->sink = (uint32_t)(word >> 8);
		unit->id_is_told = true;
	}
}

void coresight_setup_take_record(struct trace_setup *setup, const struct perfdata_record *record)
{
	uint32_t type = record->header->type;
	struct cursor body = record_body(record->header);
	struct record_origin origin;

	if ((type != PERF_RECORD_AUX && type != PERF_RECORD_AUX_OUTPUT_HW_ID) ||
	    !record_parse_origin(&record->event->attr, record->header, &origin))
		return;
	if (type == PERF_RECORD_AUX)
		take_fragment(setup->own, body, &origin);
	else
		take_trace_id(setup->own, cursor_u64(&body), origin.cpu);
}

const struct trace_unit *coresight_unit_of_cpu(const struct coresight_setup *setup, int32_t cpu)
{
	VECTOR_EACH(unit, &setup->units)
		if (unit->cpu == cpu)
			return unit;
	return NULL;
}

const struct trace_unit *coresight_unit_of_id(const struct coresight_setup *setup, uint8_t trace_id,
					      int32_t cpu)
{
	const struct trace_unit *filler = coresight_unit_of_cpu(setup, cpu), *found = NULL;

	VECTOR_EACH(unit, &setup->units) {
		if (unit->trace_id != trace_id)
			continue;
		if (unit->id_is_told && (!filler || filler->sink == unit->sink))
			return unit;
		if (!found || unit->id_is_told)
			found = unit;
	}
	return found;
}
