/*
 * A clock samples an idle CPU too, as pid 0. The names of the kernel's functions tell whether such
 * a sample is in the idle loop, or in an interrupt or a softirq, which is CPU time.
 */
#pragma once

#include <stdbool.h>

/* Each is a bit, since several names may share an address. 0 is code without a name. */
enum kernel_role {
	ROLE_NAMED = 1,
	ROLE_IDLE = 2,	    /* an idle CPU is found there */
	ROLE_INTERRUPT = 4, /* an interrupt or a softirq is entered there */
};

unsigned kernel_roles_of(const char *name);

/* For a stack of pid 0 that is all in the kernel. `roles` are those of its frames, or-ed. */
static inline bool kernel_roles_are_idle(unsigned roles, bool has_callers)
{
	return !(roles & ROLE_INTERRUPT) && (has_callers || roles != ROLE_NAMED);
}
