#include "common/unwind/x86_idioms.h"

#include "common/base/memory.h"

#define STRAIGHT_BYTES_MAX 256
#define GOEXIT_SIZE 7
#define PLT_INSTRUCTIONS_MAX 8
#define PLT_RESOLVER_ARGUMENTS 2
#define PLT_PUSH_SIZE 6
#define CALL_SIZE_MAX 9
/* From loading clone's number to the system call, and from there to the new thread's first call. */
#define CLONE_SETUP_MAX 48
#define CLONE_TAIL_MAX 40
#define SYSCALL "\x0f\x05"
#define SYSCALL_SIZE 2
#define UCONTEXT_REGISTERS 40 /* the offset of uc_mcontext */

bool x86_runs_straight(const struct machine_code *code, uint64_t start, uint64_t offset)
{
	struct x86_instruction instruction;

	if (offset - start >= STRAIGHT_BYTES_MAX)
		return false;
	for (; x86_decode(code, start, &instruction); start = instruction.next) {
		ZydisInstructionCategory category = instruction.info.meta.category;

		if (offset < instruction.next)
			return true;
		if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR ||
		    category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_SYSTEM ||
		    category == ZYDIS_CATEGORY_INTERRUPT)
			break;
	}
	return false;
}

bool x86_traps_at(const struct machine_code *code, uint64_t offset)
{
	struct x86_instruction instruction;

	return x86_decode(code, offset, &instruction) && x86_is_trap(&instruction);
}

void x86_amend_row(const struct machine_code *code, uint64_t offset, uint64_t size,
		   struct unwind_rule *rule)
{
	const uint8_t nop = 0x90, call = 0xe8;
	struct cursor bytes = code->file;

	cursor_bytes(&bytes, offset);

	const uint8_t *body = size <= GOEXIT_SIZE ? cursor_bytes(&bytes, GOEXIT_SIZE) : NULL;

	if (body && body[0] == nop && body[1] == call && body[GOEXIT_SIZE - 1] == nop)
		*rule = (struct unwind_rule){.kind = RULE_ROOT};
}

/* The jump to the resolver follows a push from the GOT; no other jump in a PLT does. */
static bool jumps_to_resolver(const struct machine_code *code, uint64_t offset)
{
	struct x86_instruction before;

	return x86_decode(code, offset - PLT_PUSH_SIZE, &before) && before.next == offset &&
	       before.info.mnemonic == ZYDIS_MNEMONIC_PUSH &&
	       before.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

bool x86_infer_plt_rule(const struct machine_code *code, uint64_t offset, struct unwind_rule *ret)
{
	const struct architecture *architecture = code->architecture;
	struct x86_instruction instruction;
	int to_push = 0;

	for (int i = 0; i < PLT_INSTRUCTIONS_MAX && x86_decode(code, offset, &instruction); i++) {
		bool jump = instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP;

		if (jump && !instruction.direct) {
			int pushed =
				(jumps_to_resolver(code, offset) ? PLT_RESOLVER_ARGUMENTS : 0) -
				to_push;

			*ret = rule_for_call(architecture, architecture->stack_pointer,
					     (pushed + 1) * architecture->word_size);
			return pushed >= 0;
		}
		to_push += instruction.info.mnemonic == ZYDIS_MNEMONIC_PUSH;
		offset = jump ? instruction.target : instruction.next;
	}
	return false;
}

bool x86_follows_call(const struct machine_code *code, uint64_t offset)
{
	struct x86_instruction instruction;

	for (uint64_t size = 2; size <= MIN(offset, CALL_SIZE_MAX); size++)
		if (x86_decode(code, offset - size, &instruction) && instruction.next == offset &&
		    instruction.info.meta.category == ZYDIS_CATEGORY_CALL &&
		    instruction.info.meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR &&
		    (!instruction.direct || instruction.target < code->file.left))
			return true;
	return false;
}

static bool has_bytes(const struct machine_code *code, uint64_t offset, const char *bytes,
		      size_t size)
{
	struct cursor file = code->file;

	cursor_bytes(&file, offset);
	return file.left >= size && memcmp(file.at, bytes, size) == 0;
}

#define HAS_BYTES(code, offset, text) has_bytes(code, offset, text, sizeof(text) - 1)

bool x86_infer_signal_rule(const struct machine_code *code, uint64_t offset,
			   struct unwind_rule *ret)
{
	/* Each register's place in the kernel's struct sigcontext, by DWARF number. */
	static const uint8_t slots[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};
	const struct architecture *architecture = code->architecture;
	uint8_t sp = architecture->stack_pointer;

	/* The number of rt_sigreturn goes to rax or eax. */
	if (architecture->word_size != 8 ||
	    !(HAS_BYTES(code, offset, "\x48\xc7\xc0\x0f\0\0\0" SYSCALL) ||
	      HAS_BYTES(code, offset, "\xb8\x0f\0\0\0" SYSCALL)))
		return false;
	*ret = (struct unwind_rule){
		.kind = RULE_STEP,
		.signal_frame = true,
		.cfa_base = sp,
		.cfa_offset = UCONTEXT_REGISTERS + 8 * slots[sp],
		.cfa_load = true,
	};
	for (unsigned i = 0; i < ARRAY_SIZE(slots); i++)
		if (i != sp)
			rule_set_place(ret, i, PLACE_MEMORY, sp, UCONTEXT_REGISTERS + 8 * slots[i]);
	return true;
}

/* The number of clone goes to eax or al, or that of clone3 to eax. The 32-bit ABI's is 120. */
static bool loads_clone_number(const struct machine_code *code, uint64_t offset)
{
	if (HAS_BYTES(code, offset, "\xb8\xb3\x01\0\0"))
		return true;
	if (code->architecture->word_size == 4)
		return HAS_BYTES(code, offset, "\xb8\x78\0\0\0") ||
		       HAS_BYTES(code, offset, "\xb0\x78");
	return HAS_BYTES(code, offset, "\xb8\x38\0\0\0") || HAS_BYTES(code, offset, "\xb0\x38");
}

static bool is_clone_call(const struct machine_code *code, uint64_t offset)
{
	if (!HAS_BYTES(code, offset, SYSCALL) && !HAS_BYTES(code, offset, "\xcd\x80"))
		return false;
	for (uint64_t start = offset - MIN(offset, CLONE_SETUP_MAX); start < offset; start++)
		if (loads_clone_number(code, start) && x86_runs_straight(code, start, offset))
			return true;
	return false;
}

/* The ABI asks this of the outermost frame. */
static bool clears_frame_pointer(const struct machine_code *code,
				 const struct x86_instruction *instruction)
{
	int frame_pointer = code->architecture->frame_pointer;

	return instruction->info.mnemonic == ZYDIS_MNEMONIC_XOR &&
	       x86_operand_register(code, &instruction->operands[0]) == frame_pointer &&
	       x86_operand_register(code, &instruction->operands[1]) == frame_pointer;
}

static enum clone_side side_at(const struct machine_code *code, uint64_t start, uint64_t offset)
{
	enum clone_side side = CLONE_EITHER;
	struct x86_instruction instruction;

	for (; x86_decode(code, start, &instruction); start = instruction.next) {
		ZydisInstructionCategory category = instruction.info.meta.category;

		if (clears_frame_pointer(code, &instruction))
			side = CLONE_CHILD;
		if (offset < instruction.next)
			return side;
		if (side == CLONE_CHILD &&
		    (category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
		     category == ZYDIS_CATEGORY_RET || x86_is_trap(&instruction)))
			break;
		if (category == ZYDIS_CATEGORY_RET)
			side = CLONE_UNRELATED;
	}
	return CLONE_UNRELATED;
}

enum clone_side x86_clone_side(const struct machine_code *code, uint64_t offset)
{
	for (uint64_t back = SYSCALL_SIZE; back <= MIN(offset, CLONE_TAIL_MAX); back++)
		if (is_clone_call(code, offset - back))
			return side_at(code, offset - back + SYSCALL_SIZE, offset);
	return CLONE_UNRELATED;
}

enum instruction_flow x86_flow_of(const struct machine_code *code, uint64_t offset,
				  uint64_t *ret_next)
{
	struct x86_instruction instruction;

	if (!x86_decode(code, offset, &instruction))
		return INSTRUCTION_UNKNOWN;
	*ret_next = instruction.next;
	switch (instruction.info.meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return INSTRUCTION_CALLS;
	case ZYDIS_CATEGORY_RET:
		return INSTRUCTION_RETURNS;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return INSTRUCTION_JUMPS;
	default:
		return INSTRUCTION_GOES_ON;
	}
}
