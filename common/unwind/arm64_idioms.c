#include "common/unwind/arm64_idioms.h"

#include "common/base/memory.h"

#define STRAIGHT_BYTES_MAX 256
#define PLT_ENTRY_SIZE_MAX 32
#define PLT_PUSH_SIZE 16
#define CLONE_TAIL_MAX 64 /* from the system call to the new thread's exit */
#define CLONE_ROW_MAX 256
#define CONTEXT_END_SIZE_MAX 16
/* Above the stack pointer, a siginfo_t and the start of a ucontext_t come before x0. */
#define SIGNAL_REGISTERS (128 + 184)
#define SIGNAL_PC_SLOT 32

#define SVC 0xd4000001
#define NOP 0xd503201f
#define CLEAR_REGISTER 0xd2800000
#define MOVE_X19_TO_X0 0xaa1303e0
#define CBNZ_X0_MASK 0xff00001f
#define CBNZ_X0 0xb5000000
#define PUSH_PAIR_MASK 0xffff83e0 /* stp xA, xB, [sp, #-16]! */
#define PUSH_PAIR 0xa9bf03e0
#define RESOLVER_PUSH 0xa9b327e8 /* stp x8, x9, [sp, #-208]! */

enum { NUMBER_EXIT = 93, NUMBER_SIGRETURN = 139, NUMBER_CLONE = 220, NUMBER_CLONE3 = 435 };

/* Outside the code it is all zeros, which is a trap. */
static struct arm64_instruction instruction_at(const struct machine_code *code, uint64_t offset)
{
	struct arm64_instruction instruction;

	if (!arm64_decode(code, offset, &instruction))
		return (struct arm64_instruction){.flow = ARM64_TRAP};
	return instruction;
}

static struct arm64_instruction instruction_before(const struct machine_code *code, uint64_t offset)
{
	return instruction_at(code, offset - ARM64_INSTRUCTION_SIZE);
}

/* Whether the two instructions at `offset` put the number in x8 or w8, and make the system call. */
static bool makes_system_call(const struct machine_code *code, uint64_t offset, uint32_t number)
{
	return (instruction_at(code, offset).word & 0x7fffffff) == (0x52800008 | number << 5) &&
	       instruction_at(code, offset + ARM64_INSTRUCTION_SIZE).word == SVC;
}

bool arm64_runs_straight(const struct machine_code *code, uint64_t start, uint64_t offset)
{
	if (offset - start >= STRAIGHT_BYTES_MAX)
		return false;
	for (; offset - start >= ARM64_INSTRUCTION_SIZE; start += ARM64_INSTRUCTION_SIZE) {
		enum arm64_flow flow = instruction_at(code, start).flow;

		if (flow != ARM64_GOES_ON && flow != ARM64_CALL)
			return false;
	}
	return true;
}

bool arm64_follows_call(const struct machine_code *code, uint64_t offset)
{
	return instruction_before(code, offset).flow == ARM64_CALL;
}

bool arm64_traps_at(const struct machine_code *code, uint64_t offset)
{
	return instruction_at(code, offset).flow == ARM64_TRAP;
}

/* No entry changes the link register, but those that lead to a resolver push two words. */
bool arm64_infer_plt_rule(const struct machine_code *code, uint64_t offset, struct unwind_rule *ret)
{
	*ret = (struct unwind_rule){.kind = RULE_STEP, .cfa_base = ARM64_SP};
	for (uint64_t at = offset; offset - at < PLT_ENTRY_SIZE_MAX; at -= ARM64_INSTRUCTION_SIZE) {
		struct arm64_instruction before = instruction_before(code, at);

		if (before.flow != ARM64_GOES_ON)
			break;
		if ((before.word & PUSH_PAIR_MASK) == PUSH_PAIR)
			ret->cfa_offset = PLT_PUSH_SIZE;
	}
	return true;
}

/*
 * A sample within the system call has the address after it. That may also be where another function
 * starts, except in the vDSO, whose trampoline follows a nop.
 */
static bool is_in_trampoline(const struct machine_code *code, uint64_t offset)
{
	uint64_t two_back = offset - 2 * (uint64_t)ARM64_INSTRUCTION_SIZE;

	return makes_system_call(code, offset, NUMBER_SIGRETURN) ||
	       makes_system_call(code, offset - ARM64_INSTRUCTION_SIZE, NUMBER_SIGRETURN) ||
	       (makes_system_call(code, two_back, NUMBER_SIGRETURN) &&
		instruction_before(code, two_back).word == NOP);
}

bool arm64_infer_signal_rule(const struct machine_code *code, uint64_t offset,
			     struct unwind_rule *ret)
{
	if (!is_in_trampoline(code, offset))
		return false;
	*ret = (struct unwind_rule){
		.kind = RULE_STEP,
		.signal_frame = true,
		.cfa_base = ARM64_SP,
		.cfa_offset = SIGNAL_REGISTERS + 8 * ARM64_SP,
		.cfa_load = true,
		.interrupted_at = {PLACE_MEMORY, ARM64_SP, SIGNAL_REGISTERS + 8 * SIGNAL_PC_SLOT},
	};
	for (unsigned i = 0; i < ARM64_SP; i++)
		rule_set_place(ret, i, PLACE_MEMORY, ARM64_SP, SIGNAL_REGISTERS + 8 * i);
	return true;
}

/*
 * `start` is just after the system call. fork makes the same one, but only a thread's start goes on
 * with the parent's return, and then the call of the thread's function and its exit.
 */
static enum clone_side side_at(const struct machine_code *code, uint64_t start, uint64_t offset)
{
	uint64_t child = 0;

	for (uint64_t at = start; at - start < CLONE_TAIL_MAX; at += ARM64_INSTRUCTION_SIZE) {
		if (instruction_before(code, at).flow == ARM64_RETURN)
			child = at;
		if (!child || !arm64_follows_call(code, at) ||
		    !makes_system_call(code, at, NUMBER_EXIT))
			continue;
		if (offset < child)
			return CLONE_EITHER;
		return offset < at + 2 * (uint64_t)ARM64_INSTRUCTION_SIZE ? CLONE_CHILD
									  : CLONE_UNRELATED;
	}
	return CLONE_UNRELATED;
}

enum clone_side arm64_clone_side(const struct machine_code *code, uint64_t offset)
{
	for (uint64_t start = offset - offset % ARM64_INSTRUCTION_SIZE;
	     offset - start < CLONE_TAIL_MAX; start -= ARM64_INSTRUCTION_SIZE) {
		uint64_t call = start - 2 * (uint64_t)ARM64_INSTRUCTION_SIZE;

		if (makes_system_call(code, call, NUMBER_CLONE) ||
		    makes_system_call(code, call, NUMBER_CLONE3))
			return side_at(code, start, offset);
	}
	return CLONE_UNRELATED;
}

static bool row_starts_thread(const struct machine_code *code, uint64_t offset, uint64_t size)
{
	for (uint64_t at = offset; size <= CLONE_ROW_MAX && at - offset < size;
	     at += ARM64_INSTRUCTION_SIZE)
		if (instruction_before(code, at).word == SVC &&
		    arm64_clone_side(code, at) == CLONE_EITHER)
			return true;
	return false;
}

/*
 * The rows of _dl_runtime_resolve leave out the two words that the PLT has pushed. That shows in a
 * link register above the CFA, in all but the first row.
 */
static bool row_omits_plt_push(const struct machine_code *code, uint64_t offset, uint64_t size,
			       const struct unwind_rule *rule)
{
	struct register_place link = rule->places[ARM64_LR];

	if (link.kind == PLACE_MEMORY)
		return link.base == BASE_CFA && link.offset == 8;
	return !rule->cfa_offset && size == ARM64_INSTRUCTION_SIZE &&
	       instruction_at(code, offset + size).word == RESOLVER_PUSH;
}

/* __startcontext goes on to the next context, which is in x19, or exits. */
static bool row_ends_context(const struct machine_code *code, uint64_t offset, uint64_t size)
{
	uint64_t end = offset + size;

	return size <= CONTEXT_END_SIZE_MAX && instruction_before(code, end).flow == ARM64_JUMP &&
	       (instruction_before(code, end - 4).word & CBNZ_X0_MASK) == CBNZ_X0 &&
	       instruction_before(code, end - 8).word == MOVE_X19_TO_X0;
}

/* _start says that it has no caller only after its landing pad. It goes on to clear x29 and x30. */
static bool row_starts_program(const struct machine_code *code, uint64_t offset, uint64_t size)
{
	return size == ARM64_INSTRUCTION_SIZE &&
	       instruction_at(code, offset + size).word == (CLEAR_REGISTER | ARM64_FP) &&
	       instruction_at(code, offset + 2 * size).word == (CLEAR_REGISTER | ARM64_LR);
}

void arm64_amend_row(const struct machine_code *code, uint64_t offset, uint64_t size,
		     struct unwind_rule *rule)
{
	if (rule->kind != RULE_STEP || rule->signal_frame || rule->cfa_base != ARM64_SP)
		return;
	if (!rule->cfa_offset && row_starts_thread(code, offset, size))
		rule->traits |= TRAIT_AFTER_CLONE;
	if (!rule->cfa_offset &&
	    (row_ends_context(code, offset, size) || row_starts_program(code, offset, size))) {
		*rule = (struct unwind_rule){.kind = RULE_ROOT};
		return;
	}
	if (!row_omits_plt_push(code, offset, size, rule))
		return;

	struct unwind_rule row = *rule;

	*rule = (struct unwind_rule){
		.kind = RULE_STEP,
		.cfa_base = ARM64_SP,
		.cfa_offset = MIN(row.cfa_offset, INT32_MAX - PLT_PUSH_SIZE) + PLT_PUSH_SIZE,
	};
	/* In the last row every register is back. */
	for (unsigned i = 0; rule->cfa_offset && i < UNWIND_REGISTER_COUNT; i++)
		if (row.places[i].base == BASE_CFA)
			rule_set_place(rule, i, row.places[i].kind, BASE_CFA,
				       row.places[i].offset - PLT_PUSH_SIZE);
}
