/*
 * The symbols by which a runtime is recognised, and by which it describes itself. The daemon's
 * unprivileged child collects them from an ELF file, and the daemon reads its answer.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/binaries/segments.h"

struct exported_symbol {
	const char *name;
	uint64_t address, size; /* as linked */
	uint64_t value;		/* its first bytes in the file, up to 8; the rest are zero */
};

/* All zeros is empty. */
struct exports {
	VECTOR(struct exported_symbol) symbols; /* sorted by name */
	struct segments segments;
	struct buffer answer; /* holds the names */
};

/*
 * Appends an answer with the defined symbols that start with one of `prefixes`, each of which ends
 * in a NUL. It appends nothing where there are none.
 */
void exports_collect(Elf *elf, struct cursor prefixes, struct buffer *answer);

/* Takes the answer, which is not trusted. */
void exports_parse(struct buffer *answer, struct exports *ret);
void exports_clear(struct exports *exports);
/* NULL if it is missing. */
const struct exported_symbol *exports_find(const struct exports *exports, const char *name);
