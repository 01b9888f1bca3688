#include "common/host/kernel_functions.h"

#include "common/base/file.h"
#include "common/base/text.h"

#define SUGGESTIONS_MAX 8
#define SLIPS_MAX 2

/* Slips come first, and then the names that only contain it. */
static size_t remoteness(const char *candidate, const char *wanted)
{
	size_t own = strlen(candidate), length = strlen(wanted);
	size_t slips = MAX(own, length) - MIN(own, length) <= SLIPS_MAX
			       ? text_distance(candidate, wanted)
			       : SIZE_MAX;

	if (slips <= SLIPS_MAX)
		return slips;
	return strstr(candidate, wanted) && !text_after(candidate, "__pfx_") ? SLIPS_MAX + 1
									     : SIZE_MAX;
}

char *kernel_functions_near(const char *name)
{
	AUTO(fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
	struct strings near[SLIPS_MAX + 2] = {0};
	AUTO_CLEAR(buffer_clear) struct buffer list = {0};
	char type, candidate[512];
	bool exists = false;
	size_t listed = 0;

	while (symbols && fscanf(symbols, "%*s %c %511s%*[^\n]", &type, candidate) == 2) {
		size_t rank = type == 't' || type == 'T' ? remoteness(candidate, name) : SIZE_MAX;

		exists |= rank == 0 && text_equal(candidate, name);
		if (rank != SIZE_MAX && near[rank].count < SUGGESTIONS_MAX)
			strings_add(&near[rank], candidate);
	}
	for (size_t rank = 0; rank < ARRAY_SIZE(near); rank++) {
		for (size_t i = 0; i < near[rank].count && listed < SUGGESTIONS_MAX; i++)
			buffer_printf(&list, "%s%s", listed++ ? ", " : "", near[rank].items[i]);
		strings_clear(&near[rank]);
	}
	return listed && !exists ? buffer_take(&list) : NULL;
}
