#include "daemon/binaries/code_match.h"

#include "common/binaries/loaded_elf.h"

#define FILE_PAGE 4096ULL
/* Linkers shift each segment's address by a page against its offset. */
#define SHIFT_PAGES_MAX 4

static bool is_filler(const struct code_excerpt *excerpt)
{
	return memcmp(excerpt->bytes, excerpt->bytes + 1, CODE_EXCERPT_SIZE - 1) == 0;
}

/* A copy may reach past the code, where loading or running has changed the bytes. */
static bool matches_at(const struct loaded_elf *loaded, struct cursor excerpts, uint64_t offset)
{
	struct code_excerpt excerpt;
	bool matched = false;

	while (excerpts.left) {
		cursor_copy(&excerpts, &excerpt, sizeof(excerpt));
		VECTOR_EACH(segment, &loaded->segments) {
			uint64_t skipped = offset + excerpt.position - segment->offset;

			if (!segment->executable || skipped >= segment->size)
				continue;

			struct cursor code = loaded_elf_bytes(loaded, segment->address + skipped);

			if (code.left &&
			    memcmp(code.at, excerpt.bytes, MIN(code.left, CODE_EXCERPT_SIZE)) != 0)
				return false;
			matched |= code.left >= CODE_EXCERPT_SIZE / 8 && !is_filler(&excerpt);
		}
	}
	return matched;
}

void code_match_answer(Elf *elf, struct cursor question, struct buffer *answer)
{
	AUTO_CLEAR(loaded_elf_clear) struct loaded_elf loaded = loaded_elf_open(elf);
	uint64_t likely = cursor_u64(&question);
	VECTOR(uint64_t) offsets = {0};

	for (uint64_t shift = 0; shift <= SHIFT_PAGES_MAX * FILE_PAGE; shift += FILE_PAGE) {
		VECTOR_PUSH(&offsets, likely - MIN(shift, likely));
		VECTOR_PUSH(&offsets, likely + shift);
	}
	VECTOR_EACH(segment, &loaded.segments)
		if (segment->executable)
			VECTOR_PUSH(&offsets, segment->offset - segment->offset % FILE_PAGE);
	VECTOR_EACH(offset, &offsets)
		if (!answer->size && matches_at(&loaded, question, *offset))
			buffer_add_u64(answer, *offset);
	VECTOR_CLEAR(&offsets);
}
