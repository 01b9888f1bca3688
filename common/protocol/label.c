#include "common/protocol/label.h"

#include "common/base/text.h"
#include "common/perfdata/notes.h"

#include <ctype.h>

#define KEY_LENGTH_MAX 64
#define VALUE_LENGTH_MAX 256

/* What a reader finds for itself. `host` is not among them, since a container has a made-up one. */
static const char *const built_in_keys[] = {
	"cgroup", "comm",    "container", "cpu", "dso",	   "event", "line", "module",
	"pid",	  "process", "state",	  "sym", "symbol", "tid",   "unit",
};

static size_t key_length(const char *text)
{
	size_t length = 0;

	while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
	       (length && text[length] && strchr("0123456789.-", text[length])))
		length++;
	return length;
}

struct error *label_check(const char *text)
{
	size_t length = key_length(text);
	AUTO_FREE char *key = xstrndup(text, length);

	if (!length || length > KEY_LENGTH_MAX || text[length] != '=' || !text[length + 1])
		return error_hint(
			error_new(ERROR_INVALID_OPTION, "'%.200s' is not KEY=VALUE.", text),
			"A key has up to %d letters, digits, '_', '.' and '-', as in "
			"env=production.",
			KEY_LENGTH_MAX);
	if (strlen(text + length + 1) > VALUE_LENGTH_MAX)
		return error_new(ERROR_INVALID_OPTION, "The value of '%s' is longer than %d bytes.",
				 key, VALUE_LENGTH_MAX);

	bool built_in = text_after(key, "field.");

	for (size_t i = 0; i < ARRAY_SIZE(built_in_keys); i++)
		built_in |= text_equal(key, built_in_keys[i]);
	return built_in
		       ? error_hint(error_new(ERROR_INVALID_OPTION, "'%s' is a built-in key.", key),
				    "Choose another name.")
		       : NULL;
}

struct error *labels_check(const struct strings *labels)
{
	if (labels->count > NOTES_LABELS_MAX)
		return error_new(ERROR_INVALID_OPTION, "A session can have at most %d labels.",
				 NOTES_LABELS_MAX);
	VECTOR_EACH(label, labels)
		for (char **earlier = labels->items; earlier < label; earlier++)
			if (strncmp(*earlier, *label, key_length(*label) + 1) == 0)
				return error_new(ERROR_INVALID_OPTION,
						 "The labels '%s' and '%s' have the same key.",
						 *earlier, *label);
	return NULL;
}
