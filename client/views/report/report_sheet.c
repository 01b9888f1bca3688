#include "client/views/report/report_sheet.h"

#include "client/terminal/table.h"
#include "client/views/report/overview.h"

#include <inttypes.h>

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define COLUMNS_MAX 7

static const char *const name_titles[] = {"SYMBOL", "MODULE", "LINE", "COMMAND",
					  "PID",    "TID",    "CPU"};

struct report_sheet {
	const struct report_options *options;
	uint64_t samples;
	bool tree;
	bool has_total, has_module, has_detail; /* columns */
	struct table *table;			/* NULL for JSON */
	size_t shown, hidden;
};

static struct table *make_table(const struct report_sheet *sheet)
{
	enum report_key key = sheet->options->key;
	struct table_column columns[COLUMNS_MAX] = {{"SELF%", true}, {"SELF", true}};
	size_t count = 2;

	if (sheet->has_total) {
		columns[count++] = (struct table_column){"TOTAL%", true};
		columns[count++] = (struct table_column){"TOTAL", true};
	}
	if (sheet->has_module)
		columns[count++] = (struct table_column){"MODULE", false};
	columns[count++] = (struct table_column){sheet->tree ? "CALLS" : name_titles[key], false};
	if (sheet->has_detail)
		columns[count++] =
			(struct table_column){key == BY_LINE ? "SYMBOL" : "COMMAND", false};
	return table_new(columns, count);
}

/* The rows are printed one by one, since there may be many. */
static void begin_json(const struct recording *recording)
{
	AUTO(json_object_put) struct json_object *overview = json_object_new_object();

	overview_add_json(recording, overview);

	const char *text = json_line(overview);

	printf("%.*s,\"rows\":[", (int)strlen(text) - 1, text);
}

struct report_sheet *report_sheet_begin(const struct recording *recording,
					const struct report_options *options, bool tree)
{
	struct report_sheet *sheet = NEW(struct report_sheet);
	enum report_key key = options->key;

	*sheet = (struct report_sheet){
		.options = options,
		.samples = recording_summary(recording)->samples,
		.tree = tree,
		.has_total = tree || !report_key_is_task(key),
		.has_module = key != BY_MODULE && (tree || !report_key_is_task(key)),
		.has_detail = !tree && (key == BY_LINE || key == BY_PID || key == BY_TID),
	};
	if (options->json) {
		begin_json(recording);
	} else {
		terminal_page_result();
		overview_print(recording);
		sheet->table = make_table(sheet);
	}
	return sheet;
}

void report_sheet_end(struct report_sheet *sheet)
{
	if (sheet->table) {
		if (sheet->shown)
			table_print(sheet->table, stdout);
		if (sheet->hidden)
			printf("\nRows below %g%% are left out; --min-percent 0 shows them.\n",
			       sheet->options->min_percent);
		table_destroy(sheet->table);
	} else {
		puts("]}");
	}
	free(sheet);
}

static double percent_of(const struct report_sheet *sheet, uint64_t count)
{
	return 100.0 * (double)count / (double)sheet->samples;
}

static void add_share(struct report_sheet *sheet, uint64_t count)
{
	double percent = percent_of(sheet, count);

	table_add(sheet->table, "%.2f%%", percent);
	if (percent >= WARM_PERCENT)
		table_colour(sheet->table, percent >= HOT_PERCENT ? COLOUR_RED : COLOUR_GREEN);
	table_add(sheet->table, "%" PRIu64, count);
}

static void add_cells(struct report_sheet *sheet, const struct report_row *row, uint64_t self,
		      uint64_t total, size_t depth)
{
	bool detail_follows = sheet->tree && row->detail;

	add_share(sheet, self);
	if (sheet->has_total)
		add_share(sheet, total);
	if (sheet->has_module) {
		table_add(sheet->table, "%s", row->module ?: "-");
		table_colour(sheet->table, COLOUR_DIM);
	}
	table_add(sheet->table, "%*s%s%s%s", 2 * (int)depth, "", row->name ?: "[unknown]",
		  detail_follows ? " " : "", detail_follows ? row->detail : "");
	if (sheet->has_detail)
		table_add(sheet->table, "%s", row->detail ?: "-");
}

bool report_sheet_add(struct report_sheet *sheet, const struct report_row *row, uint64_t self,
		      uint64_t total, size_t depth)
{
	if (percent_of(sheet, total) < sheet->options->min_percent) {
		sheet->hidden++;
		return false;
	}
	if (sheet->table) {
		add_cells(sheet, row, self, total, depth);
	} else {
		AUTO(json_object_put)
		struct json_object *object = report_row_json(row, sheet->options->key, self, total);

		if (sheet->tree)
			json_set_u64(object, "depth", depth);
		printf("%s%s", sheet->shown ? "," : "", json_line(object));
	}
	sheet->shown++;
	return true;
}
