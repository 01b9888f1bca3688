#include "client/trace/a64_instruction.h"

#include "common/base/memory.h"

/* The forms that check a signed address are covered by the plain ones' masks. */
static const struct {
	uint32_t mask, pattern;
	enum block_end effect;
	uint8_t first, width; /* the bits of its distance in instructions, if it has one */
} branches[] = {
	{0xfc000000, 0x14000000, BLOCK_JUMP, 0, 26},	     /* b */
	{0xfc000000, 0x94000000, BLOCK_CALL, 0, 26},	     /* bl */
	{0xff000000, 0x54000000, BLOCK_CONDITIONAL, 5, 19},  /* b.cond, bc.cond */
	{0x7e000000, 0x34000000, BLOCK_CONDITIONAL, 5, 19},  /* cbz, cbnz */
	{0x7e000000, 0x36000000, BLOCK_CONDITIONAL, 5, 14},  /* tbz, tbnz */
	{0xfefff000, 0xd61f0000, BLOCK_INDIRECT_JUMP, 0, 0}, /* br */
	{0xfefff000, 0xd63f0000, BLOCK_INDIRECT_CALL, 0, 0}, /* blr */
	{0xfffff000, 0xd65f0000, BLOCK_RETURN, 0, 0},	     /* ret */
	{0xfffff000, 0xd69f0000, BLOCK_FAR_RETURN, 0, 0},    /* eret */
	{0xffe0001f, 0xd4000001, BLOCK_FAR_CALL, 0, 0},	     /* svc */
};

struct instruction a64_instruction_decode(const uint8_t *bytes, size_t size)
{
	struct instruction instruction = {.size = A64_INSTRUCTION_SIZE, .effect = BLOCK_CONTINUES};
	uint32_t word;

	if (size < sizeof(word))
		return (struct instruction){.effect = BLOCK_MISSING};
	memcpy(&word, bytes, sizeof(word));
	if (!word)
		return (struct instruction){.effect = BLOCK_INVALID};
	for (size_t i = 0; i < ARRAY_SIZE(branches); i++) {
		unsigned first = branches[i].first, width = branches[i].width;

		if ((word & branches[i].mask) != branches[i].pattern)
			continue;
		instruction.effect = branches[i].effect;
		if (width) {
			int32_t distance = (int32_t)(word << (32 - first - width)) >> (32 - width);

			instruction.displacement = (distance - 1) * A64_INSTRUCTION_SIZE;
		}
		break;
	}
	return instruction;
}
