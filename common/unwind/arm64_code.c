#include "common/unwind/arm64_code.h"

#include "common/base/memory.h"

static const struct encoding {
	uint32_t mask, bits;
	enum arm64_flow flow;
	uint8_t distance_first, distance_width; /* the field that counts instructions, if any */
} encodings[] = {
	{0xfc000000, 0x14000000, ARM64_JUMP, 0, 26},		 /* b */
	{0xfc000000, 0x94000000, ARM64_CALL, 0, 26},		 /* bl */
	{0xff000000, 0x54000000, ARM64_CONDITIONAL_JUMP, 5, 19}, /* b.cond */
	{0x7e000000, 0x34000000, ARM64_CONDITIONAL_JUMP, 5, 19}, /* cbz, cbnz */
	{0x7e000000, 0x36000000, ARM64_CONDITIONAL_JUMP, 5, 14}, /* tbz, tbnz */
	{0xfefff000, 0xd61f0000, ARM64_JUMP, 0, 0},		 /* br, braa and its like */
	{0xfefff000, 0xd63f0000, ARM64_CALL, 0, 0},		 /* blr, blraa */
	{0xfffff000, 0xd65f0000, ARM64_RETURN, 0, 0},		 /* ret, retaa, retab */
	{0xffe0001f, 0xd4000001, ARM64_SYSTEM_CALL, 0, 0},	 /* svc */
	{0xffe0001f, 0xd4200000, ARM64_TRAP, 0, 0},		 /* brk */
	{0xffe0001f, 0xd4400000, ARM64_TRAP, 0, 0},		 /* hlt */
	{0xffff0000, 0x00000000, ARM64_TRAP, 0, 0},		 /* udf */
};

bool arm64_decode(const struct machine_code *code, uint64_t offset, struct arm64_instruction *ret)
{
	struct cursor bytes = code->file;

	cursor_bytes(&bytes, offset);

	uint32_t word = cursor_u32(&bytes);

	*ret = (struct arm64_instruction){.word = word, .next = offset + ARM64_INSTRUCTION_SIZE};
	for (const struct encoding *each = encodings; each < encodings + ARRAY_SIZE(encodings);
	     each++) {
		if ((word & each->mask) != each->bits)
			continue;
		ret->flow = each->flow;
		ret->direct = each->distance_width;
		if (ret->direct) {
			ret->target = offset +
				      ARM64_INSTRUCTION_SIZE * (uint64_t)arm64_signed_field(
								       word, each->distance_first,
								       each->distance_width);
		} else {
			ret->authenticates = arm64_field(word, 11, 1);
			ret->via = each->flow == ARM64_RETURN && ret->authenticates
					   ? ARM64_LR
					   : (uint8_t)arm64_field(word, 5, 5);
		}
		break;
	}
	return !bytes.failed && offset % ARM64_INSTRUCTION_SIZE == 0;
}
