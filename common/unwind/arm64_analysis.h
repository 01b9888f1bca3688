/* Works out the frame of arm64 code that has no call frame information, from its instructions. */
#pragma once

#include "common/unwind/arm64_code.h"

/* These two are for struct code_analyser. */
enum analysis arm64_analyse_exits(const struct machine_code *code, uint64_t offset, bool after_call,
				  struct unwind_rule *ret);
bool arm64_analyse_prologue(const struct machine_code *code, uint64_t offset, bool after_call,
			    struct unwind_rule *ret);

/* Follows a function from its known start to the instruction at `offset`. */
bool arm64_analyse_from(const struct machine_code *code, uint64_t start, uint64_t offset,
			struct unwind_rule *ret);
