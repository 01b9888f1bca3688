/* Which files and rows a query of the fleet takes, as conditions in SQL. */
#pragma once

#include "client/fleet/schema.h"
#include "client/profile/selection.h"

/* One source: fleet:[SESSION][@FROM..TO]. */
struct scope_part {
	char *session;	       /* NULL for all */
	uint64_t since, until; /* whole buckets, by the wall clock; `until` is past the end */
};

/* All zeros is empty. */
struct scope {
	VECTOR(struct scope_part) parts;
	struct buffer pushes;  /* on `pushes`: they reach into the time, and have not expired */
	struct buffer files;   /* on those that count: their labels may pass; "" or " AND ..." */
	struct buffer days;    /* on any table: the days of those pushes */
	struct buffer samples; /* on `pushed_samples`, whichever push they are of */
	bool needs_threads;    /* `samples` speaks of the entries of `threads` */
};

void scope_clear(struct scope *scope);

/* Takes in the sources, and says in the summary how their times were rounded. */
struct error *scope_parse(const struct selection_options *options, struct scope *scope,
			  struct recording_summary *summary) MUST_USE;
/* Completes the conditions, but for filters. From now on, later pushes are left out. */
struct error *scope_settle(struct scope *scope, struct clickhouse *server, uint64_t horizon)
	MUST_USE;

/* Appends a condition: the stretch between two columns of nanoseconds reaches into some part. */
void scope_add_overlap(const struct scope *scope, const char *start, const char *end,
		       struct buffer *out);
/* Appends "pushes WHERE ...": the files that count. `join` is an ARRAY JOIN clause, or "". */
void scope_add_files(const struct scope *scope, const char *join, struct buffer *out);
/* Appends "pushed_samples WHERE ...". Unless `exact`, some rows that don't count are among them. */
void scope_add_samples(const struct scope *scope, bool exact, struct buffer *out);
