#include "client/views/export/flame_graph.h"

#include "client/recording/wait.h"
#include "client/views/export/flame_assets.h"
#include "client/views/export/flame_palette.h"
#include "common/base/text.h"

#include <inttypes.h>

/* Pixels. The script reads the same figures from the data. */
#define WIDTH 1200
#define MARGIN 20
#define HEADER 98
#define ROW 20
#define LETTER 6.65 /* the width of one in a frame */
#define DRAWN_WIDTH_MIN 0.6
#define DEEPEST_WIDTH_MIN 8 /* the picture ends at the last row with a frame this wide */

/* Beyond this many, the narrowest frames are left out: a browser would take too long. */
#define FRAMES_MAX 200000

struct flame_graph {
	const struct call_tree *tree;
	bool differential;
	struct comparison comparison;
};

static const struct weight *total_of(const struct call_tree *tree, const struct tree_node *node,
				     size_t column)
{
	return &tree->columns[column].total[call_tree_index(tree, node)];
}

/* As a part of the whole. */
static double width_of(const struct flame_graph *graph, const struct tree_node *node)
{
	const struct call_tree *tree = graph->tree;
	double percent = 0;

	for (size_t i = 0; i < tree->column_count; i++)
		percent += amount_percent(total_of(tree, node, i)->value,
					  tree->columns[i].total->value);
	return percent / 100 / (double)tree->column_count;
}

static struct change change_at(const struct flame_graph *graph, const struct tree_node *node)
{
	return change_of(&graph->comparison, total_of(graph->tree, node, BEFORE),
			 total_of(graph->tree, node, AFTER));
}

/* The one that most of the node's time was spent in. */
static enum wait_state main_state(const struct call_tree *tree, const struct tree_node *node)
{
	const amount_t *amounts = tree->columns->states[call_tree_index(tree, node)];
	enum wait_state most = WAIT_UNKNOWN;

	for (enum wait_state state = WAIT_SLEEPING; state <= WAIT_RUNNABLE; state++)
		if (amounts[state] > amounts[most])
			most = state;
	return most;
}

static struct colour_text colour_of(const struct flame_graph *graph, const struct tree_node *node)
{
	if (!graph->differential && graph->tree->columns->states && node->depth)
		return flame_state_colour(main_state(graph->tree, node),
					  call_tree_row(graph->tree, node));
	if (!graph->differential)
		return flame_colour(call_tree_row(graph->tree, node), node->inlined);

	struct change change = change_at(graph, node);

	return flame_change_colour(&change);
}

/* At most `limit` characters of printable text. `quoted`: it is also inside a JSON string. */
static void write_text(FILE *out, const char *text, size_t limit, bool quoted)
{
	for (const char *at = text; *at; at++) {
		if ((*at & 0xc0) != 0x80 && limit-- == 0)
			break;
		if (*at == '<' || *at == '>' || *at == '&') {
			fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
		} else {
			if (quoted && (*at == '"' || *at == '\\'))
				fputc('\\', out);
			fputc(*at, out);
		}
	}
}

static void write_shortened(FILE *out, const char *text, size_t room)
{
	size_t length = 0;

	for (const char *at = text; *at; at++)
		length += (*at & 0xc0) != 0x80;
	write_text(out, text, length > room ? room - 1 : room, false);
	if (length > room)
		fputs("…", out);
}

static void write_heading(FILE *out, const char *id, int y, const char *text, size_t room)
{
	AUTO_FREE char *printable = text_printable(text);

	fprintf(out, "<text id=\"%s\" x=\"%d\" y=\"%d\">", id, MARGIN, y);
	write_shortened(out, printable, room);
	fputs("</text>\n", out);
}

static void write_legend_entry(FILE *out, int *x, struct colour_text colour, const char *text)
{
	fprintf(out,
		"<rect x=\"%d\" y=\"74\" width=\"10\" height=\"10\" rx=\"3\" fill=\"%s\"/>"
		"<text x=\"%d\" y=\"83\">%s</text>\n",
		*x, colour.text, *x + 15, text);
	*x += 135;
}

static void write_state_legend(const struct tree_column *column, int *x, FILE *out)
{
	for (enum wait_state state = WAIT_UNKNOWN; state <= WAIT_RUNNABLE; state++) {
		AUTO_FREE char *text = xasprintf(
			"%s %.1f%%", wait_state_name(state),
			amount_percent(column->states[0][state], column->scale.measure->value));

		if (column->states[0][state])
			write_legend_entry(out, x, flame_state_colour(state, NULL), text);
	}
}

static void write_legend(const struct flame_graph *graph, FILE *out)
{
	const struct call_tree *tree = graph->tree;
	amount_t self[ROW_KINDS] = {0};
	int x = MARGIN;

	fputs("<g id=\"legend\">\n", out);
	if (graph->differential) {
		write_legend_entry(out, &x, flame_change_colour(&(struct change){{0, 1}, false}),
				   "grew");
		write_legend_entry(out, &x, flame_change_colour(&(struct change){.noise = true}),
				   "within noise");
		write_legend_entry(out, &x, flame_change_colour(&(struct change){{1, 0}, false}),
				   "shrank");
	} else if (tree->columns->states) {
		write_state_legend(tree->columns, &x, out);
	} else {
		VECTOR_EACH(node, &tree->nodes)
			self[call_tree_row(tree, node)->kind] +=
				tree->columns->self[call_tree_index(tree, node)].value;
	}
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		if (self[kind] && flame_kind_name(kind)) {
			AUTO_FREE char *text =
				xasprintf("%s %.1f%%", flame_kind_name(kind),
					  amount_percent(self[kind], tree->columns->total->value));

			write_legend_entry(out, &x, flame_kind_colour(kind), text);
		}
	fputs("</g>\n", out);
}

static void write_frame(const struct flame_graph *graph, const struct tree_node *node, double x,
			double width, FILE *out)
{
	const char *name = call_tree_row(graph->tree, node)->shown;
	uint32_t y = HEADER + ROW * node->depth;

	fprintf(out,
		"<g><rect x=\"%.1f\" y=\"%" PRIu32 "\" width=\"%.1f\" height=\"%d\" rx=\"2.5\" "
		"fill=\"%s\"/>",
		x, y, MAX(width - 1, DRAWN_WIDTH_MIN), ROW - 1, colour_of(graph, node).text);
	if (width > 9 + 3 * LETTER) {
		fprintf(out, "<text x=\"%.1f\" y=\"%" PRIu32 ".5\">", x + 5, y + 13);
		write_shortened(out, name, (size_t)((width - 9) / LETTER));
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static double pixels_of(const struct flame_graph *graph, const struct tree_node *node)
{
	return width_of(graph, node) * (WIDTH - 2 * MARGIN);
}

static uint32_t count_rows(const struct flame_graph *graph)
{
	uint32_t rows = 1;

	VECTOR_EACH(node, &graph->tree->nodes)
		if (pixels_of(graph, node) >= DEEPEST_WIDTH_MIN)
			rows = MAX(rows, node->depth + 1);
	return rows;
}

static void write_frames(const struct flame_graph *graph, uint32_t rows, FILE *out)
{
	AUTO_FREE double *next_x = xcalloc(rows + 1, sizeof(*next_x)); /* in each row */
	const struct tree_node *node = graph->tree->nodes.items;

	fputs("<g id=\"frames\">\n", out);
	for (next_x[0] = MARGIN; node;) {
		double width = pixels_of(graph, node), x = next_x[node->depth];
		bool drawn = width >= DRAWN_WIDTH_MIN && node->depth < rows;

		next_x[node->depth] += width;
		if (drawn) {
			next_x[node->depth + 1] = x;
			write_frame(graph, node, x, width, out);
		}
		node = call_tree_next(graph->tree, node, drawn);
	}
	fputs("</g>\n", out);
}

static double choose_least_width(const struct flame_graph *graph)
{
	double least = 1e-12;

	for (size_t count = graph->tree->nodes.count; count > FRAMES_MAX && least < 1e-3;) {
		least = MAX(2 * least, 1e-6);
		count = 0;
		VECTOR_EACH(node, &graph->tree->nodes)
			count += width_of(graph, node) >= least;
	}
	return least;
}

static void write_string(FILE *out, const char *text)
{
	AUTO_FREE char *printable = text_printable(text ?: "");

	fputc('"', out);
	write_text(out, printable, SIZE_MAX, true);
	fputc('"', out);
}

static void write_rows(const struct call_tree *tree, const bool *used, FILE *out)
{
	for (size_t i = 0; i < tree->rows.all.count; i++) {
		const struct row *row = &tree->rows.all.items[i];

		fputs(i ? "," : "", out);
		if (!used[i]) {
			fputc('0', out);
			continue;
		}
		fputc('[', out);
		write_string(out, row->name ?: row->shown);
		fputc(',', out);
		write_string(out, row->module);
		fputs("]\n", out);
	}
}

static void write_weight(const struct weight *weight, FILE *out)
{
	fprintf(out, ",%s,%" PRIu64, amount_digits(weight->value).text, weight->count);
}

/* [depth, row, colour, inlined], two weights as value and count, and whether a change is noise. */
static void write_node(const struct flame_graph *graph, const struct tree_node *node, FILE *out)
{
	const struct call_tree *tree = graph->tree;

	fprintf(out, "%s[%" PRIu32 ",%" PRIu32 ",\"%s\",%d", node->depth ? ",\n" : "", node->depth,
		node->row, colour_of(graph, node).text, node->inlined);
	write_weight(total_of(tree, node, tree->column_count - 1), out);
	if (graph->differential) {
		write_weight(total_of(tree, node, BEFORE), out);
		fprintf(out, ",%d", change_at(graph, node).noise);
	} else {
		write_weight(&tree->columns->self[call_tree_index(tree, node)], out);
	}
	fputc(']', out);
}

static void write_scale(const struct flame_graph *graph, FILE *out)
{
	const struct scale *scale = &graph->tree->columns->scale;

	fprintf(out, "\"unit\":\"%s\",\"sampled\":%d,\"noun\":", scale->measure->unit,
		scale->count->counts_samples && !scale->measure->counts_samples);
	write_string(out, scale->measure->noun);
	fputs(",\"perSecond\":", out);
	write_string(out, scale->measure->per_second);
	if (graph->comparison.has_rates)
		fprintf(out, ",\"seconds\":[%.9f,%.9f]", graph->comparison.length[BEFORE],
			graph->comparison.length[AFTER]);
}

/* JSON. The nodes come parents first. */
static void write_data(const struct flame_graph *graph, FILE *out)
{
	const struct call_tree *tree = graph->tree;
	AUTO_FREE bool *used = xcalloc(tree->rows.all.count, sizeof(*used));
	double least = choose_least_width(graph);
	bool kept;

	fprintf(out,
		"<metadata id=\"data\">{\"margin\":%d,\"header\":%d,\"row\":%d,\"letter\":%.2f,"
		"\"least\":%.2f,\"differential\":%d,",
		MARGIN, HEADER, ROW, LETTER, DRAWN_WIDTH_MIN, graph->differential);
	write_scale(graph, out);
	fputs(",\"nodes\":[\n", out);
	for (const struct tree_node *node = tree->nodes.items; node;
	     node = call_tree_next(tree, node, kept)) {
		kept = !node->depth || width_of(graph, node) >= least;
		used[node->row] |= kept;
		if (kept)
			write_node(graph, node, out);
	}
	fputs("],\"labels\":[\n", out);
	write_rows(tree, used, out);
	fputs("]}</metadata>\n", out);
}

void flame_graph_write(const struct call_tree *tree, const char *heading, const char *subtitle,
		       FILE *out)
{
	struct flame_graph *graph = &(struct flame_graph){tree, tree->column_count == SIDES, {0}};

	if (graph->differential)
		graph->comparison = comparison_of(tree, tree->nodes.count);

	AUTO_FREE char *title = text_printable(heading);
	uint32_t rows = count_rows(graph), height = HEADER + ROW * rows + MARGIN;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32
		"\" viewBox=\"0 0 %d %" PRIu32 "\">\n<title>",
		WIDTH, height, WIDTH, height);
	write_text(out, title, SIZE_MAX, false);
	fprintf(out, "</title>\n<style><![CDATA[\n%s]]></style>\n", FLAME_STYLE);
	fputs("<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
	write_heading(out, "title", 36, heading, 64);
	write_heading(out, "subtitle", 58, subtitle, 200);
	write_legend(graph, out);
	write_frames(graph, rows, out);
	write_data(graph, out);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", FLAME_SCRIPT);
}
