#include "client/profile/idle.h"

#include "common/binaries/kernel_role.h"

bool stack_is_idle(const struct stack *stack)
{
	unsigned roles = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct function *function = stack->frames[i].location->function;

		/* A process outside the recorder's pid namespace has pid 0 too. */
		if (stack->frames[i].mode != FRAME_KERNEL)
			return false;
		roles |= function->named ? kernel_roles_of(function->name) : 0;
	}
	return kernel_roles_are_idle(roles, stack->depth > 1);
}
