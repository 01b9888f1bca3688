#include "tests/support/check.h"

#include "common/base/flat_map.h"

void check_ok(struct error *error, const char *file, int line)
{
	if (!error)
		return;
	print_error("Unexpected error: %s\n", error->message);
	error_free(error);
	_fail(file, line);
}

void check_fails(struct error *error, const char *text, const char *file, int line)
{
	char *said = error ? error_text(error) : xstrdup("no error");
	bool matches = error && strstr(said, text);

	if (!matches)
		print_error("Expected an error with \"%s\", got: %s\n", text, said);
	free(said);
	error_free(error);
	if (!matches)
		_fail(file, line);
}

uint64_t seeded_random(uint64_t *seed)
{
	*seed += 0x9e3779b97f4a7c15ULL;
	return hash_u64(hash_u64(*seed));
}
