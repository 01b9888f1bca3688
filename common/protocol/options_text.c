/* Session options as people type them, on a command line or in a configuration file. */
#include "common/base/shell.h"
#include "common/base/text.h"
#include "common/protocol/options.h"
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

struct error *session_options_add(struct session_options *options, const char *key,
				  const char *value)
{
	const struct option_row *row, *list;

	TRY(option_row_find(key, false, &row));
	if (!row->list)
		return session_options_set(options, key, value);
	TRY(option_row_find(row->list, false, &list));

	const char *first = *OPTION_FIELD(char *, options, row);

	if (text_equal(first, value) || (!first && !option_is_given(options, list)))
		return session_options_set(options, key, value);
	if (first)
		TRY(session_options_set(options, row->list, first));
	option_reset(options, row);
	return session_options_set(options, row->list, value);
}

static void add_word(struct buffer *out, const struct option_row *row, const char *value)
{
	buffer_printf(out, "%s--%s ", out->size ? " " : "", row->description.name);
	shell_add_word(out, value);
}

static void add_words(const struct session_options *options, const struct option_row *row,
		      struct buffer *out)
{
	const void *field = OPTION_FIELD(void, options, row);

	switch (row->type) {
	case OPTION_SWITCH:
	case OPTION_TRISTATE: {
		bool off = row->type == OPTION_TRISTATE &&
			   *(const enum tristate *)field == TRISTATE_OFF;

		buffer_printf(out, "%s--%s%s", out->size ? " " : "", off ? "no-" : "",
			      row->description.name);
		break;
	}
	case OPTION_CHOICE:
		add_word(out, row, row->choices[*(const unsigned *)field]);
		break;
	case OPTION_TEXT:
		add_word(out, row, *(char *const *)field);
		break;
	case OPTION_TEXTS:
		VECTOR_EACH(text, (const struct strings *)field)
			add_word(out, row, *text);
		break;
	case OPTION_IDS:
		VECTOR_EACH(id, (const struct task_ids *)field)
			add_word(out, row, option_quantity_text(row, (uint64_t)*id).text);
		break;
	default: {
		uint64_t value = *(const uint64_t *)field;

		add_word(out, row, value ? option_quantity_text(row, value).text : "none");
	}
	}
}

void session_options_add_words(const struct session_options *options, struct buffer *out)
{
	struct session_options defaults;

	session_options_init(&defaults);
	OPTION_ROW_EACH(row)
		if (!option_equal(row, options, &defaults))
			add_words(options, row, out);
}
