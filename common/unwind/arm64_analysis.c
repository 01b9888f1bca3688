/*
 * A call overwrites the link register. So a path that runs on, past a call that never returns, into
 * another function gives itself away: it saves or returns to an address that is not known.
 */
#include "common/unwind/arm64_analysis.h"

#include "common/base/flat_map.h"
#include "common/base/memory.h"
#include "common/unwind/arm64_state.h"

#define INSTRUCTIONS_MAX 4096
#define PROLOGUE_DISTANCE_MAX 16384 /* bytes */
#define PROLOGUE_TRIES_MAX 8
#define PROLOGUE_SIZE_MAX 256
#define THUNK_SIZE_MAX 32
#define NOP 0xd503201f

struct path {
	uint64_t offset; /* of the instruction that comes next */
	struct symbolic_state state;
};

/* Visits each instruction that can follow one, those with the fewest calls and branches first. */
struct paths {
	const struct machine_code *code;
	struct path path;
	struct arm64_instruction instruction; /* at `path`, and not yet applied to its state */
	bool alive;			      /* the path goes on after that instruction */
	VECTOR(struct path) queue;
	size_t taken;
	struct flat_map visited;
};

static void paths_clear(struct paths *paths)
{
	VECTOR_CLEAR(&paths->queue);
	flat_map_clear(&paths->visited);
}

static struct paths paths_from(const struct machine_code *code, uint64_t offset, bool after_call)
{
	struct paths paths = {.code = code, .path = {offset, symbolic_state_initial()}};

	if (after_call)
		arm64_state_pass_call(&paths.path.state);
	VECTOR_PUSH(&paths.queue, paths.path);
	return paths;
}

/* False if the path ends with the instruction, or has to wait for its turn. */
static bool advance(struct paths *paths)
{
	const struct arm64_instruction *instruction = &paths->instruction;
	struct path *path = &paths->path;

	if (arm64_stores_link_register(instruction->word) &&
	    path->state.registers[ARM64_LR].kind == PLACE_LOST)
		return false;
	arm64_state_apply(&path->state, instruction);
	path->offset = instruction->next;
	switch (instruction->flow) {
	case ARM64_CALL:
		VECTOR_PUSH(&paths->queue, *path);
		return false;
	case ARM64_CONDITIONAL_JUMP:
		VECTOR_PUSH(&paths->queue, *path);
		VECTOR_LAST(&paths->queue)->offset = instruction->target;
		return true;
	case ARM64_JUMP:
		path->offset = instruction->target;
		return instruction->direct;
	default:
		return instruction->flow != ARM64_RETURN && instruction->flow != ARM64_TRAP;
	}
}

static bool paths_next(struct paths *paths)
{
	bool alive = paths->alive && advance(paths);

	while (!alive || flat_map_get(&paths->visited, paths->path.offset) ||
	       !arm64_decode(paths->code, paths->path.offset, &paths->instruction)) {
		if (paths->taken == paths->queue.count)
			return false;
		paths->path = paths->queue.items[paths->taken++];
		alive = true;
	}
	paths->alive = true;
	flat_map_put(&paths->visited, paths->path.offset, 1);
	return paths->visited.count < INSTRUCTIONS_MAX;
}

static bool is_known(struct symbolic_value value)
{
	return value.kind != PLACE_LOST && value.base < UNWIND_REGISTER_COUNT;
}

static bool rule_at_exit(const struct symbolic_state *state, unsigned link, struct unwind_rule *ret)
{
	struct symbolic_value sp = state->registers[ARM64_SP];

	if (!is_known(sp) || sp.kind != PLACE_VALUE || (sp.base == ARM64_SP && sp.offset < 0))
		return false;
	*ret = (struct unwind_rule){
		.kind = RULE_STEP, .cfa_base = sp.base, .cfa_offset = sp.offset};
	symbolic_set_place(ret, ARM64_LR, state->registers[link]);
	for (unsigned i = 0; i < ARM64_LR; i++)
		if (ARM64_PRESERVED >> i & 1)
			symbolic_set_place(ret, i,
					   is_known(state->registers[i]) ? state->registers[i]
									 : SYMBOLIC_LOST);
	return true;
}

/*
 * An indirect jump after an epilogue is a tail call, and so is one through x16 or x17, which PLTs
 * and the linker's veneers use. Any other may be a switch's.
 */
static bool is_tail_call(const struct paths *paths)
{
	const struct symbolic_value *registers = paths->path.state.registers;
	unsigned via = paths->instruction.via;

	return via == 16 || via == 17 ||
	       (registers[ARM64_LR].kind == PLACE_MEMORY &&
		!symbolic_equal(registers[ARM64_SP], symbolic_register(ARM64_SP, 0)));
}

enum analysis arm64_analyse_exits(const struct machine_code *code, uint64_t offset, bool after_call,
				  struct unwind_rule *ret)
{
	AUTO_CLEAR(paths_clear) struct paths paths = paths_from(code, offset, after_call);
	const struct arm64_instruction *instruction = &paths.instruction;
	const struct symbolic_state *state = &paths.path.state;
	enum analysis result = ANALYSIS_NEVER_RETURNS;

	while (paths_next(&paths)) {
		bool returns = instruction->flow == ARM64_RETURN;
		unsigned link = returns ? instruction->via : ARM64_LR;

		if (!returns && (instruction->flow != ARM64_JUMP || instruction->direct))
			continue;
		if (returns && !is_known(state->registers[link]))
			continue;
		if (returns && rule_at_exit(state, link, ret))
			return ANALYSIS_FOUND;
		/* A return, if one is still found, is better evidence. */
		if (result != ANALYSIS_FOUND)
			result = !returns && is_tail_call(&paths) &&
						 is_known(state->registers[link]) &&
						 rule_at_exit(state, link, ret)
					 ? ANALYSIS_FOUND
					 : ANALYSIS_UNCLEAR;
	}
	return result == ANALYSIS_NEVER_RETURNS && paths.visited.count >= INSTRUCTIONS_MAX
		       ? ANALYSIS_UNCLEAR
		       : result;
}

static bool is_in_frame(struct symbolic_value value)
{
	return value.kind == PLACE_VALUE && value.base == ARM64_SP && value.offset <= 0;
}

/* `state` is in terms of the registers at the function's start. */
static bool rule_from_prologue(const struct machine_code *code, const struct symbolic_state *state,
			       struct unwind_rule *ret)
{
	uint8_t base = is_in_frame(state->registers[ARM64_SP]) ? ARM64_SP : ARM64_FP;

	if (!is_in_frame(state->registers[base]))
		return false;
	*ret = (struct unwind_rule){
		.kind = RULE_STEP, .cfa_base = base, .cfa_offset = -state->registers[base].offset};
	symbolic_set_saved_places(ret, state, code->architecture, ARM64_PRESERVED | 1U << ARM64_LR);
	return !(ret->moved >> ARM64_LR & 1) || ret->places[ARM64_LR].kind != PLACE_LOST;
}

bool arm64_analyse_from(const struct machine_code *code, uint64_t start, uint64_t offset,
			struct unwind_rule *ret)
{
	AUTO_CLEAR(paths_clear) struct paths paths = paths_from(code, start, false);

	while (paths_next(&paths))
		if (paths.path.offset == offset)
			return rule_from_prologue(code, &paths.path.state, ret);
	return false;
}

static bool ends_block(const struct arm64_instruction *instruction)
{
	return instruction->word == NOP ||
	       (instruction->flow != ARM64_GOES_ON && instruction->flow != ARM64_SYSTEM_CALL);
}

/* The start of the straight run of instructions that `offset` is in. */
static uint64_t block_start(const struct machine_code *code, uint64_t offset)
{
	struct arm64_instruction before;
	uint64_t start = offset;

	while (offset - start < PROLOGUE_SIZE_MAX &&
	       arm64_decode(code, start - ARM64_INSTRUCTION_SIZE, &before) && !ends_block(&before))
		start -= ARM64_INSTRUCTION_SIZE;
	return start;
}

/* The last instruction of that run, or one far into it. */
static struct arm64_instruction block_end(const struct machine_code *code, uint64_t offset)
{
	struct arm64_instruction last = {.next = offset};

	while (last.next - offset < PROLOGUE_SIZE_MAX && arm64_decode(code, last.next, &last) &&
	       !ends_block(&last))
		continue;
	return last;
}

/* A function that only passes its call on, to a pointer that it was given or has loaded. */
static bool is_thunk(const struct machine_code *code, uint64_t offset)
{
	struct arm64_instruction before, last = block_end(code, offset);
	uint64_t start = block_start(code, offset);

	return last.flow == ARM64_JUMP && !last.direct && last.next - start <= THUNK_SIZE_MAX &&
	       arm64_decode(code, start - ARM64_INSTRUCTION_SIZE, &before) &&
	       before.flow != ARM64_CALL && before.flow != ARM64_CONDITIONAL_JUMP;
}

/* A function's frame is built in the run of instructions that saves the link register. */
bool arm64_analyse_prologue(const struct machine_code *code, uint64_t offset, bool after_call,
			    struct unwind_rule *ret)
{
	struct arm64_instruction instruction;
	uint64_t end = after_call ? offset : block_end(code, offset).next;
	unsigned tries = 0;

	for (uint64_t at = end - ARM64_INSTRUCTION_SIZE;
	     end - at < PROLOGUE_DISTANCE_MAX && tries < PROLOGUE_TRIES_MAX &&
	     arm64_decode(code, at, &instruction);
	     at -= ARM64_INSTRUCTION_SIZE) {
		if (!arm64_stores_link_register(instruction.word))
			continue;
		tries++;
		if (arm64_analyse_from(code, block_start(code, at), offset, ret) &&
		    (at >= offset || ret->cfa_offset)) {
			ret->traits = TRAIT_DEAD_END;
			return true;
		}
	}
	return !after_call && is_thunk(code, offset) &&
	       arm64_analyse_from(code, block_start(code, offset), offset, ret);
}
