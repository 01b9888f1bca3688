/*
 * Turns a session's closed files into File records a batch at a time, so that a long history takes
 * neither much memory nor much of the main thread's time. Binaries and triggers are read from the
 * files themselves, in the background.
 */
#pragma once

#include "daemon/session/session.h"

struct file_query {
	uint64_t after, through; /* sequence numbers */
	uint64_t since, until;	 /* wall clock */
	uint64_t limit;
	bool binaries;
};

#define EVERY_FILE                                                                                 \
	((struct file_query){.through = UINT64_MAX,                                                \
			     .until = UINT64_MAX,                                                  \
			     .limit = UINT64_MAX,                                                  \
			     .binaries = true})

struct file_batch {
	struct strings records; /* as JSON text; there may be none */
	bool last;
	/* In the last batch, as things stood when its files were chosen. */
	bool truncated;		  /* the limit has left some out */
	struct json_object *open; /* the file that was being written, if the query takes it */
};

/* It borrows the batch, and may destroy the listing. */
typedef void file_batch_handler(void *context, const struct file_batch *batch);

struct file_listing;

/* If the session is removed meanwhile, the listing ends early. */
struct file_listing *file_listing_new(const struct session *session, struct file_query query,
				      file_batch_handler *handler, void *context);
/*
 * Lists these files in the place of the query's, also those that have been deleted since, with the
 * session's holds as they are now. `open` may be NULL. It copies them.
 */
void file_listing_fix(struct file_listing *listing, const struct archived_files *files,
		      const struct file_info *open);
/* At any time. */
void file_listing_destroy(struct file_listing *listing);

/* Has the handler called, perhaps before this returns. Does nothing while a batch is on its way. */
void file_listing_next(struct file_listing *listing);
