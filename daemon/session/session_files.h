/* How closed files join and leave a session: they are listed, counted, announced and saved. */
#pragma once

#include "daemon/session/session.h"
#include "daemon/storage/recovery.h"

void session_add_closed_file(struct session *session, const struct file_info *file);
/* Also warns of the problems. */
void session_add_recovered_files(struct session *session, const struct recovery *recovery);

/* Takes a file that is gone out of the archive. */
void session_forget_file(struct session *session, size_t index);
/* The file leaves the archive at once, and the disk in the background. */
void session_delete_file(struct session *session, size_t index);
