/* Session options as people type them, on a command line or in a configuration file. */
#include "common/base/text.h"
#include "common/protocol/options_table.h"

#include <strings.h>

static struct error *parse_switch(const char *text, bool *ret)
{
	static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1"};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(text, words[i]) == 0) {
			*ret = i % 2;
			return NULL;
		}
	return error_new(ERROR_INVALID_OPTION, "'%s' is neither yes nor no.", text);
}

static struct error *set_quantity(struct session_options *options, const struct option_row *row,
				  const char *text)
{
	uint64_t value = 0;

	if (row->zero == ZERO_OFF && (!strcasecmp(text, "none") || !strcasecmp(text, "off")))
		return option_store_number(options, row, 0);
	if (row->type == OPTION_SIZE)
		TRY(size_parse(text, &value));
	else if (row->type == OPTION_DURATION)
		TRY(duration_parse(text, &value));
	else if (!text_to_u64(text, &value))
		return error_new(ERROR_INVALID_OPTION, "'%s' is not a whole number from 0 up.",
				 text);
	return option_store_number(options, row, value);
}

/* Blanks separate ids too, as pidof and pgrep print them. */
static struct error *add_ids(struct session_options *options, const struct option_row *row,
			     const char *text)
{
	static const char separators[] = ", \t\n";
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = NULL, *word = strtok_r(copy, separators, &rest);

	if (!word)
		return error_new(ERROR_INVALID_OPTION, "'%s' holds no id.", text);
	for (; word; word = strtok_r(NULL, separators, &rest))
		TRY(set_quantity(options, row, word));
	return NULL;
}

static struct error *set_value(struct session_options *options, const struct option_row *row,
			       const char *text)
{
	bool on = false;

	switch (row->type) {
	case OPTION_SWITCH:
		return parse_switch(text, OPTION_FIELD(bool, options, row));
	case OPTION_TRISTATE:
		TRY(parse_switch(text, &on));
		*OPTION_FIELD(enum tristate, options, row) = on ? TRISTATE_ON : TRISTATE_OFF;
		return NULL;
	case OPTION_CHOICE:
		return option_store_choice(options, row, text);
	case OPTION_TEXT:
	case OPTION_TEXTS:
		return option_store_text(options, row, text);
	case OPTION_IDS:
		return add_ids(options, row, text);
	default:
		return set_quantity(options, row, text);
	}
}

struct error *session_options_set(struct session_options *options, const char *key,
				  const char *value)
{
	const struct option_row *row;

	TRY(option_row_find(key, false, &row));
	if (!value && row->description.value)
		return error_new(ERROR_INVALID_OPTION, "'%s' needs a value.", key);
	value = value ?: "yes";
	if (!*value || ((row->zero == ZERO_AUTOMATIC || row->type == OPTION_TRISTATE) &&
			strcasecmp(value, "auto") == 0)) {
		option_reset(options, row);
		return NULL;
	}
	TRY(error_context(set_value(options, row, value), "%s", row->description.name));
	option_mark_given(options, row);
	return NULL;
}
