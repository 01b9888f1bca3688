/*
 * Recognizes the few fixed pieces of x86 code that are entered or left in a way of their own.
 * struct code_analyser says what each function is for.
 */
#pragma once

#include "common/unwind/x86_code.h"

/* lld and mold leave their PLTs without call frame information. */
bool x86_infer_plt_rule(const struct machine_code *code, uint64_t offset, struct unwind_rule *ret);
bool x86_infer_signal_rule(const struct machine_code *code, uint64_t offset,
			   struct unwind_rule *ret);
/* Every goroutine is made to return into runtime.goexit, whose row claims a caller. */
void x86_amend_row(const struct machine_code *code, uint64_t offset, uint64_t size,
		   struct unwind_rule *rule);
enum clone_side x86_clone_side(const struct machine_code *code, uint64_t offset);
bool x86_runs_straight(const struct machine_code *code, uint64_t start, uint64_t offset);
bool x86_follows_call(const struct machine_code *code, uint64_t offset);
bool x86_traps_at(const struct machine_code *code, uint64_t offset);
enum instruction_flow x86_flow_of(const struct machine_code *code, uint64_t offset,
				  uint64_t *ret_next);
