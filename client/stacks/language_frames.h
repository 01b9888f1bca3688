/* Chooses among the frames of a stack that has both native and language frames. */
#pragma once

#include "client/stacks/stack.h"

/* Whether any of the process's addresses can be those of language frames. */
bool has_language_frames(const struct process *process);

/* Copies those that are to be shown to `out`, and returns how many: at least one. */
size_t language_frames_choose(const struct stack *stack, struct frame_choice choice,
			      struct stack_frame *out);
