/* One thing that top can show. Opening a row leads to another level, and going back returns. */
#pragma once

#include "client/profile/query.h"

/* A row, in a form that outlasts its profile. All zeros is none. */
struct row_name {
	char *name, *module;
};

void row_name_set(struct row_name *row, const char *name, const char *module);

struct top_level {
	char *grouping;		  /* a key of code, or a label */
	struct strings where;	  /* as --where takes them */
	struct row_name function; /* whose callers and callees are shown */
	char *filter;		  /* only the rows whose name has this in it; or NULL */
	struct row_name selected; /* none keeps the first row selected, whichever that is */
	size_t scroll;		  /* the first row on the screen */
};

/* A level that is narrowed as `outer` is. */
struct top_level top_level_inside(const struct top_level *outer, const char *grouping);
void top_level_clear(struct top_level *level);

/* NULL when it groups code, and *ret_key then says how. */
const char *top_level_label(const struct top_level *level, enum code_key *ret_key);
/* Moves on to the next grouping, or with a `direction` of -1 the one before. */
void top_level_regroup(struct top_level *level, const struct strings *session_labels,
		       int direction);
/* Keeps only the samples whose label has exactly this value. */
void top_level_narrow(struct top_level *level, const char *label, const char *value);
