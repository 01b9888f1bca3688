/* Works out the frame of x86 code that has no call frame information, from its instructions. */
#pragma once

#include "common/unwind/x86_code.h"

enum analysis {
	ANALYSIS_FOUND,
	ANALYSIS_NEVER_RETURNS,
	ANALYSIS_UNCLEAR,
};

/*
 * Follows the code from the instruction at `offset` to the returns that it can reach, which must
 * all agree. With `after_call`, the instruction is where a call that is under way returns to.
 */
enum analysis x86_analyse_exits(const struct x86_code *code, uint64_t offset, bool after_call,
				struct unwind_rule *ret);

/* For code that never returns: looks for the function's start, and follows it from there. */
bool x86_analyse_prologue(const struct x86_code *code, uint64_t offset, struct unwind_rule *ret);
