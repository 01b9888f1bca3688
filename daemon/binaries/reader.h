/* The daemon's end of one reader and its inspector. One thread uses it at a time. */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

struct reader {
	int socket_fd; /* -1 once they have been killed */
	pid_t pids[2]; /* each is 0 once it has been reaped */
};

enum reader_state {
	READER_ANSWERED, /* or has ended */
	READER_RUNNING,	 /* or is waiting for a CPU */
	READER_BLOCKED,
	READER_STOPPED, /* by a signal */
};

/* Kill it even if this fails. `ret_warning` gets what its sandbox lacks, if anything. */
struct error *reader_start(struct reader *ret, struct error **ret_warning) MUST_USE;
/* Waits up to `patience` for the answer. */
enum reader_state reader_watch(const struct reader *reader, uint64_t patience);
void reader_kill(struct reader *reader);
/* Whether both have gone. One that is stuck in a file system outlasts SIGKILL. */
bool reader_reap(struct reader *reader, uint64_t patience);
