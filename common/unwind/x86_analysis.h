/* Works out the frame of x86 code that has no call frame information, from its instructions. */
#pragma once

#include "common/unwind/x86_code.h"

/* These two are for struct code_analyser. The returns that the code can reach must all agree. */
enum analysis x86_analyse_exits(const struct machine_code *code, uint64_t offset, bool after_call,
				struct unwind_rule *ret);
bool x86_analyse_prologue(const struct machine_code *code, uint64_t offset, bool after_call,
			  struct unwind_rule *ret);
