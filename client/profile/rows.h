/* What a view adds up by: functions, modules, source lines or a label's values, each with a row. */
#pragma once

#include "client/profile/profile.h"

enum row_kind {
	ROW_PROGRAM,
	ROW_LIBRARY,
	ROW_KERNEL,
	ROW_JIT,
	ROW_LANGUAGE,
	ROW_UNKNOWN,
	/* These are not code. */
	ROW_TRUNCATED, /* stands for the callers that a stack lacks */
	ROW_LABEL,     /* and the row above all others */
	ROW_KINDS,
};

/* When two frames share a row. */
enum row_matching {
	MATCH_CODE,	       /* they are in the same function of the same file */
	MATCH_NAME,	       /* they have the same name */
	MATCH_NAME_AND_MODULE, /* and so have their modules */
	/* The same, but for modules that one profile lacks: another version may have another name.
	 */
	MATCH_ACROSS_BUILDS,
};

/* Its texts come from traced programs. */
struct row {
	char *name;	    /* NULL for a label whose value is unknown */
	char *shown;	    /* the name, printable, and never NULL */
	const char *module; /* NULL for what is not code */
	char *detail;	    /* a line's function, or the name of a process or thread; or NULL */
	enum row_kind kind;
	bool named; /* false for code that has only its module and offset */
};

struct row_list {
	const uint32_t *items; /* outermost first; there is at least one */
	size_t count;
};

/* Set the first three, leave the rest zero, and call rows_begin. Row 0 is "all". */
struct rows {
	enum code_key key;
	bool inlined; /* an inlined function has a row of its own */
	enum row_matching matching;

	VECTOR(struct row) all;
	struct strings rebuilt; /* modules whose functions without names can't be matched */

	struct row_entry *by_identity;
	struct flat_map by_function; /* its row plus 1 */
	struct flat_map builds;	     /* a hash of a module's name, or of its build: who has it */
	VECTOR(uint32_t) found;
};

/* `after` is for MATCH_ACROSS_BUILDS, and otherwise NULL. */
void rows_begin(struct rows *rows, const struct profile *before, const struct profile *after);
void rows_clear(struct rows *rows);

/* Valid until the next call. */
struct row_list rows_of_frame(struct rows *rows, const struct profile *profile, uint32_t frame);
/* Both texts may be NULL. */
uint32_t rows_of_label(struct rows *rows, const char *value, const char *detail);
uint32_t rows_truncated(struct rows *rows);

static inline bool row_is_code(const struct row *row)
{
	return row->kind < ROW_TRUNCATED;
}

/* Orders rows of equal weight, so that output does not depend on the order of samples. */
int row_compare_names(const struct row *a, const struct row *b);
/* By its name, for want of a better sign: "libc.so.6", "[vdso]". */
bool object_is_library(const struct code_object *object);
