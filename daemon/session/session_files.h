/* How a closed file joins its session: it is listed, counted, announced and handed to on-file. */
#pragma once

#include "daemon/session/session.h"

/* Takes a file from the session's sink. */
void session_files_add_closed(struct session *session, struct file_info *file);
/* Moves files that were repaired into the session, and warns of the problems. */
void session_files_add_recovered(struct session *session, struct archive *recovered,
		      const struct strings *problems);
/* Repairs, in the background, any files that a failing disk has left open. */
void session_files_add_leftovers(struct session *session);
