/* Names for the stubs through which a program calls its libraries: "memcpy@plt". */
#pragma once

#include "client/symbols/elf_image.h"
#include "client/symbols/symbol_table.h"

/* All zeros is one that has not been read. */
struct plt {
	struct symbol_table stubs;
	struct strings names;
	bool read;
};

/* `functions` names the targets that have no dynamic symbol. NULL outside any stub. */
const struct symbol *plt_find(struct plt *plt, const struct elf_image *image,
			      const struct symbol_table *functions, uint64_t address);
void plt_clear(struct plt *plt);
