/*
 * Runs tracectl for the daemon, which itself names no code and reaches no network. The child has no
 * capabilities and a low priority, and is killed when the daemon shuts down. Each user has a runner
 * of its own, so that none waits for another's children. Main thread only.
 */
#pragma once

#include "daemon/programs/program.h"

struct client_job;
struct client_runner;
struct session_table;

struct client_request {
	struct strings arguments; /* those after the program's name */
	struct strings variables; /* NAME=VALUE, put over the daemon's environment */
	int fd;			  /* becomes its PASSED_FD, unless it is -1 */
	struct program_limits limits;
};

void client_request_clear(struct client_request *request);

struct client_result {
	int status, signal;
	enum program_limit exceeded;
	struct buffer output;
	struct strings messages; /* the lines of its standard error, without its name */
};

/*
 * It borrows the result and takes the error, which means that the child did not exit by itself. An
 * exit with a failure is in the result's status, and the last message then says why.
 */
typedef void client_done(void *context, struct client_result *result, struct error *error);

/* `name` is for its threads, as in worker_new. Beyond `at_once` jobs, `waiting` more may queue. */
struct client_runner *client_runner_new(struct session_table *sessions, const char *name,
					size_t at_once, size_t waiting);
/* Only when it is idle. Takes NULL. */
void client_runner_destroy(struct client_runner *runner);
bool client_runner_is_idle(const struct client_runner *runner);

/*
 * Empties the request and later calls `done`, or fails with ERROR_BUSY. *ret, which is optional, is
 * valid until `done` is called.
 */
struct error *client_runner_submit(struct client_runner *runner, struct client_request *request,
				   client_done *done, void *context, struct client_job **ret)
	MUST_USE;
/* Kills its child. `done` is not called. */
void client_job_cancel(struct client_job *job);
