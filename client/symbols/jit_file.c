#include "client/symbols/jit_file.h"

void jit_file_clear(struct jit_file *file)
{
	VECTOR_EACH(code, &file->codes)
		free(*code);
	VECTOR_CLEAR(&file->codes);
	code_history_clear(&file->history);
	strings_clear(&file->texts);
	buffer_clear(&file->contents);
}

struct jit_code *jit_file_add(struct jit_file *file, const struct jit_code *code, uint64_t time)
{
	struct jit_code *copy = xmemdup(code, sizeof(*code));

	VECTOR_PUSH(&file->codes, copy);
	code_history_add(&file->history,
			 (struct code_version){code->start, code->start + code->size, time, copy});
	return copy;
}

void jit_file_vacate(struct jit_file *file, uint64_t start, uint64_t size, uint64_t time)
{
	code_history_add(&file->history, (struct code_version){start, start + size, time, NULL});
}
