/* Where the code of a source line begins, from DWARF's line table. */
#pragma once

#include "common/probes/site.h"

/*
 * Appends a site for each function that has the line, and for each inlined copy of one. `file` is
 * the source's path, or its last parts. `debug` may be NULL.
 */
struct error *line_find_sites(Elf *elf, Elf *debug, const char *file, uint64_t line,
			      struct probe_sites *out) MUST_USE;
