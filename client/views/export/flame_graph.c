#include "client/views/export/flame_graph.h"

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

static double share(const struct stack_tree *tree, const struct stack_node *node,
		    enum stack_side side)
{
	uint64_t whole = tree->nodes.items->total[side];

	return whole ? (double)node->total[side] / (double)whole : 0;
}

/* As a part of the whole. */
static double width_of(const struct flame_graph *graph, const struct stack_node *node)
{
	double before = share(graph->tree, node, BEFORE);

	return graph->differential ? (before + share(graph->tree, node, AFTER)) / 2 : before;
}

static struct colour_text colour_of(const struct flame_graph *graph, const struct stack_node *node)
{
	if (graph->differential)
		return flame_change_colour(share(graph->tree, node, BEFORE),
					   share(graph->tree, node, AFTER));
	return flame_colour(&graph->tree->labels.items[node->label], node->inlined);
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

static void write_legend(const struct flame_graph *graph, FILE *out)
{
	const struct stack_tree *tree = graph->tree;
	uint64_t self[LABEL_KINDS] = {0};
	int x = MARGIN;

	fputs("<g id=\"legend\">\n", out);
	if (graph->differential) {
		write_legend_entry(out, &x, flame_change_colour(0, 1), "share grew");
		write_legend_entry(out, &x, flame_change_colour(1, 1), "unchanged");
		write_legend_entry(out, &x, flame_change_colour(1, 0), "share shrank");
	} else {
		VECTOR_EACH(node, &tree->nodes)
			self[tree->labels.items[node->label].kind] += node->self[BEFORE];
	}
	for (enum label_kind kind = 0; kind < LABEL_KINDS; kind++)
		if (self[kind] && flame_kind_name(kind)) {
			AUTO_FREE char *text =
				xasprintf("%s %.1f%%", flame_kind_name(kind),
					  100 * (double)self[kind] /
						  (double)tree->nodes.items->total[BEFORE]);

			write_legend_entry(out, &x, flame_kind_colour(kind), text);
		}
	fputs("</g>\n", out);
}

static void write_frame(const struct flame_graph *graph, const struct stack_node *node, double x,
			double width, FILE *out)
{
	const char *name = graph->tree->labels.items[node->label].name;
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

static double pixels_of(const struct flame_graph *graph, const struct stack_node *node)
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
	const struct stack_node *node = graph->tree->nodes.items;

	fputs("<g id=\"frames\">\n", out);
	for (next_x[0] = MARGIN; node;) {
		double width = pixels_of(graph, node), x = next_x[node->depth];
		bool drawn = width >= DRAWN_WIDTH_MIN && node->depth < rows;

		next_x[node->depth] += width;
		if (drawn) {
			next_x[node->depth + 1] = x;
			write_frame(graph, node, x, width, out);
		}
		node = stack_tree_next(graph->tree, node, drawn);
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

static void write_labels(const struct stack_tree *tree, const bool *used, FILE *out)
{
	VECTOR_EACH(label, &tree->labels) {
		if (label != tree->labels.items)
			fputc(',', out);
		if (!used[label - tree->labels.items]) {
			fputc('0', out);
			continue;
		}
		fputs("[\"", out);
		write_text(out, label->name, SIZE_MAX, true);
		fputs("\",\"", out);
		write_text(out, label->module, SIZE_MAX, true);
		fputs("\"]\n", out);
	}
}

/* JSON. The nodes come parents first: [depth, label, colour, inlined, self, total, before]. */
static void write_data(const struct flame_graph *graph, FILE *out)
{
	const struct stack_tree *tree = graph->tree;
	AUTO_FREE bool *used = xcalloc(tree->labels.count, sizeof(*used));
	enum stack_side side = graph->differential ? AFTER : BEFORE;
	double least = choose_least_width(graph);
	bool kept;

	fprintf(out,
		"<metadata id=\"data\">{\"margin\":%d,\"header\":%d,\"row\":%d,\"letter\":%.2f,"
		"\"least\":%.2f,\"unit\":\"%s\",\"differential\":%d,\"nodes\":[\n",
		MARGIN, HEADER, ROW, LETTER, DRAWN_WIDTH_MIN, graph->unit, graph->differential);
	for (const struct stack_node *node = tree->nodes.items; node;
	     node = stack_tree_next(tree, node, kept)) {
		kept = !node->depth || width_of(graph, node) >= least;
		if (!kept)
			continue;
		used[node->label] = true;
		fprintf(out, "%s[%" PRIu32 ",%" PRIu32 ",\"%s\",%d,%" PRIu64 ",%" PRIu64,
			node->depth ? ",\n" : "", node->depth, node->label,
			colour_of(graph, node).text, node->inlined, node->self[side],
			node->total[side]);
		if (graph->differential)
			fprintf(out, ",%" PRIu64, node->total[BEFORE]);
		fputc(']', out);
	}
	fputs("],\"labels\":[\n", out);
	write_labels(tree, used, out);
	fputs("]}</metadata>\n", out);
}

void flame_graph_write(const struct flame_graph *graph, FILE *out)
{
	AUTO_FREE char *title = text_printable(graph->title);
	uint32_t rows = count_rows(graph), height = HEADER + ROW * rows + MARGIN;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32
		"\" viewBox=\"0 0 %d %" PRIu32 "\">\n<title>",
		WIDTH, height, WIDTH, height);
	write_text(out, title, SIZE_MAX, false);
	fprintf(out, "</title>\n<style><![CDATA[\n%s]]></style>\n", FLAME_STYLE);
	fputs("<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
	write_heading(out, "title", 36, graph->title, 64);
	write_heading(out, "subtitle", 58, graph->subtitle, 200);
	write_legend(graph, out);
	write_frames(graph, rows, out);
	write_data(graph, out);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", FLAME_SCRIPT);
}
