#include "common/unwind/x86_paths.h"

#define INSTRUCTIONS_MAX 4096

struct x86_paths x86_paths_from(const struct machine_code *code, uint64_t offset)
{
	return (struct x86_paths){.code = code,
				  .path = {.offset = offset, .state = symbolic_state_initial()}};
}

void x86_paths_clear(struct x86_paths *paths)
{
	VECTOR_CLEAR(&paths->pending);
	flat_map_clear(&paths->visited);
}

static void apply(struct x86_paths *paths)
{
	const struct x86_instruction *instruction = &paths->instruction;
	struct x86_path *path = &paths->path;
	const struct symbolic_value *sp =
		&path->state.registers[paths->code->architecture->stack_pointer];
	struct symbolic_value before = *sp;

	x86_state_apply(&path->state, paths->code, instruction);
	path->offset = instruction->next;
	if (instruction->info.meta.category == ZYDIS_CATEGORY_CALL) {
		if (before.kind == PLACE_VALUE &&
		    (!path->called || before.base != path->sp_at_call.base ||
		     before.offset >= path->sp_at_call.offset)) {
			path->sp_at_call = before;
			path->callee = instruction->direct ? instruction->target : 0;
		}
		path->called = true;
		path->popped = false;
	} else if (!symbolic_equal(before, *sp)) {
		/* A pop to a scratch register, or an addition, may only drop a call's arguments. */
		int target = instruction->info.mnemonic == ZYDIS_MNEMONIC_POP
				     ? x86_operand_register(paths->code, &instruction->operands[0])
				     : -1;

		path->popped = instruction->info.mnemonic == ZYDIS_MNEMONIC_LEAVE ||
			       (target >= 0 && x86_is_preserved(paths->code, (unsigned)target));
	}
}

/* False if the path ends with the instruction. */
static bool advance(struct x86_paths *paths)
{
	const struct x86_instruction *instruction = &paths->instruction;
	ZydisInstructionCategory category = instruction->info.meta.category;

	if (paths->ended || category == ZYDIS_CATEGORY_RET || x86_is_trap(instruction))
		return false;
	apply(paths);
	if (category == ZYDIS_CATEGORY_UNCOND_BR) {
		paths->path.offset = instruction->target;
		return instruction->direct;
	}
	if (category == ZYDIS_CATEGORY_COND_BR && instruction->direct) {
		paths->path.popped = false;
		VECTOR_PUSH(&paths->pending, paths->path);
		VECTOR_LAST(&paths->pending)->offset = instruction->target;
	}
	return true;
}

bool x86_paths_next(struct x86_paths *paths)
{
	bool alive = !paths->started || advance(paths);

	paths->started = true;
	paths->ended = false;
	paths->exhausted = paths->visited.count == INSTRUCTIONS_MAX;
	while (!alive || flat_map_get(&paths->visited, paths->path.offset) ||
	       !x86_decode(paths->code, paths->path.offset, &paths->instruction)) {
		if (!paths->pending.count)
			return false;
		paths->path = paths->pending.items[--paths->pending.count];
		alive = true;
	}
	flat_map_put(&paths->visited, paths->path.offset, 1);
	return !paths->exhausted;
}

bool x86_paths_at_exit(const struct x86_paths *paths)
{
	const struct x86_instruction *instruction = &paths->instruction;
	const ZydisDecodedOperand *target = &instruction->operands[0];

	if (instruction->info.meta.category == ZYDIS_CATEGORY_RET)
		return instruction->info.mnemonic == ZYDIS_MNEMONIC_RET;
	if (instruction->info.mnemonic != ZYDIS_MNEMONIC_JMP || instruction->direct)
		return false;
	/* A jump through the GOT, or after an epilogue, is a tail call. Others may be a switch's.
	 */
	return paths->path.popped || (target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
				      target->mem.base == ZYDIS_REGISTER_RIP);
}
