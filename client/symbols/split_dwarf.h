/*
 * The half of a compilation unit that -gsplit-dwarf leaves out of the program, from its .dwo file
 * or from a .dwp package. libdw reads its entries; their addresses are in the program's tables.
 */
#pragma once

#include "client/symbols/dwarf_file.h"
#include "client/symbols/search.h"

/* Where one program's files are looked for. The program fills in the first four. */
struct split_files {
	const struct search *search;
	const struct wanted *program;
	struct strings directories; /* for .dwo files, besides the compiler's own directory */
	struct strings packages;    /* the paths that a .dwp file may have */

	bool tried_packages, warned;
	VECTOR(struct split_package *) open_packages;
};

struct split_unit;

struct pc_range {
	uint64_t start, end;
};

struct pc_ranges {
	struct pc_range *items;
	size_t count, capacity;
};

/* After its units. */
void split_files_clear(struct split_files *files);

/* NULL, with one warning for all of the program's units, when it is missing. */
struct split_unit *split_unit_open(struct split_files *files, Dwarf_Die *skeleton,
				   Dwarf_Die *ret_root);
void split_unit_free(struct split_unit *unit); /* takes NULL */

/* Appends those of one of the unit's entries. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, struct pc_ranges *out);
