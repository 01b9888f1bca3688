/* Runs instructions on symbols, past each conditional jump and along each plain one. */
#pragma once

#include "common/unwind/x86_state.h"

/* DWARF's numbers. */
enum { RAX = 0, RBX = 3, RBP = 6, RSP = 7, R12 = 12, R13 = 13, R14 = 14, R15 = 15, RIP = 16 };

struct trail {
	const struct machine_code *code;
	struct symbolic_state state;
	struct x86_instruction instruction; /* it has not been applied */
	size_t left;
	bool started;
};

static inline struct trail trail_from(const struct machine_code *code, uint64_t offset,
				      size_t length)
{
	return (struct trail){.code = code,
			      .state = symbolic_state_initial(),
			      .instruction.next = offset,
			      .left = length};
}

static inline bool trail_is_at(const struct trail *trail, ZydisMnemonic mnemonic)
{
	return trail->instruction.info.mnemonic == mnemonic;
}

/* The register that is the first operand, or -1. */
static inline int trail_operand(const struct trail *trail)
{
	return x86_operand_register(trail->code, &trail->instruction.operands[0]);
}

/* Whether the instruction returns, or jumps out of the code or to an address that it computes. */
static inline bool trail_leaves(const struct trail *trail)
{
	return trail_is_at(trail, ZYDIS_MNEMONIC_RET) ||
	       (trail_is_at(trail, ZYDIS_MNEMONIC_JMP) &&
		(!trail->instruction.direct ||
		 trail->instruction.target >= trail->code->file.left));
}

static inline bool trail_next(struct trail *trail)
{
	struct x86_instruction *instruction = &trail->instruction;
	uint64_t next =
		trail_is_at(trail, ZYDIS_MNEMONIC_JMP) ? instruction->target : instruction->next;

	if (!trail->left-- || trail_leaves(trail) || x86_is_trap(instruction))
		return false;
	if (trail->started)
		x86_state_apply(&trail->state, trail->code, instruction);
	trail->started = true;
	return x86_decode(trail->code, next, instruction);
}
