#include "client/fleet/schema.h"

#include "common/base/text.h"

#include <stdio.h>

#define TEXTS "Array(String)"
#define NUMBERS "Array(UInt64)"
/* Each table starts with these: the day on which the file ended, and the push. */
#define COLUMNS(...)                                                                               \
	((const char *const[][2]){{"day", "Date"}, {"push", "UInt64"}, __VA_ARGS__, {0}})

/* A new version may add columns. docs/fleet.md describes each. */
static const struct table_definition tables[TABLE_COUNT] = {
	[TABLE_LOCATIONS] = {"locations", "ReplacingMergeTree", "id",
			     COLUMNS({"id", "UInt64"}, {"module", "String"}, {"path", "String"},
				     {"build_id", "String"}, {"kernel", "UInt8"}, {"jit", "UInt8"},
				     {"language", "UInt8"}, {"named", "UInt8"},
				     {"inlined", "UInt8"}, {"compiled", "UInt8"},
				     {"function", "String"}, {"frames.function", TEXTS},
				     {"frames.linkage_name", TEXTS}, {"frames.file", TEXTS},
				     {"frames.line", "Array(UInt32)"},
				     {"frames.start_line", "Array(UInt32)"})},
	[TABLE_STACKS] = {"stacks", "ReplacingMergeTree", "id",
			  COLUMNS({"id", "UInt64"}, {"truncated", "UInt8"},
				  {"locations", NUMBERS})},
	[TABLE_SAMPLES] = {"pushed_samples", "MergeTree", "(unit, time, push)",
			   COLUMNS({"time", "DateTime"}, {"session", "String"}, {"host", "String"},
				   {"unit", "String"}, {"container", "String"},
				   {"cgroup", "String"}, {"process", "String"}, {"comm", "String"},
				   {"state", "String"}, {"event", "String"}, {"labels.name", TEXTS},
				   {"labels.value", TEXTS}, {"meter", "String"},
				   {"stack", "UInt64"}, {"value", "UInt64"}, {"samples", "UInt64"},
				   {"variance", "Float64"}, {"threads.pid", "Array(Int32)"},
				   {"threads.tid", "Array(Int32)"}, {"threads.cpu", "Array(Int32)"},
				   {"threads.value", NUMBERS}, {"threads.samples", NUMBERS},
				   {"threads.variance", "Array(Float64)"})},
	[TABLE_PUSHES] =
		{"pushes", "MergeTree", "start_ns",
		 COLUMNS({"pushed_ns", "UInt64"}, {"host", "String"}, {"file", "UInt64"},
			 {"session", "String"}, {"name", "String"}, {"bytes", "UInt64"},
			 {"trimmed", "UInt8"}, {"start_ns", "UInt64"}, {"end_ns", "UInt64"},
			 {"first_sample_ns", "UInt64"}, {"last_sample_ns", "UInt64"},
			 {"lost", "UInt64"}, {"lost_sideband", "UInt64"}, {"truncated", "UInt64"},
			 {"aux_lost", "UInt64"}, {"decode_errors", "UInt64"},
			 {"labels.name", TEXTS}, {"labels.value", TEXTS}, {"keys.name", TEXTS},
			 {"keys.title", TEXTS}, {"meters.event", TEXTS}, {"meters.name", TEXTS},
			 {"meters.unit", TEXTS}, {"recorded.start_ns", NUMBERS},
			 {"recorded.end_ns", NUMBERS}, {"gaps.cause", TEXTS},
			 {"gaps.start_ns", NUMBERS}, {"gaps.end_ns", NUMBERS},
			 {"gaps.length_ns", NUMBERS}, {"counters.event", TEXTS},
			 {"counters.enabled_ns", NUMBERS}, {"counters.running_ns", NUMBERS},
			 {"counters.unscaled_ns", NUMBERS})},
};

const char *const column_labels[] = {"host", "unit",  "container", "cgroup", "process",
				     "comm", "state", "event",	   NULL};
const char *const thread_labels[] = {"pid", "tid", "cpu", NULL};

const struct table_definition *table_definition(enum fleet_table table)
{
	return &tables[table];
}

struct error *table_insert(struct clickhouse *server, enum fleet_table table,
			   const struct buffer *rows)
{
	AUTO_CLEAR(buffer_clear) struct buffer into = {0};

	buffer_add_text(&into, tables[table].name);
	for (size_t i = 0; tables[table].columns[i][0]; i++)
		buffer_printf(&into, "%s`%s`", i ? "," : " (", tables[table].columns[i][0]);
	buffer_add_char(&into, ')');
	return clickhouse_insert(server, buffer_text(&into), rows);
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && !text_equal(*names, name))
		names++;
	return *names;
}

enum label_place label_place(const char *name)
{
	if (is_among(name, column_labels))
		return LABEL_IN_COLUMN;
	return is_among(name, thread_labels) ? LABEL_IN_THREADS : LABEL_IN_LIST;
}

void schema_info_clear(struct schema_info *info)
{
	free(MOVE(info->cluster));
}

struct error *schema_info_read(struct clickhouse *server, struct schema_info *ret)
{
	AUTO_CLEAR(select_clear) struct select select = {0};
	AUTO_CLEAR(result_clear) struct result result = {0};

	select_column(&select, "max(version)");
	select_column(&select, "argMax(keep_for_ns, revision)");
	select_column(&select, "argMax(cluster, revision)");
	buffer_add_text(&select.from, "schema_info");
	TRY(clickhouse_select(server, &select, &result));
	if (result_next(&result)) {
		ret->version = cursor_u32(&result.row);
		ret->keep_for = cursor_u64(&result.row);

		const char *cluster = row_text(&result.row);

		ret->cluster = *cluster ? xstrdup(cluster) : NULL;
	}
	TRY(result_end(&result));
	if (ret->version > SCHEMA_VERSION)
		return error_hint(
			error_new(ERROR_FAILED,
				  "Its tables are of version %u, which is newer than this "
				  "tracectl's %d.",
				  ret->version, SCHEMA_VERSION),
			"Upgrade tracectl.");
	return NULL;
}

struct error *schema_check_for_reading(struct clickhouse *server, struct schema_info *ret)
{
	TRY(schema_info_read(server, ret));
	if (ret->version < SCHEMA_VERSION)
		return error_hint(error_new(ERROR_FAILED, "Its tables are old or unfinished."),
				  "Run 'tracectl fleet init' against each server.");
	return NULL;
}

struct error *schema_check_for_pushing(struct clickhouse *server)
{
	AUTO_CLEAR(schema_info_clear) struct schema_info info = {0};
	struct error *error = schema_check_for_reading(server, &info);

	if (server->code != CLICKHOUSE_DENIED)
		return error;
	error_free(error);
	/* This table stores nothing. Its column is named after the version. */
	error = clickhouse_execute(server, "INSERT INTO schema_check (version_%d) VALUES (1)",
				   SCHEMA_VERSION);
	if (server->code != CLICKHOUSE_NO_SUCH_COLUMN)
		return error;
	error_free(error);
	return error_hint(
		error_new(ERROR_FAILED,
			  "Its tables are newer or older than this tracectl's version %d.",
			  SCHEMA_VERSION),
		"Upgrade tracectl, or run 'tracectl fleet init'.");
}

uint64_t schema_horizon(const struct schema_info *info)
{
	uint64_t now = clock_now(CLOCK_REALTIME);

	return info->keep_for && info->keep_for < now ? now - info->keep_for : 0;
}

struct short_text day_literal(uint64_t wall)
{
	struct short_text text;

	(void)snprintf(text.text, sizeof(text.text), "'%.10s'", time_format(MAX(wall, 1)).text);
	return text;
}
