/* The kernel's own list of its functions, as in /proc/kallsyms or a copy of it. */
#pragma once

#include "client/symbols/symbol_table.h"
#include "common/base/buffer.h"

struct kallsyms {
	struct buffer text;
	struct symbol_table table;
	VECTOR(const char *) modules; /* by a symbol's `order`; NULL for the kernel's own */
	uint64_t reference;	      /* the address of the symbol that was asked for, or 0 */
	uint64_t trampoline;	      /* of the entry trampoline's original, or 0 */
};

/* NULL when it can't be read, or its addresses are hidden. `reference` may be NULL. */
struct kallsyms *kallsyms_load(const char *path, const char *reference);
void kallsyms_free(struct kallsyms *kallsyms); /* takes NULL */

/* Sets *module to its module's name without brackets, or to NULL. */
const struct symbol *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address,
				   const char **module);
