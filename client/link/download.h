/* Copying one file or binary through Read, so that an interrupted copy goes on where it stopped. */
#pragma once

#include "client/link/link.h"
#include "client/terminal/progress.h"

struct download {
	struct link *link;
	const char *session;	   /* NULL for a binary */
	const char *name;	   /* a file's name, or a binary's key */
	struct progress *progress; /* may be NULL */
	bool refused;		   /* set when the daemon answered with an error */
	uint64_t bytes;		   /* grows by what was transferred */
};

/* The size that it has on the daemon's side. */
struct error *download_size(struct download *download, uint64_t *ret) MUST_USE;
/* Appends to the file at `path` what it lacks. *ret_fd holds a lock on that file. */
struct error *download_into(struct download *download, int dir_fd, const char *path, int *ret_fd)
	MUST_USE;
