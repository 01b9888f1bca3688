/*
 * Filters on labels, as SQL. No pattern is sent: the server lists a label's values, the usual
 * filter judges each, and the server gets the verdicts. So a glob means exactly what it does for
 * files.
 */
#pragma once

#include "client/fleet/contents.h"

/*
 * A label of a row of samples, as text that is empty if it is unknown. The caller frees it.
 * The scope notes whether that needs `threads`.
 */
char *label_expression(struct scope *scope, const char *name);
/* The label's value, from that text; NULL if it is unknown. */
const char *label_from_expression(const char *name, const char *text);

/* Appends " AND COLUMN IN (...)". */
void condition_add_list(struct buffer *out, const char *column, const struct strings *values,
			bool wanted);

/* Narrows the scope by --pid, --tid, --cpu and --comm. */
void conditions_add_tasks(struct scope *scope, const struct reading_options *options);
/* And by --where. Patterns without wildcards need no list of values, unless `survey_all`. */
struct error *conditions_add_labels(struct scope *scope, struct clickhouse *server,
				    const struct contents *contents, struct filter *filter,
				    bool survey_all) MUST_USE;
