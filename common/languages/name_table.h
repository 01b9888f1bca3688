/*
 * The names of up to NAME_TABLE_FUNCTIONS functions of one language. It is stored as an ELF file
 * without code, so that perf reads it too: each function is a local symbol that spans its
 * addresses, and follows the symbol of its source file. A table only ever grows at its end.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/build_id.h"
#include "common/languages/language.h"

#include <libelf.h>

/* Offsets in the table's strings. */
struct named_function {
	uint32_t name, file;
};

/* All zeros is empty. */
struct name_table {
	VECTOR(struct named_function) functions;
	struct buffer strings;
};

/* A new id, by which a copy of a store can tell that the file may have grown. */
struct build_id name_table_new_id(void);
bool is_name_table_id(const struct build_id *id);

void name_table_clear(struct name_table *table);
/* `file` is "" where it is unknown. */
void name_table_add(struct name_table *table, const char *name, const char *file);

/* These two are valid until the next function is added. */
static inline const char *name_table_name(const struct name_table *table, size_t index)
{
	return table->strings.data + table->functions.items[index].name;
}

static inline const char *name_table_file(const struct name_table *table, size_t index)
{
	return table->strings.data + table->functions.items[index].file;
}

void name_table_write(const struct name_table *table, const struct build_id *id,
		      struct buffer *out);
/* Takes the functions up to the first that is damaged or out of place. */
void name_table_read(Elf *elf, struct name_table *ret);
