/* The listening socket: handed over by the service manager, or made at a path. */
#pragma once

#include "daemon/storage/storage.h"

struct listener {
	int fd;
	char *path; /* to remove at the end; NULL for a socket that was handed over */
	dev_t device;
	ino_t inode;
};

/* Call it before any descriptor is opened. The fd is -1 when nothing was handed over. */
struct error *listener_inherit(struct listener *ret) MUST_USE;
/* Replaces a socket that a dead daemon left behind, and nothing else. */
struct error *listener_bind(struct listener *listener, const char *path,
			    const struct access_group *group) MUST_USE;
void listener_close(struct listener *listener);
