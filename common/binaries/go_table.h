/*
 * The table by which Go's runtime unwinds and names its own code (pclntab), from Go 1.18 on.
 * Stripping keeps it. Addresses are those that the file was linked for.
 */
#pragma once

#include "common/base/cursor.h"
#include "common/base/memory.h"

#include <libelf.h>

/* It points into the file's bytes. All zeros has no functions. */
struct go_table {
	struct cursor names, units, files, values, functions, function_data;
	uint64_t text; /* the address that functions count from */
	uint32_t function_count;
	uint8_t instruction_size; /* the unit of address steps */
	bool has_start_lines;	  /* Go 1.20 on, whose inline trees differ too */
};

struct go_function {
	const char *name;
	uint64_t start, end; /* up to the next function */
	uint32_t start_line; /* of its `func` keyword; 0 when unknown */
	bool outermost;	     /* nothing calls it */
	bool writes_sp;	     /* it sets the stack pointer in a way that the table does not tell */

	/* Offsets in the table's parts. */
	uint32_t frame_sizes, file_numbers, lines, inline_numbers, inline_tree, unit;
};

/* A value, and the addresses that have it. */
struct go_value {
	int32_t value;
	uint64_t start, end;
};

struct go_frame {
	const char *function, *file; /* the file may be NULL */
	uint32_t line, start_line;
};

struct go_frames {
	struct go_frame *items;
	size_t count, capacity;
};

/* False if the file has no Go code. */
bool go_table_open(Elf *elf, struct go_table *ret);
/* False for an address outside Go's functions, such as one in C code or in padding. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret);
/* The bytes between the stack pointer and the return address. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 uint64_t address, struct go_value *ret);
/* Appends a frame for each inlined call at the address, then one for the function itself. */
void go_table_frames(const struct go_table *table, const struct go_function *function,
		     uint64_t address, struct go_frames *out);
