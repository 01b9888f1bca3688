/* What each instruction set tells about frames, where call frame information does not. */
#pragma once

#include "common/unwind/machine_code.h"

/* Offsets are in the file. */
struct code_analyser {
	/*
	 * Follows the code from the instruction at `offset` to its function's returns. With
	 * `after_call`, the instruction is where a call that is under way returns to.
	 */
	enum analysis (*analyse_exits)(const struct machine_code *code, uint64_t offset,
				       bool after_call, struct unwind_rule *ret);
	/* For code that never returns: looks for the function's start, and follows it from there.
	 */
	bool (*analyse_prologue)(const struct machine_code *code, uint64_t offset, bool after_call,
				 struct unwind_rule *ret);

	/* For an instruction in a PLT. */
	bool (*infer_plt_rule)(const struct machine_code *code, uint64_t offset,
			       struct unwind_rule *ret);
	/* For the code that a signal handler returns into. */
	bool (*infer_signal_rule)(const struct machine_code *code, uint64_t offset,
				  struct unwind_rule *ret);
	/* Corrects a row of call frame information that is known to claim too much. */
	void (*amend_row)(const struct machine_code *code, uint64_t offset, uint64_t size,
			  struct unwind_rule *rule);

	enum clone_side (*clone_side)(const struct machine_code *code, uint64_t offset);
	/* Whether the code runs from `start` to the byte at `offset` without a jump or a return. */
	bool (*runs_straight)(const struct machine_code *code, uint64_t start, uint64_t offset);
	/* Whether the bytes before `offset` make a call that returns to it. */
	bool (*follows_call)(const struct machine_code *code, uint64_t offset);
	/* Whether the instruction is one that compilers put where the code must never arrive. */
	bool (*traps_at)(const struct machine_code *code, uint64_t offset);
	/* Also gives the offset after it. NULL where no sample is precise. */
	enum instruction_flow (*flow_of)(const struct machine_code *code, uint64_t offset,
					 uint64_t *ret_next);
};

const struct code_analyser *code_analyser_for(const struct architecture *architecture);
