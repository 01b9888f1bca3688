#include "client/views/report/flow_report.h"

#include "client/terminal/table.h"
#include "client/views/report/flow_rows.h"
#include "client/views/report/overview.h"
#include "common/base/units.h"

#include <inttypes.h>

#define TREE_INDENT_MAX 64

struct report {
	struct flow *flow;
	const struct report_options *options;
	bool tree;
	struct call_profile profile;
	struct flow_rows rows;
};

static void report_clear(struct report *report)
{
	call_profile_clear(&report->profile);
	flow_rows_clear(&report->rows);
}

/* The recording's summary, with the span and the samples that the flow found. */
static struct recording_summary summary_of(const struct report *report)
{
	const struct flow_summary *flow = flow_summary(report->flow);
	struct recording_summary summary = *recording_summary(flow_recording(report->flow));

	summary.samples = flow->samples;
	summary.first_time = flow->first_time;
	summary.last_time = flow->last_time;
	summary.first_wall = flow->first_wall;
	summary.last_wall =
		flow->first_wall ? flow->first_wall + (flow->last_time - flow->first_time) : 0;
	return summary;
}

static double percent_of(const struct report *report, const struct cost *cost)
{
	uint64_t all = call_profile_weight(&report->profile, &report->profile.total);

	return all ? 100 * (double)call_profile_weight(&report->profile, cost) / (double)all : 0;
}

static bool is_shown(const struct report *report, const struct flow_row *row)
{
	return percent_of(report, &row->total) >= report->options->min_percent;
}

static struct json_object *row_json(const struct report *report, const struct flow_row *row)
{
	struct json_object *object = json_object_new_object();
	bool timed = flow_summary(report->flow)->last_time;

	json_set_text(object, "name", row->name);
	json_set_text(object, "module", row->module);
	json_set_u64(object, "self", row->self.instructions);
	json_set_u64(object, "total", row->total.instructions);
	json_set_u64(object, "calls", row->self.calls);
	json_set_u64(object, "instructions", row->self.instructions);
	json_set(object, "self_ns", timed ? json_object_new_uint64(row->self.ns) : NULL);
	json_set(object, "total_ns", timed ? json_object_new_uint64(row->total.ns) : NULL);
	if (report->tree)
		json_set_u64(object, "depth", row->depth);
	return object;
}

static void print_json(const struct report *report)
{
	struct recording_summary summary = summary_of(report);
	AUTO(json_object_put) struct json_object *result = json_object_new_object();
	struct json_object *rows = json_object_new_array();

	overview_add_summary(&summary, result);
	json_set_u64(result, "errors", flow_summary(report->flow)->errors);
	json_set_u64(result, "instructions", flow_summary(report->flow)->instructions);
	VECTOR_EACH(row, &report->rows)
		if (is_shown(report, row))
			json_object_array_add(rows, row_json(report, row));
	json_set(result, "rows", rows);
	terminal_print_json(result);
}

static void print_overview(const struct report *report)
{
	const struct flow_summary *flow = flow_summary(report->flow);
	struct recording_summary summary = summary_of(report);
	AUTO_FREE char *trace =
		xasprintf("%" PRIu64 " instructions, %" PRIu64 " calls, %" PRIu64 " decode errors",
			  flow->instructions, report->profile.total.calls, flow->errors);

	overview_print_summary(recording_title(flow_recording(report->flow)), &summary, trace);
}

static void add_cost(const struct report *report, struct table *table, const struct cost *cost)
{
	table_add(table, "%.2f%%", percent_of(report, cost));
	table_add(table, "%s", report->profile.total.ns ? duration_format(cost->ns).text : "-");
}

static void print_table(const struct report *report)
{
	enum report_key key = report->options->key;
	bool has_modules = key != BY_MODULE && (report->tree || !report_key_is_task(key));
	const struct table_column columns[] = {
		{"SELF", true},	 {"TIME", true},	 {"TOTAL", true}, {"TIME", true},
		{"CALLS", true}, {"INSTRUCTIONS", true}, {"NAME", false}, {"MODULE", false}};
	AUTO(table_destroy)
	struct table *table = table_new(columns, ARRAY_SIZE(columns) - !has_modules);

	VECTOR_EACH(row, &report->rows) {
		if (!is_shown(report, row))
			continue;
		add_cost(report, table, &row->self);
		add_cost(report, table, &row->total);
		table_add(table, "%" PRIu64, row->self.calls);
		table_add(table, "%" PRIu64, row->self.instructions);
		table_add(table, "%*s%s", 2 * (int)MIN(row->depth, TREE_INDENT_MAX), "", row->name);
		if (has_modules) {
			table_add(table, "%s", row->module ?: "");
			table_colour(table, COLOUR_DIM);
		}
	}
	table_print(table, stdout);
}

struct error *flow_report_print(struct flow *flow, const struct report_options *options, bool tree)
{
	AUTO_CLEAR(report_clear)
	struct report report = {.flow = flow, .options = options, .tree = tree};
	enum report_key key = options->key;

	if (tree && (key == BY_LINE || key == BY_CPU))
		return error_hint(error_new(ERROR_USAGE,
					    "A tree of Intel PT calls can't be split by %s.",
					    report_keys[key]),
				  "Leave out --tree, or --by.");
	TRY(call_profile_build(flow, key == BY_LINE ? STEPS_BY_BLOCK : STEPS_BY_FUNCTION,
			       &report.profile));
	if (tree)
		flow_rows_as_tree(&report.profile, key, &report.rows);
	else
		flow_rows_by(&report.profile, recording_symbols(flow_recording(flow)), key,
			     &report.rows);
	if (options->json) {
		print_json(&report);
		return NULL;
	}
	terminal_page_result();
	print_overview(&report);
	print_table(&report);
	return NULL;
}
