/* The rows of an Intel PT report, heaviest first. */
#pragma once

#include "client/trace/pt/call_profile.h"
#include "client/views/report/report_rows.h"

struct flow_row {
	char *name;
	const char *module; /* NULL when the rows are not about code */
	struct cost self;
	struct cost total; /* with callees; recursion counts once */
	size_t depth;	   /* in a tree */
};

struct flow_rows {
	struct flow_row *items;
	size_t count, capacity;
};

void flow_rows_clear(struct flow_rows *rows);

/* For BY_LINE, the profile must have been built by block. */
void flow_rows_by(const struct call_profile *profile, struct symbols *symbols, enum report_key key,
		  struct flow_rows *out);
/* Each caller before its callees. A task's key goes above the roots. Not for BY_LINE or BY_CPU. */
void flow_rows_as_tree(const struct call_profile *profile, enum report_key key,
		       struct flow_rows *out);
