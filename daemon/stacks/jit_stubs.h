/*
 * Rules for generated stubs that keep no frame pointer and only pass a call on, such as the
 * trampolines of `python -X perf`. Their code is read from the process, and matched byte by byte.
 */
#pragma once

#include "common/tasks/task_table.h"
#include "common/unwind/rule.h"

struct jit_stubs;

struct jit_stubs *jit_stubs_new(void);
void jit_stubs_free(struct jit_stubs *stubs); /* takes NULL */

/* NULL for any other code. `ip` is where the code stopped, or where a call returns to. */
const struct unwind_rule *jit_stubs_find(struct jit_stubs *stubs, const struct process *process,
					 uint64_t ip);
