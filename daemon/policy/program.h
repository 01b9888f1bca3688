/* Runs a program of the operator's, without a shell and with only the capabilities named. */
#pragma once

#include "common/base/error.h"

struct program {
	char *path, *argument;
	char *variable;	       /* NAME=VALUE, added to its environment */
	uint64_t timeout;      /* 0: none */
	uint64_t capabilities; /* as in config/capabilities.h */
	int cancel_fd;	       /* the program is ended once this is readable */
};

/* Waits for it. Not exiting by itself in time is an error, and ends its whole process group. */
struct error *program_run(const struct program *program, int *ret_status) MUST_USE;
