/* A clock samples an idle CPU too. These samples are not CPU time. */
#pragma once

#include "client/recording/sample.h"

static inline bool sample_may_be_idle(const struct recorded_sample *sample)
{
	return sample->measures_cpu && sample->data.origin.pid == 0;
}

/* For a stack of pid 0: whether it is in the idle loop, and not in an interrupt or a softirq. */
bool stack_is_idle(const struct stack *stack);
