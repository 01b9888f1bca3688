/* Memory besides the kernel's copy of the stack, which was read at the moment of the sample too. */
#pragma once

#include "common/base/cursor.h"

struct stack_window {
	uint64_t address;
	struct cursor bytes;
};

struct stack_extras {
	const struct stack_window *windows;
	size_t window_count;
	/* Where the thread's goroutine left its own stack for the system stack; else `sp` is 0. */
	struct {
		uint64_t ip, sp, link, stack_end;
	} goroutine;
};
