#include "common/unwind/x86_analysis.h"

#include "common/unwind/x86_paths.h"

#define AGREEING_EXITS 3
#define PROLOGUE_DISTANCE_MAX 4096 /* bytes */
#define PROLOGUE_TRIES_MAX 32
#define STACK_ALIGNMENT 16
#define FUNCTION_ALIGNMENT 16
#define THUNK_SIZE_MAX 24
#define DIRECT_CALL_SIZE 5

static bool is_leaf_function(const struct machine_code *code, uint64_t function)
{
	AUTO_CLEAR(x86_paths_clear) struct x86_paths paths = x86_paths_from(code, function);
	bool returns = false;

	while (x86_paths_next(&paths)) {
		if (paths.instruction.info.meta.category == ZYDIS_CATEGORY_CALL)
			return false;
		returns |= paths.instruction.info.mnemonic == ZYDIS_MNEMONIC_RET;
	}
	return returns;
}

/*
 * After a call that never returns comes another function, whose return address would seem to lie
 * right at the stack pointer of that call. The ABI's alignment rules out such a frame, though GCC
 * makes them around a call to a leaf function whose code it has seen.
 */
static bool has_left_function(const struct machine_code *code, const struct x86_path *path)
{
	return path->called &&
	       symbolic_equal(path->sp_at_call,
			      path->state.registers[code->architecture->stack_pointer]) &&
	       !(path->callee && is_leaf_function(code, path->callee));
}

static bool rule_at_exit(const struct machine_code *code, const struct symbolic_state *state,
			 struct unwind_rule *ret)
{
	const struct architecture *architecture = code->architecture;
	struct symbolic_value sp = state->registers[architecture->stack_pointer];

	if (symbolic_load(state, sp).kind != PLACE_MEMORY ||
	    !symbolic_equal(symbolic_load(state, sp),
			    (struct symbolic_value){PLACE_MEMORY, sp.base, sp.offset}) ||
	    (sp.base == architecture->stack_pointer && sp.offset < 0))
		return false;
	*ret = rule_for_call(architecture, sp.base, sp.offset + architecture->word_size);
	for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
		if (x86_is_preserved(code, i))
			symbolic_set_place(ret, i, state->registers[i]);
	return true;
}

static void pass_call_before(struct x86_paths *paths)
{
	struct x86_path *path = &paths->path;
	struct x86_instruction call;

	path->called = true;
	path->sp_at_call = path->state.registers[paths->code->architecture->stack_pointer];
	if (x86_decode(paths->code, path->offset - DIRECT_CALL_SIZE, &call) && call.direct &&
	    call.next == path->offset && call.info.meta.category == ZYDIS_CATEGORY_CALL)
		path->callee = call.target;
	for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
		if (i != paths->code->architecture->stack_pointer &&
		    !x86_is_preserved(paths->code, i))
			path->state.registers[i] = (struct symbolic_value){.kind = PLACE_LOST};
}

/* Whether the path has taken down a frame record that was there at its start, as `leave` does. */
static bool has_popped_frame_record(const struct machine_code *code,
				    const struct symbolic_state *state)
{
	const struct architecture *architecture = code->architecture;
	uint8_t fp = architecture->frame_pointer;

	return symbolic_equal(state->registers[fp], (struct symbolic_value){PLACE_MEMORY, fp, 0}) &&
	       symbolic_equal(state->registers[architecture->stack_pointer],
			      symbolic_register(fp, architecture->word_size));
}

enum analysis x86_analyse_exits(const struct machine_code *code, uint64_t offset, bool after_call,
				struct unwind_rule *ret)
{
	AUTO_CLEAR(x86_paths_clear) struct x86_paths paths = x86_paths_from(code, offset);
	bool unclear = false, has_record = false;
	unsigned found = 0;

	if (after_call)
		pass_call_before(&paths);
	while (found < AGREEING_EXITS && x86_paths_next(&paths)) {
		struct unwind_rule rule;

		has_record |= has_popped_frame_record(code, &paths.path.state);
		if (!x86_paths_at_exit(&paths)) {
			unclear |= paths.instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP &&
				   !paths.instruction.direct;
			continue;
		}
		if (has_left_function(code, &paths.path))
			continue;
		if (!rule_at_exit(code, &paths.path.state, &rule)) {
			unclear = true;
			continue;
		}
		/* A path with no call on it can't have strayed. */
		if (!paths.path.called) {
			*ret = rule;
			return ANALYSIS_FOUND;
		}
		if (!found++)
			*ret = rule;
		else if (rule.cfa_base == ret->cfa_base && rule.cfa_offset != ret->cfa_offset)
			return ANALYSIS_UNCLEAR;
	}
	/* V8's builtins go on to drop their arguments or to jump, so no return can be followed. */
	if (!found && has_record)
		*ret = rule_for_frame_record(code->architecture);
	if (found || has_record)
		return ANALYSIS_FOUND;
	return unclear || paths.exhausted ? ANALYSIS_UNCLEAR : ANALYSIS_NEVER_RETURNS;
}

/* `state` is in terms of the registers at the function's start. */
static bool rule_from_prologue(const struct machine_code *code, const struct symbolic_state *state,
			       struct unwind_rule *ret)
{
	const struct architecture *architecture = code->architecture;
	uint8_t sp = architecture->stack_pointer, base = architecture->frame_pointer;

	if (!symbolic_equal(state->registers[base],
			    symbolic_register(sp, -architecture->word_size)))
		base = sp;
	if (state->registers[base].kind != PLACE_VALUE || state->registers[base].base != sp)
		return false;
	*ret = rule_for_call(architecture, base,
			     architecture->word_size - state->registers[base].offset);
	symbolic_set_saved_places(ret, state, architecture, x86_preserved(code));
	return true;
}

/* Whether the instruction fits a function that began where the paths did, and follows the ABI. */
static bool fits_function(const struct x86_paths *paths)
{
	const struct architecture *architecture = paths->code->architecture;
	const struct x86_instruction *instruction = &paths->instruction;
	struct symbolic_value sp = paths->path.state.registers[architecture->stack_pointer];

	if (sp.kind == PLACE_LOST)
		return true;
	if (sp.kind != PLACE_VALUE || sp.base != architecture->stack_pointer || sp.offset > 0)
		return false;
	if (instruction->info.meta.category == ZYDIS_CATEGORY_CALL)
		return (sp.offset - architecture->word_size) % STACK_ALIGNMENT == 0;
	return instruction->info.mnemonic != ZYDIS_MNEMONIC_RET || !sp.offset;
}

/* Whether the first thing that is done to the stack saves a register or makes room. */
static bool opens_frame(const struct x86_paths *paths)
{
	const struct x86_instruction *instruction = &paths->instruction;
	int pushed = x86_operand_register(paths->code, &instruction->operands[0]);

	/* Clang pushes rax to make room. */
	return instruction->info.mnemonic != ZYDIS_MNEMONIC_PUSH || pushed == 0 ||
	       (pushed > 0 && x86_is_preserved(paths->code, (unsigned)pushed));
}

/* A call with the stack aligned as from `start` is the evidence that a function starts there. */
static bool follow_from(const struct machine_code *code, uint64_t start, uint64_t offset,
			struct unwind_rule *ret)
{
	AUTO_CLEAR(x86_paths_clear) struct x86_paths paths = x86_paths_from(code, start);
	uint8_t sp = code->architecture->stack_pointer;
	bool reached = false, has_call = false;

	while (!(reached && has_call) && x86_paths_next(&paths)) {
		const struct symbolic_state *state = &paths.path.state;

		if (symbolic_equal(state->registers[sp], symbolic_register(sp, 0)) &&
		    !opens_frame(&paths))
			return false;
		if (paths.path.offset == offset) {
			if (!rule_from_prologue(code, state, ret))
				return false;
			reached = true;
		}
		/* Past a call, the path may have run on into another function. */
		if (fits_function(&paths))
			has_call |= paths.instruction.info.meta.category == ZYDIS_CATEGORY_CALL;
		else if (paths.path.called)
			x86_paths_end(&paths);
		else
			return false;
	}
	return reached && has_call;
}

/* A function that only passes its call on to a pointer that it was given. */
static bool is_thunk(const struct machine_code *code, uint64_t start, uint64_t offset)
{
	struct x86_instruction instruction;

	for (uint64_t at = start; at - start < THUNK_SIZE_MAX && x86_decode(code, at, &instruction);
	     at = instruction.next) {
		if (instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP)
			return start % FUNCTION_ALIGNMENT == 0 && offset <= at &&
			       !instruction.direct &&
			       instruction.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER;
		if (instruction.info.mnemonic != ZYDIS_MNEMONIC_ENDBR64 &&
		    (instruction.info.mnemonic != ZYDIS_MNEMONIC_MOV ||
		     x86_operand_register(code, &instruction.operands[1]) < 0))
			break;
	}
	return false;
}

static bool is_padding(const struct x86_instruction *instruction)
{
	return instruction->info.mnemonic == ZYDIS_MNEMONIC_NOP || x86_is_trap(instruction);
}

bool x86_analyse_prologue(const struct machine_code *code, uint64_t offset,
			  __attribute__((unused)) bool after_call, struct unwind_rule *ret)
{
	uint64_t starts[PROLOGUE_TRIES_MAX], at = offset - MIN(offset, PROLOGUE_DISTANCE_MAX);
	struct x86_instruction instruction;
	bool after_end = false, was_call = false;
	size_t count = 0;

	if (code->architecture->word_size != 8)
		return false;
	/* Decoding that begins within an instruction falls into step after a few. */
	while (at <= offset) {
		if (!x86_decode(code, at, &instruction)) {
			at++;
			after_end = true;
			continue;
		}

		ZydisInstructionCategory category = instruction.info.meta.category;

		if (after_end && !is_padding(&instruction))
			starts[count++ % PROLOGUE_TRIES_MAX] = at;
		after_end = category == ZYDIS_CATEGORY_RET ||
			    category == ZYDIS_CATEGORY_UNCOND_BR || x86_is_trap(&instruction) ||
			    (is_padding(&instruction) && (after_end || was_call));
		was_call = category == ZYDIS_CATEGORY_CALL;
		at = instruction.next;
	}
	if (count && is_thunk(code, starts[(count - 1) % PROLOGUE_TRIES_MAX], offset)) {
		*ret = rule_for_call(code->architecture, code->architecture->stack_pointer, 8);
		return true;
	}
	for (size_t i = 1; i <= MIN(count, PROLOGUE_TRIES_MAX); i++)
		if (follow_from(code, starts[(count - i) % PROLOGUE_TRIES_MAX], offset, ret))
			return true;
	return false;
}
