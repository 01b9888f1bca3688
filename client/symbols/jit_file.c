#include "client/symbols/jit_file.h"

#include "common/base/units.h"

void jit_file_clear(struct jit_file *file)
{
	VECTOR_EACH(code, &file->codes)
		free(*code);
	VECTOR_CLEAR(&file->codes);
	code_history_clear(&file->history);
	strings_clear(&file->texts);
	buffer_clear(&file->contents);
}

struct jit_code *jit_file_add(struct jit_file *file, const struct jit_code *code, uint64_t stamp)
{
	struct jit_code *copy = xmemdup(code, sizeof(*code));

	VECTOR_PUSH(&file->codes, copy);
	code_history_add(
		&file->history,
		(struct code_version){code->start, code->start + code->size, stamp, copy, stamp});
	return copy;
}

void jit_file_vacate(struct jit_file *file, uint64_t start, uint64_t size, uint64_t stamp)
{
	code_history_add(&file->history,
			 (struct code_version){start, start + size, stamp, NULL, stamp});
}

/* With no relation between the clocks, the header was written about when the file was mapped. */
static uint64_t estimate_difference(const struct jit_file *file, uint64_t mapped_at)
{
	uint64_t distance = MAX(mapped_at, file->first_stamp) - MIN(mapped_at, file->first_stamp);

	return mapped_at && !file->counter_stamps && distance < 60 * NS_PER_S
		       ? mapped_at - file->first_stamp
		       : 0;
}

void jit_file_set_times(struct jit_file *file, const struct jit_clock *clock, uint64_t mapped_at)
{
	bool known = jit_clock_knows(clock, file->counter_stamps);
	uint64_t difference = known ? 0 : estimate_difference(file, mapped_at), latest = 0;

	VECTOR_EACH(version, &file->history.versions) {
		uint64_t time =
			jit_clock_time(clock, version->stamp, file->counter_stamps) + difference;

		latest = version->time = MAX(latest, version->stamp ? time : 0);
	}
}
