/* Writing SQL. Whatever comes from outside goes in through sql_add_text, and so stays data. */
#pragma once

#include "common/base/buffer.h"

/* A string literal. Every byte that could mean anything is written as \xNN. */
void sql_add_text(struct buffer *out, const char *text);
/* The same, for the caller to free. */
char *sql_text(const char *text);

/* A query that groups rows. Its columns come back in the order added. All zeros is empty. */
struct select {
	struct buffer columns, keys;
	unsigned count;
	struct buffer from; /* what follows FROM, up to GROUP BY */
	const char *order;  /* what follows GROUP BY, such as HAVING and ORDER BY; or NULL */
};

void select_clear(struct select *select);
/* A column that it groups by, and any other. */
void select_key(struct select *select, const char *format, ...) PRINTF_LIKE(2);
void select_column(struct select *select, const char *format, ...) PRINTF_LIKE(2);

/*
 * The statement, for the caller to free. It gives all rows as one array, which starts with their
 * number: RowBinary has no other way to show that a reply was cut between two rows.
 */
char *select_text(struct select *select);
