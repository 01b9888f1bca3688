/*
 * The distinct code addresses of a recording, and their names. An address is looked up once,
 * however many samples and processes share it. Everything here lasts as long as the recording.
 * Names are raw text from traced programs: a view must make them safe for its format.
 */
#pragma once

#include "common/tasks/task_table.h"

struct locations;

/* One for each distinct name in a module, so pointers can be compared. */
struct function {
	const char *name;   /* demangled; "libfoo.so+0x1a2b" or "[unknown]" when there is none */
	const char *module; /* "libfoo.so", "[kernel.kallsyms]", "[unknown]" */
	bool named;	    /* `name` is a symbol */
	uint32_t index;	    /* counts from 0, for a view's own tables */
};

struct location {
	uint32_t index; /* counts from 0, for a view's own tables */
	bool is_return; /* a caller's frame, which is named after the byte before it */
	const struct function *function; /* whose machine code it is; never an inlined one */
	uint64_t function_offset;	 /* of the address, when the function is named */

	/* Where it was first seen. Other processes may have the same code elsewhere. */
	uint64_t address, time;
	int32_t pid;
	struct mapping mapping; /* `module` is NULL where nothing was mapped */
};

struct source_frame {
	const struct function *function;
	const char *file; /* NULL when unknown */
	uint32_t line;	  /* 0 when unknown */
	bool inlined;	  /* into the next frame */
};

/* Innermost first. The last is the location's own function; with --no-inline, it is alone. */
struct source_frames {
	const struct source_frame *items;
	size_t count;
};

/* Reads debug information the first time, which costs far more than `function` did. */
struct source_frames location_source(struct locations *locations, struct location *location);
