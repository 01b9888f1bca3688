/* The command that `record` runs: forked at once, but held until its events are open. */
#pragma once

#include "common/base/error.h"

#include <signal.h>

struct command {
	char *path; /* as found on the PATH */
	pid_t pid;  /* 0 before the fork, and once it has ended */
	int gate;   /* a socket to the held child, or -1 */
	int status; /* as a shell reports it; 126 or 127 if it can't be run */
};

#define COMMAND_NONE ((struct command){.gate = -1})

struct error *command_find(struct command *command, const char *name) MUST_USE;
/* The real path of the ELF file that will run: for a script, its interpreter. May be NULL. */
char *command_program(const struct command *command);
/* Whether it is a script, or Python is among its words or is what it leads to. */
bool command_may_run_python(const struct command *command, char **words);

/* The child gets `signals` as its mask. */
struct error *command_hold(struct command *command, char **words, const sigset_t *signals) MUST_USE;
/* Returns once it has called exec. */
struct error *command_release(struct command *command) MUST_USE;
/* Notes its end, if that has come. */
void command_reap(struct command *command);
/* One that is still held ends without running. */
void command_clear(struct command *command);
