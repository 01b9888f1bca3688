#include "client/symbols/demangle.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *mangled = fuzz_text(data, size);

	free(name_demangle(mangled));
	return 0;
}
