#include "daemon/config/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(config_destroy) struct config *config = config_new();
	AUTO(error_free) struct error *error = config_parse(config, "f", (const char *)data, size);

	if (!error)
		error = config_check(config);
	/* Every error names its place. */
	if (error && strncmp(error->message, "f:", 2) != 0)
		abort();
	return 0;
}
