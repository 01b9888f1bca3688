/* Visits the instructions that can follow one, each once and with the state on the way to it. */
#pragma once

#include "common/base/flat_map.h"
#include "common/base/memory.h"
#include "common/unwind/x86_state.h"

struct x86_path {
	uint64_t offset; /* of the instruction that comes next */
	struct symbolic_state state;
	/* Of the calls that were passed, the last with the smallest frame. It may never return. */
	bool called;
	struct symbolic_value sp_at_call;
	uint64_t callee; /* 0 for an indirect call */
	bool popped;	 /* the last change to the stack pointer was an epilogue's, in this block */
};

struct x86_paths {
	const struct machine_code *code;
	struct x86_path path;
	struct x86_instruction instruction; /* at `path`, and not yet applied to its state */
	bool exhausted;			    /* there was more code than is worth following */

	bool started, ended;
	VECTOR(struct x86_path) pending;
	struct flat_map visited;
};

struct x86_paths x86_paths_from(const struct machine_code *code, uint64_t offset);
void x86_paths_clear(struct x86_paths *paths);

/* False after the last. A path ends at a return, a trap, an indirect jump or x86_paths_end. */
bool x86_paths_next(struct x86_paths *paths);

static inline void x86_paths_end(struct x86_paths *paths)
{
	paths->ended = true;
}

/* Whether the instruction leaves the function, with the return address at the stack pointer. */
bool x86_paths_at_exit(const struct x86_paths *paths);
