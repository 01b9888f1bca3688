/* Source lines and inlined calls, from DWARF. A unit is read when an address first falls in it. */
#pragma once

#include "client/symbols/elf_image.h"
#include "client/symbols/names.h"
#include "client/symbols/split_dwarf.h"

struct debug_info;

/* The file that dwz moved shared entries to. False when there is none. */
bool debug_info_supplement(const struct elf_image *image, const char **path, struct build_id *id);

/* Borrows all three; `supplement` may be NULL. Damage is a warning, and gives no answers. */
struct debug_info *debug_info_open(const struct elf_image *image,
				   const struct elf_image *supplement,
				   struct split_files *split_files);
void debug_info_free(struct debug_info *info); /* takes NULL */

/* Appends a place for each inlined call at the address, then one for the function itself. */
void debug_info_find(struct debug_info *info, uint64_t address, struct source_places *out);
