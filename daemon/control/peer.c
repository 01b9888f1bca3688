#include "daemon/control/peer.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static bool has_supplementary_group(int fd, gid_t group)
{
	socklen_t size = 0;

	/* With no room, the kernel says how much is needed. */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
		return false;

	AUTO_FREE gid_t *groups = xmalloc(size);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;
	for (size_t i = 0; i < size / sizeof(gid_t); i++)
		if (groups[i] == group)
			return true;
	return false;
}

struct error *peer_check(int fd, const struct access_group *group)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return error_errno("Can't tell who the client is");
	if (peer.uid == 0 || peer.uid == geteuid())
		return NULL;
	if (group->exists && (peer.gid == group->id || has_supplementary_group(fd, group->id)))
		return NULL;

	struct error *error =
		error_new(ERROR_PERMISSION_DENIED, "User %u may not use this daemon.", peer.uid);

	if (!group->exists)
		return error_hint(error, "Only root and user %u may.", geteuid());
	return error_hint(error, "Join the group '%s', then log in again.", group->name);
}
