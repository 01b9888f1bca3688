#include "client/fleet/sql.h"

void sql_add_text(struct buffer *out, const char *text)
{
	buffer_add_char(out, '\'');
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at > '~' || *at == '\'' || *at == '\\')
			buffer_printf(out, "\\x%02X", *at);
		else
			buffer_add_char(out, (char)*at);
	buffer_add_char(out, '\'');
}

char *sql_text(const char *text)
{
	struct buffer out = {0};

	sql_add_text(&out, text);
	return buffer_take(&out);
}

void select_clear(struct select *select)
{
	buffer_clear(&select->columns);
	buffer_clear(&select->keys);
	buffer_clear(&select->from);
}

/* An alias would hide a table's column of the same name, so each is just a number. */
__attribute__((format(printf, 2, 0))) static void add_column(struct select *select,
							     const char *format, va_list arguments)
{
	AUTO_FREE char *expression = xvasprintf(format, arguments);

	buffer_printf(&select->columns, "%s%s AS c%u", select->count ? ", " : "", expression,
		      select->count);
	select->count++;
}

void select_key(struct select *select, const char *format, ...)
{
	va_list arguments;

	buffer_printf(&select->keys, "%sc%u", select->keys.size ? ", " : " GROUP BY ",
		      select->count);
	va_start(arguments, format);
	add_column(select, format, arguments);
	va_end(arguments);
}

void select_column(struct select *select, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_column(select, format, arguments);
	va_end(arguments);
}

char *select_text(struct select *select)
{
	struct buffer text = {0};

	buffer_add_text(&text, "SELECT groupArray(tuple(c0");
	for (unsigned i = 1; i < select->count; i++)
		buffer_printf(&text, ", c%u", i);
	buffer_printf(&text, ")) FROM (SELECT %s FROM %s%s %s) FORMAT RowBinary",
		      buffer_text(&select->columns), buffer_text(&select->from),
		      buffer_text(&select->keys), select->order ?: "");
	return buffer_take(&text);
}
