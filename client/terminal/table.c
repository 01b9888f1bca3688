#include "client/terminal/table.h"

#include "common/base/text.h"

#include <locale.h>
#include <wchar.h>

#define GAP 2

struct cell {
	char *text;
	size_t width; /* in a terminal's columns */
	enum colour colour;
};

struct table {
	struct table_column *columns;
	size_t *widths;
	size_t column_count;
	VECTOR(struct cell) cells;
	locale_t utf8; /* made when a cell first needs it */
};

struct table *table_new(const struct table_column *columns, size_t count)
{
	struct table *table = NEW(struct table);

	table->columns = xmemdup(columns, count * sizeof(*columns));
	table->widths = xcalloc(count, sizeof(*table->widths));
	table->column_count = count;
	for (size_t i = 0; columns[0].title && i < count; i++) {
		table_add(table, "%s", columns[i].title ?: "");
		table_colour(table, COLOUR_BOLD);
	}
	return table;
}

void table_destroy(struct table *table)
{
	if (!table)
		return;
	VECTOR_EACH(cell, &table->cells)
		free(cell->text);
	VECTOR_CLEAR(&table->cells);
	if (table->utf8)
		freelocale(table->utf8);
	free(table->widths);
	free(table->columns);
	free(table);
}

static size_t display_width(struct table *table, const char *text)
{
	size_t width = 0;

	while (text[width] && !(text[width] & 0x80))
		width++;
	if (!text[width])
		return width;
	table->utf8 = table->utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	locale_t before = uselocale(table->utf8);
	mbstate_t state = {0};

	for (text += width; *text;) {
		wchar_t character = '?';
		ssize_t length = (ssize_t)mbrtowc(&character, text, strnlen(text, 4), &state);

		width += (size_t)abs(wcwidth(character));
		text += MAX(length, 1);
	}
	uselocale(before);
	return width;
}

void table_add(struct table *table, const char *format, ...)
{
	size_t *widest = &table->widths[table->cells.count % table->column_count];
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *raw = xvasprintf(format, arguments);
	va_end(arguments);

	char *text = text_printable(raw);
	size_t width = display_width(table, text);

	*widest = MAX(*widest, width);
	VECTOR_PUSH(&table->cells, (struct cell){.text = text, .width = width});
}

void table_colour(struct table *table, enum colour colour)
{
	VECTOR_LAST(&table->cells)->colour = colour;
}

void table_print(const struct table *table, FILE *out)
{
	bool coloured = out == stdout && *terminal_colour(COLOUR_NONE);
	size_t blanks = 0; /* owed before the next text, so that no line ends in them */

	for (size_t i = 0; i < table->cells.count; i++) {
		const struct cell *cell = &table->cells.items[i];
		size_t column = i % table->column_count, room = table->widths[column] - cell->width;
		bool right = table->columns[column].right, colour = coloured && cell->colour;

		blanks += right ? room : 0;
		if (*cell->text) {
			fprintf(out, "%*s%s%s%s", (int)blanks, "",
				colour ? terminal_colour(cell->colour) : "", cell->text,
				colour ? terminal_colour(COLOUR_NONE) : "");
			blanks = 0;
		}
		blanks += GAP + (right ? 0 : room);
		if (column + 1 == table->column_count || i + 1 == table->cells.count) {
			fputc('\n', out);
			blanks = 0;
		}
	}
}
