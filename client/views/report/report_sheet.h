/* The printed form of a report: the overview, then its rows as a table or as JSON. */
#pragma once

#include "client/profile/call_tree.h"

struct report_options {
	enum code_key key;
	const char
		*label; /* rows are its values, or in a tree those stand above the roots; or NULL */
	bool tree;
	const char *callers; /* the function whose callers and callees are wanted, or NULL */
	double min_percent;  /* of the whole, that a row's total must reach */
	size_t limit;
	bool json;
	bool unpaged;
};

/* A trace has a second column in its tree: its time, and as the count its calls. */
struct sheet_row {
	const struct row *row;
	struct row_weight weights[TREE_COLUMNS_MAX];
	size_t depth;
};

struct report_sheet;

struct report_sheet *report_sheet_begin(const struct profile *profile,
					const struct report_options *options);
/* Prints what is left, and frees the sheet. */
void report_sheet_end(struct report_sheet *sheet);

/* False when it is not shown: its total is too small, or there are enough rows. */
bool report_sheet_add(struct report_sheet *sheet, const struct sheet_row *row);
/* For a row that the caller has left out to keep within the limit. */
void report_sheet_skip(struct report_sheet *sheet);
/*
 * The rows that follow are a list of their own, under a heading or a JSON key. They have totals
 * alone, as shares of `whole`.
 */
void report_sheet_begin_list(struct report_sheet *sheet, const char *key, const char *heading,
			     amount_t whole);
