/* Columns that line up. Cells are made printable here, so they may hold any text. */
#pragma once

#include "client/terminal/terminal.h"

#include <stdio.h>

struct table_column {
	const char *title; /* if the first column's is NULL, no heading is printed */
	bool right;	   /* aligned as numbers are */
};

struct table;

/* Copies the array, and borrows the titles. */
struct table *table_new(const struct table_column *columns, size_t count);
void table_destroy(struct table *table);
DEFINE_CLEANUP(struct table, table_destroy)

/* Adds the next cell; a row ends when it is full. */
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* Colours the cell that was added last. Colour shows only on stdout. */
void table_colour(struct table *table, enum colour colour);
void table_print(const struct table *table, FILE *out);
