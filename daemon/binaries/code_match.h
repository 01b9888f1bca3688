/* Finds where in an ELF file a copy of its code came from. The inspector does the comparing. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

#include <libelf.h>

#define CODE_EXCERPT_SIZE 256
#define CODE_EXCERPTS_MAX 32

struct code_excerpt {
	uint64_t position; /* from the start of the copy */
	uint8_t bytes[CODE_EXCERPT_SIZE];
};

/* The question is a likely file offset and excerpts. The answer is the offset, or nothing. */
void code_match_answer(Elf *elf, struct cursor question, struct buffer *answer);
