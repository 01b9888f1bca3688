#include "client/symbols/jit_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(jit_file_clear) struct jit_file file = {0};

	buffer_add(&file.contents, data, size);
	jitdump_parse(&file);
	jit_file_set_times(&file, &(struct jit_clock){0}, 1);
	VECTOR_EACH(loaded, &file.history.versions) {
		uint64_t address = loaded->end - 1;
		const struct code_version *found =
			code_history_find(&file.history, address, loaded->time);
		const struct jit_code *code = found ? found->code : NULL;
		struct code_validity valid;

		if (!code)
			continue;
		valid = code_history_validity(&file.history, found, address, loaded->time);
		if (valid.start > address || valid.end <= address || valid.start < code->start ||
		    code->bytes + (valid.end - code->start) > (uint8_t *)file.contents.data + size)
			abort();
		jitdump_find_line(code, address);
	}
	return 0;
}
