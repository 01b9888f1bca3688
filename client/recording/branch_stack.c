#include "client/recording/branch_stack.h"

bool branch_stack_take(struct cursor *entries, struct recorded_sample *sample)
{
	struct perf_branch_entry branch;

	cursor_copy(entries, &branch, sizeof(branch));
	sample->operation = operation_of_branch(&branch);
	sample->data.ip = branch.from;
	sample->data.misc = stack_input_mode(&sample->input, branch.from) == FRAME_KERNEL
				    ? PERF_RECORD_MISC_KERNEL
				    : PERF_RECORD_MISC_USER;
	sample->data.period = 1;
	sample->attr = &sample->event->attr;
	sample->chain = (struct address_chain){0};
	/* The hardware's stack starts out full of zeros. */
	return branch.from || branch.to;
}
