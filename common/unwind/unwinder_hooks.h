/* How a recorder takes part in a stack walk. */
#pragma once

#include "common/base/memory.h"
#include "common/tasks/address_space.h"
#include "common/unwind/cut_reason.h"
#include "common/unwind/rule.h"
#include "common/unwind/stack_extras.h"

struct unwinder;

/* What a recorder can add, since it sees the running process. Either function may be NULL. */
struct unwinder_hooks {
	/*
	 * The rule for a frame whose code is in anonymous memory, valid for this walk.
	 * It is asked each time. NULL leaves the frame to its frame pointer.
	 */
	const struct unwind_rule *(*find_generated)(void *context, const struct unwinder *unwinder,
						    const struct sample *sample, size_t depth);
	/* It is asked once, by a walk that needs more memory, and may give NULL. */
	const struct stack_extras *(*find_extras)(void *context, const struct sample *sample);
	void *context;
};
