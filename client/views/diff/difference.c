#include "client/views/diff/difference.h"

#include "client/terminal/table.h"
#include "client/views/overview.h"
#include "common/base/text.h"

#include <math.h>

/* Percentage points. A change that would print as 0.00 gets no row in the table. */
#define CHANGE_SHOWN_MIN 0.005
#define MODULES_SHOWN_MAX 5

/* A row's own weight, or that with its callees. */
struct figure {
	struct weight weights[SIDES];
	struct change change;
};

struct changed_row {
	const struct row *row;
	struct figure self, total;
};

struct difference {
	const struct call_tree *tree;
	const struct measure *measure;
	struct comparison comparison;
	struct figure whole;
	struct changed_row *rows;
	size_t count, limit;
};

static const struct profile *profile_of(const struct difference *difference, int side)
{
	return difference->tree->columns[side].scale.profile;
}

static double growth_of(const struct figure *figure)
{
	return figure->change.rate[AFTER] - figure->change.rate[BEFORE];
}

static double share_of(const struct difference *difference, const struct figure *figure, int side)
{
	return amount_percent(figure->weights[side].value, difference->whole.weights[side].value);
}

/* In percentage points. */
static double share_change(const struct difference *difference, const struct figure *figure)
{
	return share_of(difference, figure, AFTER) - share_of(difference, figure, BEFORE);
}

static double count_change(const struct difference *difference, const struct figure *figure)
{
	const struct weight *whole = difference->whole.weights;

	return amount_percent(figure->weights[AFTER].count, whole[AFTER].count) -
	       amount_percent(figure->weights[BEFORE].count, whole[BEFORE].count);
}

static int compare_growth(const struct figure *a, const struct figure *b)
{
	double x = fabs(growth_of(a)), y = fabs(growth_of(b));

	return fabs(x - y) <= 1e-9 * MAX(x, y) ? 0 : x > y ? -1 : 1;
}

static int compare_figures(const struct figure *a, const struct figure *b)
{
	return a->change.noise - b->change.noise ?: compare_growth(a, b);
}

/* A change that is spread over many callees shows in no row's own code, but in a caller's total. */
static int compare_rows(const void *left, const void *right, void *spread)
{
	const struct changed_row *a = left, *b = right;
	int by_self = compare_figures(&a->self, &b->self);
	int by_total = compare_figures(&a->total, &b->total);
	bool real_total = !a->total.change.noise || !b->total.change.noise;

	return (*(const bool *)spread && real_total ? by_total ?: by_self : by_self ?: by_total)
		       ?: strcmp(a->row->shown, b->row->shown);
}

static struct figure figure_of(const struct difference *difference, const struct weight *before,
			       const struct weight *after)
{
	return (struct figure){{*before, *after},
			       change_of(&difference->comparison, before, after)};
}

static void find_changes(struct difference *difference)
{
	const struct call_tree *tree = difference->tree;
	AUTO_FREE struct row_weight *before = call_tree_sum(tree, BEFORE, NULL, NULL);
	AUTO_FREE struct row_weight *after = call_tree_sum(tree, AFTER, NULL, NULL);
	bool spread = true;

	difference->comparison = comparison_of(tree, 2 * tree->rows.all.count);
	difference->whole =
		figure_of(difference, tree->columns[BEFORE].total, tree->columns[AFTER].total);
	for (size_t i = 1; i < tree->rows.all.count; i++)
		if (tree->rows.all.items[i].kind != ROW_TRUNCATED &&
		    (before[i].total.count || after[i].total.count || before[i].total.value ||
		     after[i].total.value))
			difference->rows[difference->count++] = (struct changed_row){
				&tree->rows.all.items[i],
				figure_of(difference, &before[i].self, &after[i].self),
				figure_of(difference, &before[i].total, &after[i].total),
			};
	for (size_t i = 0; i < difference->count; i++)
		spread &= difference->rows[i].self.change.noise;
	qsort_r(difference->rows, difference->count, sizeof(*difference->rows), compare_rows,
		&spread);
}

/* "2.01x", "new", "gone" or "noise". */
static struct short_text verdict_of(const struct change *change)
{
	struct short_text text = {"noise"};

	if (change->rate[BEFORE] == change->rate[AFTER])
		return (struct short_text){"-"};
	if (!change->noise && change->rate[BEFORE] && change->rate[AFTER])
		(void)snprintf(text.text, sizeof(text.text), "%.2fx",
			       change->rate[AFTER] / change->rate[BEFORE]);
	else if (!change->noise)
		text = change->rate[AFTER] ? (struct short_text){"new"}
					   : (struct short_text){"gone"};
	return text;
}

static enum colour colour_of(const struct figure *figure)
{
	return figure->change.noise ? COLOUR_DIM : growth_of(figure) > 0 ? COLOUR_RED : COLOUR_BLUE;
}

static void add_rates(struct table *table, const struct difference *difference,
		      const struct figure *figure)
{
	table_add(table, "%s", verdict_of(&figure->change).text);
	table_colour(table, colour_of(figure));
	if (difference->comparison.has_rates)
		table_add(
			table, "%s -> %s",
			measure_format_rate(difference->measure, figure->change.rate[BEFORE]).text,
			measure_format_rate(difference->measure, figure->change.rate[AFTER]).text);
	else
		table_add(table, "-");
}

static void add_shares(struct table *table, const struct difference *difference,
		       const struct figure *figure)
{
	table_add(table, "%+.2f", share_change(difference, figure));
	table_colour(table, COLOUR_DIM);
	for (int side = 0; side < SIDES; side++) {
		table_add(table, "%.2f%%", share_of(difference, figure, side));
		table_colour(table, COLOUR_DIM);
	}
}

static void print_heading(const struct difference *difference)
{
	const struct change *whole = &difference->whole.change;
	const struct measure *measure = difference->measure;

	for (int side = 0; side < SIDES; side++) {
		AUTO_FREE char *description = overview_line(profile_of(difference, side));
		AUTO_FREE char *line = xasprintf(
			"%s: %s", profile_of(difference, side)->summary.title, description);
		AUTO_FREE char *printable = text_printable(line);

		printf("%s %s\n", side == BEFORE ? "Before" : "After ", printable);
	}
	if (!difference->comparison.has_rates) {
		puts("Change is of shares alone, since a side has no recorded time.");
		return;
	}
	printf("Change ");
	if (whole->rate[BEFORE] && whole->rate[AFTER])
		printf("%.2fx, ", whole->rate[AFTER] / whole->rate[BEFORE]);
	printf("from %s to %s%s%s%s\n", measure_format_rate(measure, whole->rate[BEFORE]).text,
	       measure_format_rate(measure, whole->rate[AFTER]).text,
	       measure->per_second ? " " : "", measure->per_second ?: "",
	       whole->noise ? ", which is within sampling noise" : "");
}

static bool is_worth_a_row(const struct difference *difference, const struct changed_row *row)
{
	return !row->self.change.noise || !row->total.change.noise ||
	       MAX(fabs(share_change(difference, &row->self)),
		   fabs(share_change(difference, &row->total))) >= CHANGE_SHOWN_MIN;
}

static void print_table(const struct difference *difference)
{
	bool in_cores = text_equal(difference->measure->per_second, "cores");
	const struct table_column columns[] = {
		{"CHANGE", true},  {in_cores ? "SELF CORES" : "SELF RATE", true},
		{"CHANGE", true},  {in_cores ? "TOTAL CORES" : "TOTAL RATE", true},
		{"SELF", true},	   {"BEFORE", true},
		{"AFTER", true},   {"TOTAL", true},
		{"BEFORE", true},  {"AFTER", true},
		{"MODULE", false}, {"SYMBOL", false},
	};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	const struct changed_row *row = difference->rows;
	bool real = difference->count && !(row->self.change.noise && row->total.change.noise);
	size_t shown = 0;

	terminal_page_result();
	print_heading(difference);
	for (; row < difference->rows + difference->count; row++) {
		if (!is_worth_a_row(difference, row) || shown++ >= difference->limit)
			continue;
		add_rates(table, difference, &row->self);
		add_rates(table, difference, &row->total);
		add_shares(table, difference, &row->self);
		add_shares(table, difference, &row->total);
		table_add(table, "%s", row->row->module ?: "-");
		table_add(table, "%s", row->row->shown);
	}
	if (!shown)
		puts("\nNo function's share has changed.");
	else
		puts(real ? "" : "\nNo function has changed by more than sampling noise.\n");
	if (shown)
		table_print(table, stdout);
	if (shown > difference->limit)
		puts("\nMore rows are left out by --limit.");
}

static struct json_object *side_json(const struct difference *difference, int side)
{
	const struct profile *profile = profile_of(difference, side);
	struct json_object *object = json_object_new_object();

	json_set_u64(object, "total", difference->whole.weights[side].count);
	json_set_amount(object, "value", difference->whole.weights[side].value);
	json_set_u64(object, "recorded_ns", profile->summary.recorded_ns);
	json_set_u64(object, "lost", profile->summary.lost);
	json_set_u64(object, "truncated", profile->summary.truncated);
	if (profile->traced)
		json_set_u64(object, "errors", profile->summary.decode_errors);
	json_set(object, "warnings", json_texts(&profile->summary.warnings));
	return object;
}

static void set_figure(struct json_object *object, const char *prefix, const char *name,
		       struct json_object *value)
{
	AUTO_FREE char *key = xasprintf("%s_%s", prefix, name);

	json_set(object, key, value);
}

static void add_figure_json(const struct difference *difference, const struct figure *figure,
			    const char *prefix, struct json_object *object)
{
	static const char *const counts[] = {"before", "after"};
	static const char *const rates[] = {"rate_before", "rate_after"};
	static const char *const shares[] = {"percent_before", "percent_after"};

	for (int side = 0; side < SIDES; side++) {
		uint64_t recorded = profile_of(difference, side)->summary.recorded_ns;
		double value = (double)figure->weights[side].value;

		set_figure(object, prefix, counts[side],
			   json_object_new_uint64(figure->weights[side].count));
		set_figure(object, prefix, rates[side],
			   recorded ? json_object_new_double(value * NS_PER_S / (double)recorded)
				    : NULL);
		set_figure(object, prefix, shares[side],
			   json_object_new_double(share_of(difference, figure, side)));
	}
	set_figure(object, prefix, "change",
		   json_object_new_double(count_change(difference, figure)));
	set_figure(object, prefix, "noise", json_object_new_boolean(figure->change.noise));
}

static void print_json(const struct difference *difference)
{
	AUTO(json_object_put) struct json_object *reply = json_object_new_object();
	const struct measure *counted = difference->tree->columns->scale.count;
	struct json_object *rows = json_object_new_array();

	for (size_t i = 0; i < MIN(difference->count, difference->limit); i++) {
		const struct changed_row *row = &difference->rows[i];
		struct json_object *object = json_object_new_object();
		AUTO_FREE char *module = row->row->module ? text_printable(row->row->module) : NULL;

		json_set_text(object, "name", row->row->shown);
		json_set_text(object, "module", module);
		add_figure_json(difference, &row->self, "self", object);
		add_figure_json(difference, &row->total, "total", object);
		json_object_array_add(rows, object);
	}
	json_set_text(reply, "unit", counted->per_second ? counted->unit : counted->name);
	json_set_text(reply, "measure", difference->measure->name);
	json_set_text(reply, "measure_unit", difference->measure->unit);
	json_set_bool(reply, "noise", difference->whole.change.noise);
	json_set(reply, "unmatched_modules", json_texts(&difference->tree->rows.rebuilt));
	json_set(reply, "before", side_json(difference, BEFORE));
	json_set(reply, "after", side_json(difference, AFTER));
	json_set(reply, "rows", rows);
	terminal_print_json(reply);
}

void difference_print(const struct call_tree *tree, size_t limit, bool json)
{
	AUTO_FREE struct changed_row *rows = xcalloc(tree->rows.all.count, sizeof(*rows));
	struct difference difference = {
		.tree = tree,
		.measure = tree->columns[AFTER].scale.measure,
		.rows = rows,
		.limit = limit,
	};

	find_changes(&difference);
	(json ? print_json : print_table)(&difference);
}

char *difference_describe_unmatched(const struct call_tree *tree)
{
	const struct strings *modules = &tree->rows.rebuilt;
	struct buffer text = {0};

	if (!modules->count)
		return NULL;
	buffer_add_text(&text,
			"Functions without names can't be matched between the two builds of ");
	for (size_t i = 0; i < MIN(modules->count, MODULES_SHOWN_MAX); i++)
		buffer_printf(&text, "%s%s", i ? ", " : "", modules->items[i]);
	buffer_printf(
		&text,
		"%s, so each module's are compared together, as [unnamed]. Supply their debug "
		"files with --binaries DIR, or set DEBUGINFOD_URLS.",
		modules->count > MODULES_SHOWN_MAX ? " and others" : "");
	return buffer_take(&text);
}
