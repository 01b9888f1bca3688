#include "common/perfdata/notes.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(notes_clear) struct notes notes = {0}, again = {0};
	AUTO_CLEAR(buffer_clear) struct buffer section = {0};
	AUTO(error_free) struct error *error = notes_decode(data, size, &notes);

	if (error)
		return 0;
	notes_encode(&notes, &section);
	if (notes_decode(section.data, section.size, &again) || again.samples != notes.samples ||
	    again.binaries.count != notes.binaries.count ||
	    notes_wall_time(&again, notes.start) != notes_wall_time(&notes, notes.start))
		abort();
	return 0;
}
