/* The one session behind a run of `record`, in a private daemon or in one that is already there. */
#pragma once

#include "client/link/link.h"
#include "client/record/output.h"
#include "common/protocol/options.h"

#include <sys/types.h>

struct take {
	struct link *link;
	pid_t daemon;			    /* the private one, or 0 */
	char *name;			    /* NULL until the session has started */
	struct json_object *session, *file; /* the latest status; the saved file, or NULL */
	size_t warnings_shown;
	bool first_file_only;
};

/* A NULL address means a private daemon. */
struct error *take_connect(struct take *take, const struct link_address *address,
			   const struct output *output) MUST_USE;
struct error *take_start(struct take *take, const struct session_options *options) MUST_USE;
/* Asks for the status. */
struct error *take_check(struct take *take, bool *ret_ended) MUST_USE;
/* Stops the session and moves its file to the output. */
struct error *take_save(struct take *take, struct output *output) MUST_USE;
/* Leaves nothing in the daemon, unless that has a recording that could not be saved. */
void take_clear(struct take *take);
