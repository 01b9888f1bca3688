/* Starts a program without a shell, in a process group of its own. */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

#define PASSED_FD 3

/* All of it is borrowed. */
struct command {
	const struct strings *arguments; /* the first is a path, or a name to find on PATH */
	const struct strings *variables; /* NAME=VALUE, put over the daemon's environment */
	uint64_t capabilities;		 /* as in config/capabilities.h; it has no others */
	bool background;	    /* it comes after the daemon for the CPU, the disk and memory */
	int output_fd, messages_fd; /* its standard output and standard error */
	int passed_fd;		    /* becomes its PASSED_FD, unless it is -1 */
};

struct error *command_spawn(const struct command *command, pid_t *ret) MUST_USE;
