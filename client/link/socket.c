#include "client/link/transport.h"
#include "common/base/text.h"
#include "common/protocol/socket_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A path that is too long for an address is reached through a descriptor. */
static int connect_to(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO_CLOSE int place = -1;

	if (fd < 0)
		return -1;
	if (strlen(path) < sizeof(address.sun_path))
		memcpy(address.sun_path, path, strlen(path));
	else if ((place = open(path, O_PATH | O_CLOEXEC)) >= 0)
		snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", place);
	else
		return -1;
	return connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1 : MOVE_FD(fd);
}

static struct error *explain_failure(const char *path, const char *how_to_start)
{
	struct error *error = error_errno("Can't reach tracerd at %s", path);

	if (error->kind == ERROR_PERMISSION_DENIED)
		return error_hint(error, "Join the socket's group (usually 'tracer') and log in "
					 "again, or run as root.");
	error->kind = ERROR_NO_DAEMON;
	return error_hint(error, "Start it with '%s'. 'tracectl record' needs no daemon.",
			  how_to_start);
}

struct error *socket_connect(const struct link_address *address, int *ret_fd)
{
	const char *path = address->socket ?: address->user ? NULL : getenv("TRACERD_SOCKET");
	const char *how_to_start = "tracerd --socket PATH";
	AUTO_FREE char *usual = NULL;

	if (!path || !*path) {
		TRY(socket_default_path(address->user, &usual));
		path = usual;
		how_to_start = address->user ? "tracerd" : "systemctl start tracerd";
	}

	const char *inherited = text_after(path, SOCKET_FD_PREFIX);
	uint64_t number;

	*ret_fd = inherited && text_to_u64(inherited, &number) && number <= INT_MAX
			  ? fcntl((int)number, F_DUPFD_CLOEXEC, 0)
			  : connect_to(path);
	return *ret_fd < 0 ? explain_failure(path, how_to_start) : NULL;
}
