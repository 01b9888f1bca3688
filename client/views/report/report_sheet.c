#include "client/views/report/report_sheet.h"

#include "client/terminal/table.h"
#include "client/views/overview.h"
#include "common/base/text.h"

#include <inttypes.h>

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define INDENT_MAX 64
#define COLUMNS_MAX 9

static const char *const code_titles[CODE_KEYS] = {"SYMBOL", "MODULE", "LINE"};

struct report_sheet {
	const struct profile *profile;
	const struct report_options *options;
	const struct label_key *label; /* or NULL */
	bool in_list;
	amount_t whole;
	bool has_total, has_amounts, has_module; /* columns */
	const char *detail_title;		 /* of the last column; NULL without one */
	struct table *table;			 /* NULL for JSON */
	size_t shown, too_small, too_many;
};

static const struct label_key *find_label(const struct profile *profile, const char *name)
{
	int column = label_sets_column(&profile->labels, name);

	return column < 0 ? NULL : &profile->labels.columns.items[column].key;
}

static struct table *make_trace_table(const struct report_sheet *sheet)
{
	const struct table_column columns[] = {
		{"SELF", true},	 {"TIME", true},	 {"TOTAL", true}, {"TIME", true},
		{"CALLS", true}, {"INSTRUCTIONS", true}, {"NAME", false}, {"MODULE", false}};

	return table_new(columns, ARRAY_SIZE(columns) - !sheet->has_module);
}

static struct table *make_sample_table(const struct report_sheet *sheet)
{
	bool is_time = text_equal(sheet->profile->measure->unit, UNIT_NANOSECONDS);
	struct table_column columns[COLUMNS_MAX] = {{"SELF%", true}, {"SELF", true}};
	const char *title = sheet->label ? sheet->label->title : code_titles[sheet->options->key];
	size_t count = 2;

	if (sheet->has_total) {
		columns[count++] = (struct table_column){"TOTAL%", true};
		columns[count++] = (struct table_column){"TOTAL", true};
	}
	if (sheet->has_amounts && sheet->has_total) {
		columns[count++] =
			(struct table_column){is_time ? "SELF TIME" : "SELF COUNT", true};
		columns[count++] =
			(struct table_column){is_time ? "TOTAL TIME" : "TOTAL COUNT", true};
	} else if (sheet->has_amounts) {
		columns[count++] = (struct table_column){is_time ? "TIME" : "COUNT", true};
	}
	if (sheet->has_module)
		columns[count++] = (struct table_column){"MODULE", false};
	columns[count++] = (struct table_column){sheet->options->tree ? "CALLS" : title, false};
	if (sheet->detail_title)
		columns[count++] = (struct table_column){sheet->detail_title, false};
	return table_new(columns, count);
}

/* The rows are printed one by one, since there may be many. */
static void begin_json(const struct profile *profile)
{
	AUTO(json_object_put) struct json_object *overview = json_object_new_object();

	overview_add_json(&profile->summary, profile, overview);

	const char *text = json_line(overview);

	printf("%.*s,\"rows\":[", (int)strlen(text) - 1, text);
}

struct report_sheet *report_sheet_begin(const struct profile *profile,
					const struct report_options *options)
{
	struct report_sheet *sheet = NEW(struct report_sheet);
	const struct label_key *label = find_label(profile, options->label);
	bool of_code = options->tree || !label;

	*sheet = (struct report_sheet){
		.profile = profile,
		.options = options,
		.label = label,
		.whole = profile->measure->value,
		.has_total = of_code,
		.has_amounts = !profile->measure->counts_samples,
		.has_module = of_code && options->key != BY_MODULE,
	};
	if (!options->tree && (label ? label->detail != NULL : options->key == BY_LINE))
		sheet->detail_title = label ? "COMMAND" : "SYMBOL";
	if (options->json) {
		begin_json(profile);
	} else {
		if (!options->unpaged)
			terminal_page_result();
		overview_print(&profile->summary, profile);
		sheet->table = profile->traced ? make_trace_table(sheet) : make_sample_table(sheet);
	}
	return sheet;
}

static void end_rows(struct report_sheet *sheet)
{
	if (!sheet->table) {
		putchar(']');
		return;
	}
	if (sheet->shown)
		table_print(sheet->table, stdout);
	else if (sheet->in_list && !sheet->too_small)
		puts("None.");
	if (sheet->too_small)
		printf("\nRows below %g%% are left out; --min-percent 0 shows them.\n",
		       sheet->options->min_percent);
	if (sheet->too_many)
		printf("\nMore rows are left out by --limit.\n");
	table_destroy(MOVE(sheet->table));
}

void report_sheet_begin_list(struct report_sheet *sheet, const char *key, const char *heading,
			     amount_t whole)
{
	const struct table_column columns[] = {
		{"SHARE", true},
		{text_equal(sheet->profile->measure->unit, UNIT_NANOSECONDS) ? "TIME" : "COUNT",
		 true},
		{"MODULE", false},
		{code_titles[sheet->options->key], false},
	};

	end_rows(sheet);
	sheet->in_list = true;
	sheet->whole = whole;
	sheet->shown = sheet->too_small = sheet->too_many = 0;
	if (sheet->options->json) {
		printf(",\"%s\":[", key);
		return;
	}
	printf("\n%s%s:%s\n", terminal_colour(COLOUR_BOLD), heading, terminal_colour(COLOUR_NONE));
	sheet->table = table_new(columns, ARRAY_SIZE(columns));
}

void report_sheet_end(struct report_sheet *sheet)
{
	end_rows(sheet);
	if (sheet->options->json)
		puts("}");
	free(sheet);
}

static void add_share(struct report_sheet *sheet, const struct weight *weight)
{
	double percent = amount_percent(weight->value, sheet->whole);

	table_add(sheet->table, "%.2f%%", percent);
	if (percent >= WARM_PERCENT)
		table_colour(sheet->table, percent >= HOT_PERCENT ? COLOUR_RED : COLOUR_GREEN);
}

static void add_amount(struct report_sheet *sheet, const struct weight *weight)
{
	table_add(sheet->table, "%s",
		  amount_format(weight->value, sheet->profile->measure->unit).text);
}

/* Samples outside any mapping have no module. */
static const char *module_of(const struct report_sheet *sheet, const struct row *row)
{
	return !sheet->profile->traced && text_equal(row->module, "[unknown]") ? NULL : row->module;
}

static void add_module(struct report_sheet *sheet, const struct row *row)
{
	table_add(sheet->table, "%s", module_of(sheet, row) ?: "-");
	table_colour(sheet->table, COLOUR_DIM);
}

static void add_sample_cells(struct report_sheet *sheet, const struct sheet_row *added)
{
	const struct weight *weights[] = {&added->weights->self, &added->weights->total};
	const struct row *row = added->row;
	bool detail_follows = sheet->options->tree && row->detail;

	for (int i = 0; i <= sheet->has_total; i++) {
		add_share(sheet, weights[i]);
		table_add(sheet->table, "%" PRIu64, weights[i]->count);
	}
	for (int i = 0; i <= sheet->has_total && sheet->has_amounts; i++)
		add_amount(sheet, weights[i]);
	if (sheet->has_module)
		add_module(sheet, row);
	table_add(sheet->table, "%*s%s%s%s", 2 * (int)added->depth, "", row->name ?: "[unknown]",
		  detail_follows ? " " : "", detail_follows ? row->detail : "");
	if (sheet->detail_title)
		table_add(sheet->table, "%s", row->detail ?: "-");
}

static void add_trace_cells(struct report_sheet *sheet, const struct sheet_row *added)
{
	const struct row_weight *measured = &added->weights[0], *timed = &added->weights[1];
	bool has_times = measures_find(&sheet->profile->measures, "time")->value;

	add_share(sheet, &measured->self);
	table_add(sheet->table, "%s",
		  has_times ? amount_format(timed->self.value, UNIT_NANOSECONDS).text : "-");
	add_share(sheet, &measured->total);
	table_add(sheet->table, "%s",
		  has_times ? amount_format(timed->total.value, UNIT_NANOSECONDS).text : "-");
	table_add(sheet->table, "%" PRIu64, timed->self.count);
	table_add(sheet->table, "%" PRIu64, measured->self.count);
	table_add(sheet->table, "%*s%s", 2 * (int)MIN(added->depth, INDENT_MAX), "",
		  added->row->name ?: "[unknown]");
	if (sheet->has_module)
		add_module(sheet, added->row);
}

static void add_list_cells(struct report_sheet *sheet, const struct sheet_row *added)
{
	add_share(sheet, &added->weights->total);
	add_amount(sheet, &added->weights->total);
	add_module(sheet, added->row);
	table_add(sheet->table, "%s", added->row->name);
}

static void add_trace_json(const struct report_sheet *sheet, const struct sheet_row *added,
			   struct json_object *object)
{
	const struct row_weight *timed = &added->weights[1];
	bool has_times = sheet->profile->summary.last_time;

	json_set_u64(object, "calls", timed->self.count);
	json_set_u64(object, "instructions", added->weights->self.count);
	json_set(object, "self_ns",
		 has_times ? json_object_new_uint64((uint64_t)timed->self.value) : NULL);
	json_set(object, "total_ns",
		 has_times ? json_object_new_uint64((uint64_t)timed->total.value) : NULL);
}

static void print_json_row(const struct report_sheet *sheet, const struct sheet_row *added)
{
	AUTO(json_object_put) struct json_object *object = json_object_new_object();
	const struct row_weight *weight = added->weights;
	const struct row *row = added->row;
	bool traced = sheet->profile->traced;

	json_set_text(object, "name", traced ? row->name ?: "[unknown]" : row->name);
	json_set_text(object, "module", module_of(sheet, row));
	json_set_u64(object, "self", weight->self.count);
	json_set_u64(object, "total", weight->total.count);
	json_set_amount(object, "self_value", weight->self.value);
	json_set_amount(object, "total_value", weight->total.value);
	if (sheet->in_list)
		json_set(object, "percent",
			 json_object_new_double(amount_percent(weight->total.value, sheet->whole)));
	else if (traced)
		add_trace_json(sheet, added, object);
	if (sheet->label ? sheet->label->detail != NULL : sheet->options->key == BY_LINE)
		json_set_text(object, sheet->label ? "comm" : "symbol", row->detail);
	if (sheet->options->tree)
		json_set_u64(object, "depth", added->depth);
	printf("%s%s", sheet->shown ? "," : "", json_line(object));
}

void report_sheet_skip(struct report_sheet *sheet)
{
	sheet->too_many++;
}

bool report_sheet_add(struct report_sheet *sheet, const struct sheet_row *row)
{
	if (amount_percent(row->weights->total.value, sheet->whole) < sheet->options->min_percent) {
		sheet->too_small++;
		return false;
	}
	if (sheet->shown == sheet->options->limit) {
		report_sheet_skip(sheet);
		return false;
	}
	if (!sheet->table)
		print_json_row(sheet, row);
	else if (sheet->in_list)
		add_list_cells(sheet, row);
	else
		(sheet->profile->traced ? add_trace_cells : add_sample_cells)(sheet, row);
	sheet->shown++;
	return true;
}
