/* Which daemon to talk to. */
#pragma once

#include <stdbool.h>

/* All zeros is $TRACERD_SOCKET, or else the system's daemon. The text is borrowed. */
struct link_address {
	const char *socket;
	bool user;	  /* the user's own daemon */
	const char *host; /* [USER@]HOST; the other two then apply on that machine */
};
