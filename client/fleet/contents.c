#include "client/fleet/contents.h"

#include "client/profile/field_labels.h"
#include "common/base/text.h"

#define SESSION_LABEL_TITLE "VALUE"

void contents_clear(struct contents *contents)
{
	VECTOR_CLEAR(&contents->meters);
	VECTOR_CLEAR(&contents->labels);
	for (size_t i = 0; i < ARRAY_SIZE(contents->results); i++)
		result_clear(&contents->results[i]);
}

static struct error *read_meters(struct clickhouse *server, const struct scope *scope,
				 struct contents *contents, struct strings *warnings)
{
	AUTO_CLEAR(select_clear)
	struct select select = {.order = "ORDER BY countIf(place = 1) DESC, min(place), c0, c1"};
	struct result *result = &contents->results[0];

	select_key(&select, "meters.event");
	select_key(&select, "meters.name");
	select_column(&select, "min(meters.unit)");
	buffer_add_text(&select.from,
			"pushes ARRAY JOIN meters, arrayEnumerate(meters.name) AS place WHERE ");
	buffer_add(&select.from, scope->pushes.data, scope->pushes.size);
	TRY(clickhouse_select(server, &select, result));
	while (result_next(result)) {
		struct contents_meter meter = {.event = row_text(&result->row)};

		meter.name = row_text(&result->row);
		meter.unit = text_equal(row_text(&result->row), UNIT_NANOSECONDS) ? UNIT_NANOSECONDS
										  : UNIT_COUNT;
		if (meter_kind_find(meter.name, &meter.kind))
			VECTOR_PUSH(&contents->meters, meter);
		else
			VECTOR_PUSH(warnings,
				    xasprintf("The measure '%s' of %s is left out: a newer "
					      "tracectl pushed it.",
					      meter.name, meter.event));
	}
	return result_end(result);
}

static struct error *read_labels(struct clickhouse *server, const struct scope *scope,
				 struct contents *contents)
{
	AUTO_CLEAR(select_clear) struct select select = {.order = "ORDER BY min(place), c0"};
	struct result *result = &contents->results[1];

	/* A file's own labels are those without a title. */
	select_key(&select, "label");
	select_column(&select, "max(title)");
	select_column(&select, "max(title = '')");
	buffer_add_text(&select.from,
			"(SELECT DISTINCT arrayConcat(keys.name, labels.name) AS names, "
			"arrayConcat(keys.title, arrayMap(x -> '', labels.name)) AS titles "
			"FROM pushes WHERE ");
	buffer_add(&select.from, scope->pushes.data, scope->pushes.size);
	buffer_add_text(
		&select.from,
		") ARRAY JOIN names AS label, titles AS title, arrayEnumerate(names) AS place");
	TRY(clickhouse_select(server, &select, result));
	while (result_next(result)) {
		struct contents_label label = {.name = row_text(&result->row)};

		label.title = row_text(&result->row);
		label.of_files = cursor_u8(&result->row);
		label.of_samples = *label.title;
		VECTOR_PUSH(&contents->labels, label);
	}
	return result_end(result);
}

struct error *contents_read(struct clickhouse *server, const struct scope *scope,
			    struct contents *ret, struct strings *warnings)
{
	TRY(read_meters(server, scope, ret, warnings));
	return read_labels(server, scope, ret);
}

static const struct contents_label *find_exactly(const struct contents *contents, const char *name)
{
	VECTOR_EACH(label, &contents->labels)
		if (text_equal(label->name, name))
			return label;
	return NULL;
}

struct error *contents_find_label(const struct contents *contents, const char *name,
				  struct contents_label *ret)
{
	AUTO_FREE char *field = xasprintf(FIELD_PREFIX "%s", name);
	const struct contents_label *found = find_exactly(contents, name);
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};

	if (!found && label_place(name) == LABEL_IN_LIST)
		found = find_exactly(contents, field);
	*ret = found ? *found : (struct contents_label){.name = name, .title = ""};
	/* With no file in that time, the answer is empty whatever the label. */
	if (found || label_place(name) != LABEL_IN_LIST || !contents->labels.count)
		return NULL;
	for (enum code_key key = 0; key < CODE_KEYS; key++)
		buffer_printf(&names, "%s%s", key ? ", " : "", code_key_name(key));
	VECTOR_EACH(label, &contents->labels)
		buffer_printf(&names, ", %s", label->name);
	return error_new(ERROR_USAGE, "'%s' is not one of %s.", name, buffer_text(&names));
}

struct label_key contents_label_key(const struct contents_label *label)
{
	struct label_key key = {
		.name = label->name,
		.title = label->of_samples ? label->title : SESSION_LABEL_TITLE,
		.exported = label->of_files,
		.many_valued = label->of_samples,
	};

	/* A built-in one has its own description. */
	error_free(label_find(NULL, label->name, &key));
	return key;
}
