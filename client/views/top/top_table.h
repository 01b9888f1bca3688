/* The rows of one level of top, from one profile, in the order in which they are shown. */
#pragma once

#include "client/profile/call_tree.h"
#include "client/views/top/top_level.h"

enum top_section { SECTION_ROWS, SECTION_CALLERS, SECTION_CALLEES };

struct top_row {
	const struct row *row;
	enum top_section section;
	struct row_weight weight;
	amount_t whole; /* that its shares are of */
};

/* All zeros is empty. It borrows the profile. */
struct top_table {
	struct call_tree *tree;
	VECTOR(struct top_row) rows;
	bool has_totals;
	size_t cursor; /* the selected row */
};

struct top_order {
	bool by_total;
	size_t limit; /* of each section's rows */
};

/* The table must be empty. */
void top_table_fill(struct top_table *table, const struct profile *profile,
		    const struct top_level *level, struct top_order order);
void top_table_clear(struct top_table *table);
