/* What a report adds up: functions, modules, lines or tasks, each with one row. */
#pragma once

#include "client/recording/recording.h"

/* In the order of report_keys. */
enum report_key { BY_SYMBOL, BY_MODULE, BY_LINE, BY_COMM, BY_PID, BY_TID, BY_CPU };

/* The values of --by, ending with NULL. */
extern const char *const report_keys[];

static inline bool report_key_is_task(enum report_key key)
{
	return key >= BY_COMM;
}

struct report_row {
	uint64_t self, total;
	uint64_t entered; /* the number of the sample since which it has been on the stack */
	uint32_t active;  /* how often it is on the stack now */
	uint32_t index;
	char *name;	    /* NULL when unknown */
	const char *module; /* NULL when unknown, and for a task */
	char *detail;	    /* a line's function, or the name of a process or thread; or NULL */
};

/* Innermost first. There is at least one. */
struct row_list {
	struct report_row **items;
	size_t count;
};

/* Set the first three, and leave the rest zero. */
struct report_rows {
	struct symbols *symbols;
	enum report_key key; /* of code: one of the first three */
	bool inlined;	     /* an inlined function has a row of its own */
	VECTOR(struct report_row *) all;
	VECTOR(struct row_list) by_location;
	struct row_entry *by_identity;
};

void report_rows_clear(struct report_rows *rows);

struct row_list report_rows_find(struct report_rows *rows, const struct location *location);

/* The same, without touching a location that has been seen. */
static inline struct row_list report_rows_of(struct report_rows *rows,
					     const struct stack_frame *frame)
{
	if (frame->index < rows->by_location.count && rows->by_location.items[frame->index].count)
		return rows->by_location.items[frame->index];
	return report_rows_find(rows, frame->location);
}

/* `id` is the pid, tid or CPU that `key` asks for, or -1. `comm` may be NULL. */
struct report_row *report_rows_of_task(struct report_rows *rows, enum report_key key, int32_t id,
				       const char *comm);
/* Stands for the callers that a truncated stack lacks. */
struct report_row *report_rows_truncated(struct report_rows *rows);

/* A new object with the row's names, and these counts. */
struct json_object *report_row_json(const struct report_row *row, enum report_key key,
				    uint64_t self, uint64_t total);
/* Orders rows of equal counts, so that output does not depend on the order of samples. */
int report_row_compare_names(const struct report_row *a, const struct report_row *b);
