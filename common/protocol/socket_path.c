#include "common/protocol/socket_path.h"

#include <unistd.h>

struct error *socket_default_path(bool user, char **ret)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");

	if (!user || geteuid() == 0)
		*ret = xstrdup("/run/tracerd/tracerd.sock");
	else if (runtime && *runtime == '/')
		*ret = xasprintf("%s/tracerd.sock", runtime);
	else
		return error_hint(error_new(ERROR_NO_DAEMON, "XDG_RUNTIME_DIR is not set, so your "
							     "own daemon's socket has no place."),
				  "Name one with --socket.");
	return NULL;
}
