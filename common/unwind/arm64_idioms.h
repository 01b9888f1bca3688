/*
 * Recognizes the few fixed pieces of arm64 code that are entered or left in a way of their own.
 * struct code_analyser says what each function is for.
 */
#pragma once

#include "common/unwind/arm64_code.h"

bool arm64_infer_plt_rule(const struct machine_code *code, uint64_t offset,
			  struct unwind_rule *ret);
bool arm64_infer_signal_rule(const struct machine_code *code, uint64_t offset,
			     struct unwind_rule *ret);
/* glibc's rows are wrong at the roots of programs, threads and contexts, and in the lazy resolver.
 */
void arm64_amend_row(const struct machine_code *code, uint64_t offset, uint64_t size,
		     struct unwind_rule *rule);
enum clone_side arm64_clone_side(const struct machine_code *code, uint64_t offset);
bool arm64_runs_straight(const struct machine_code *code, uint64_t start, uint64_t offset);
bool arm64_follows_call(const struct machine_code *code, uint64_t offset);
bool arm64_traps_at(const struct machine_code *code, uint64_t offset);
