/* Decodes the translations of V8 13.6, which say what frames a deoptimisation must make. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/memory.h"

#define TRANSLATED_FRAMES_MAX 32

struct translated_frame {
	int32_t bytecode_offset;
	int32_t literal; /* the index of its function */
};

struct translations {
	struct cursor bytes;
	size_t budget; /* how many more instructions may be decoded */
};

/* Gives the interpreter's frames, outermost first, and returns their count. 0: it is damaged. */
size_t translation_read(struct translations *all, size_t start,
			struct translated_frame ret[TRANSLATED_FRAMES_MAX]);
