#include "common/host/address_filter_syntax.h"

#include "common/base/text.h"

bool address_filter_starts(const char *text)
{
	static const char *const actions[] = {"filter ", "start ", "stop ", "tracestop "};

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (text_after(text, actions[i]))
			return true;
	return false;
}

size_t address_filter_length(const char *text)
{
	const char *end = text + strcspn(text, " ,");

	/* Where a place or a file is due, even a word such as "start" is a name. */
	for (bool name_due = true; *end == ' '; name_due = strchr("/@", end[-1])) {
		const char *word = end + strspn(end, " ");

		if (!*word || *word == ',' || (!name_due && address_filter_starts(word)))
			break;
		end = word + strcspn(word, " ,");
	}
	return (size_t)(end - text);
}
