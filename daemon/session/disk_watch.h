/*
 * Looks at the disk up to once a second while any session is active. It pauses sessions when the
 * disk is nearly full or failing, and resumes them when it is well again.
 */
#pragma once

#include "daemon/session/session.h"

struct disk_watch *disk_watch_new(struct service *service);
void disk_watch_destroy(struct disk_watch *watch); /* takes NULL */

/* Has it look again soon, even if no session is active. */
void disk_watch_wake(struct disk_watch *watch);
/* Before a collector starts: sets the session's disk.trouble if it has to start paused. */
void disk_watch_admit(struct session *session, uint64_t free_space);
/* The session's sink could not write. */
void disk_watch_fault(struct session *session, const struct error *error);
