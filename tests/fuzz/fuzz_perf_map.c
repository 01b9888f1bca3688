#include "client/symbols/demangle.h"
#include "client/symbols/jit_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(jit_file_clear) struct jit_file file = {0};

	buffer_add(&file.contents, data, size);
	perf_map_parse(&file);
	VECTOR_EACH(loaded, &file.history.versions) {
		const struct code_version *found =
			code_history_find(&file.history, loaded->start, loaded->time);

		if (!found || found < loaded)
			abort();
		free(name_demangle(((const struct jit_code *)loaded->code)->name));
	}
	return 0;
}
