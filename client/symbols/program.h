/*
 * One ELF binary, put together from the best files that can be found for it. Each part is looked
 * for, and read, by the first question that needs it. Addresses are those that it was linked for.
 */
#pragma once

#include "client/symbols/names.h"
#include "client/symbols/search.h"

struct program;

struct function_extent {
	const char *name; /* mangled; NULL when no symbol covers the address */
	uint64_t start, size;
};

/* Borrows both. */
struct program *program_new(struct search *search, const struct module *module);
void program_free(struct program *program); /* takes NULL */

/* The recorded path without " (deleted)", and the build id as far as it is known. */
const struct wanted *program_identity(const struct program *program);
/* Adds it to the closing note. */
void program_note_missing(struct program *program);

/* These give NULL when it is missing: the file that ran, one with DWARF, one that has names. */
const struct elf_image *program_code(struct program *program);
const struct elf_image *program_debug(struct program *program);
const struct elf_image *program_symbols(struct program *program);

/* With neither a symbol nor unwind information there, the size is 0. */
struct function_extent program_find_function(struct program *program, uint64_t address);
void program_find_source(struct program *program, uint64_t address, struct source_places *out);
