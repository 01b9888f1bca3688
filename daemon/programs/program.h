/* Runs a program to its end, within limits. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

/* 0 is no limit. */
struct program_limits {
	uint64_t time;	 /* ns */
	uint64_t memory; /* bytes that no file backs */
	uint64_t output; /* bytes on its standard output */
};

enum program_limit { LIMIT_NONE, LIMIT_TIME, LIMIT_MEMORY, LIMIT_OUTPUT };

struct program {
	struct strings arguments, variables; /* these and the next three as in struct command */
	uint64_t capabilities;
	bool background;
	int passed_fd;
	bool captured; /* what it prints is collected, and does not go to the daemon's log */
	struct program_limits limits;
	uint64_t grace; /* ns between SIGTERM and SIGKILL, when it has to be ended */
	int cancel_fd;	/* it is ended once this is readable */

	/* How it went. */
	int status;
	int signal; /* that it died of, or 0 */
	enum program_limit exceeded;
	struct buffer output;
	struct buffer messages; /* the end of its standard error */
};

/* Leaves the descriptors open. */
void program_clear(struct program *program);

/* Waits for it. Not exiting by itself is an error, and ends its whole process group. */
struct error *program_run(struct program *program) MUST_USE;
