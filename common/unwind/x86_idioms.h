/* Recognizes the few fixed pieces of x86 code that are entered or left in a way of their own. */
#pragma once

#include "common/unwind/x86_code.h"

/* Whether the code runs from `start` to the byte at `offset` without a jump or a return. */
bool x86_runs_straight(const struct x86_code *code, uint64_t start, uint64_t offset);
/*
 * Whether these bytes lie at the start of Go's runtime.goexit, which every goroutine is made to
 * return into. Its call frame information claims a caller.
 */
bool x86_is_goroutine_root(const struct x86_code *code, uint64_t offset, uint64_t size);
/* For an instruction in a PLT, which lld and mold leave without call frame information. */
bool x86_infer_plt_rule(const struct x86_code *code, uint64_t offset, struct unwind_rule *ret);
/* Whether the bytes before `offset` make a call that returns to it. */
bool x86_follows_call(const struct x86_code *code, uint64_t offset);
/* For the start of the code that a signal handler returns into. */
bool x86_infer_signal_rule(const struct x86_code *code, uint64_t offset, struct unwind_rule *ret);

/* Which thread runs the code after a clone system call. */
enum clone_side { CLONE_UNRELATED, CLONE_EITHER, CLONE_CHILD };

enum clone_side x86_clone_side(const struct x86_code *code, uint64_t offset);
