/* Session options in JSON and in Varlink's interface language. */
#include "common/base/text.h"
#include "common/protocol/options.h"
#include "common/protocol/options_table.h"

#include <math.h>
#include <stdio.h>

static const struct {
	const char *idl, *expected;
} types[] = {
	[OPTION_SWITCH] = {"bool", "true or false"},
	[OPTION_TRISTATE] = {"bool", "true or false"},
	[OPTION_CHOICE] = {"string", "a string"},
	[OPTION_NUMBER] = {"int", "a whole number from 0 up"},
	[OPTION_SIZE] = {"int", "a whole number of bytes"},
	[OPTION_DURATION] = {"float", "a number of seconds from 0 up"},
	[OPTION_TEXT] = {"string", "a string"},
	[OPTION_TEXTS] = {"[]string", "an array of strings"},
	[OPTION_IDS] = {"[]int", "an array of ids"},
};

static struct error *mistyped(const struct option_row *row, struct json_object *value)
{
	return error_new(ERROR_INVALID_OPTION, "It must be %s, not %.80s.",
			 types[row->type].expected, json_line(value));
}

static struct error *read_duration(struct session_options *options, const struct option_row *row,
				   struct json_object *value)
{
	if (!json_object_is_type(value, json_type_int) &&
	    !json_object_is_type(value, json_type_double))
		return mistyped(row, value);

	double seconds = json_object_get_double(value);

	if (!(seconds >= 0))
		return mistyped(row, value);
	seconds = MIN(seconds, (double)(UINT64_MAX / NS_PER_S / 2));

	double whole = floor(seconds);
	uint64_t ns = (uint64_t)whole * NS_PER_S + (uint64_t)llround((seconds - whole) * 1e9);

	/* Rounding must not turn a limit off. */
	return option_store_number(options, row, MAX(ns, (uint64_t)(seconds > 0)));
}

/* One value, or one item of an array. */
static struct error *read_value(struct session_options *options, const struct option_row *row,
				struct json_object *value)
{
	const char *text = json_object_get_string(value);

	switch (row->type) {
	case OPTION_SWITCH:
	case OPTION_TRISTATE:
		if (!json_object_is_type(value, json_type_boolean))
			return mistyped(row, value);
		return session_options_set(options, row->description.name, text);
	case OPTION_CHOICE:
	case OPTION_TEXT:
	case OPTION_TEXTS:
		if (!json_object_is_type(value, json_type_string) ||
		    strlen(text) != (size_t)json_object_get_string_len(value))
			return mistyped(row, value);
		return row->choices ? option_store_choice(options, row, text)
				    : option_store_text(options, row, text);
	case OPTION_DURATION:
		return read_duration(options, row, value);
	default:
		if (!json_object_is_type(value, json_type_int) || json_object_get_int64(value) < 0)
			return mistyped(row, value);
		return option_store_number(options, row, json_object_get_uint64(value));
	}
}

static struct error *read_member(struct session_options *options, const struct option_row *row,
				 struct json_object *value)
{
	option_reset(options, row);
	if (!value)
		return NULL;
	if (row->type != OPTION_TEXTS && row->type != OPTION_IDS)
		TRY(read_value(options, row, value));
	else if (!json_object_is_type(value, json_type_array))
		return mistyped(row, value);
	for (size_t i = 0; i < json_length(value); i++)
		TRY(read_value(options, row, json_object_array_get_idx(value, i)));
	option_mark_given(options, row);
	return NULL;
}

struct error *session_options_from_json(struct session_options *options, struct json_object *object,
					const char *const *others)
{
	if (!json_object_is_type(object, json_type_object))
		return error_new(ERROR_INVALID_OPTION, "The options must be an object.");

	json_object_object_foreach(object, key, value) {
		const char *const *other = others;
		const struct option_row *row;

		while (other && *other && !text_equal(*other, key))
			other++;
		if (other && *other)
			continue;
		TRY(option_row_find(key, true, &row));
		TRY(error_context(read_member(options, row, value), "%s", key));
	}
	return NULL;
}

static struct json_object *seconds_json(uint64_t ns)
{
	struct short_text exact;

	if (ns % NS_PER_S == 0)
		return json_object_new_uint64(ns / NS_PER_S);

	int length = snprintf(exact.text, sizeof(exact.text), "%ju.%09ju",
			      (uintmax_t)(ns / NS_PER_S), (uintmax_t)(ns % NS_PER_S));

	while (exact.text[--length] == '0')
		exact.text[length] = '\0';
	return json_object_new_double_s((double)ns / 1e9, exact.text);
}

static struct json_object *ids_json(const struct task_ids *ids)
{
	struct json_object *array = ids->count ? json_object_new_array() : NULL;

	VECTOR_EACH(id, ids)
		json_object_array_add(array, json_object_new_int(*id));
	return array;
}

/* NULL for what is automatic or empty. */
static struct json_object *value_json(const struct session_options *options,
				      const struct option_row *row)
{
	const void *field = OPTION_FIELD(void, options, row);

	switch (row->type) {
	case OPTION_SWITCH:
		return json_object_new_boolean(*(const bool *)field);
	case OPTION_TRISTATE: {
		enum tristate state = *(const enum tristate *)field;

		return state ? json_object_new_boolean(state == TRISTATE_ON) : NULL;
	}
	case OPTION_CHOICE: {
		const char *choice = row->choices[*(const unsigned *)field];

		return text_equal(choice, "auto") ? NULL : json_text(choice);
	}
	case OPTION_TEXT:
		return json_text(*(char *const *)field);
	case OPTION_TEXTS:
		return ((const struct strings *)field)->count ? json_texts(field) : NULL;
	case OPTION_IDS:
		return ids_json(field);
	case OPTION_DURATION:
		return seconds_json(*(const uint64_t *)field);
	default:
		if (row->zero == ZERO_AUTOMATIC && !*(const uint64_t *)field)
			return NULL;
		return json_object_new_uint64(*(const uint64_t *)field);
	}
}

static struct json_object *options_json(const struct session_options *options, bool only_given)
{
	struct json_object *object = json_object_new_object();

	OPTION_ROW_EACH(row) {
		if (only_given && !option_is_given(options, row))
			continue;

		struct json_object *value = value_json(options, row);

		if (value)
			json_set(object, option_json_key(row).text, value);
	}
	return object;
}

struct json_object *session_options_to_json(const struct session_options *options)
{
	struct json_object *object = options_json(options, false);

	if (!options->events.count) {
		struct json_object *events = json_object_new_array();

		json_object_array_add(events, json_text(DEFAULT_EVENT));
		json_set(object, "event", events);
	}
	return object;
}

struct json_object *session_options_given_json(const struct session_options *options)
{
	return options_json(options, true);
}

void session_options_add_idl(struct buffer *out)
{
	OPTION_ROW_EACH(row) {
		buffer_printf(out, "%s  %s: ?", row == option_rows ? "" : ",\n",
			      option_json_key(row).text);
		for (size_t i = 0; row->choices && row->choices[i]; i++)
			buffer_printf(out, "%s%s", i ? ", " : "(", row->choices[i]);
		buffer_add_text(out, row->choices ? ")" : types[row->type].idl);
	}
}
