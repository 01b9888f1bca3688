#include "common/protocol/trigger.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(trigger_spec_clear) struct trigger_spec spec;
	AUTO_FREE char *text = fuzz_text(data, size);

	error_free(trigger_parse(text, &spec));
	return 0;
}
