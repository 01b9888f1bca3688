/* Reads a session while it runs, by having it close a file whenever it has something new. */
#pragma once

#include "client/record/session.h"

/* All zeros is the start. */
struct live_files {
	uint64_t sequence, end; /* of the last file that was given out */
	uint64_t records;	/* samples and losses, when the last one was closed */
};

/* All zeros is empty. */
struct live_batch {
	struct strings paths; /* oldest first */
	bool follows_loss;    /* files were deleted before their turn */
	bool is_last;
	bool are_copies; /* of the service's files, to be deleted once they are read */
};

/* Bounds what a session keeps for a reader that falls behind. */
struct error *live_set_options(struct session_options *options) MUST_USE;
/* With `stop`, it ends the session first. */
struct error *live_next_batch(struct live_files *files, struct record_session *session,
			      const struct output *output, bool stop, struct live_batch *ret)
	MUST_USE;
void live_batch_clear(struct live_batch *batch);
