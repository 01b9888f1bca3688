/* A clock samples an idle CPU too. These samples are not CPU time. */
#pragma once

#include "client/stacks/stack.h"

/* For a stack of pid 0: whether it is in the idle loop, and not in an interrupt or a softirq. */
bool stack_is_idle(const struct stack *stack);
