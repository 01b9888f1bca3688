#include "common/perfdata/notes.h"
#include "common/perfdata/repair.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = fuzz_file(data, size);
	AUTO_CLEAR(notes_clear) struct notes notes = {0};
	AUTO(error_free) struct error *error = perfdata_repair(fd);

	/* What was repaired has notes. */
	if (!error && notes_read(fd, &notes))
		abort();
	return 0;
}
