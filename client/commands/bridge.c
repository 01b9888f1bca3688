#include "client/commands/verb.h"
#include "client/link/transport.h"
#include "common/base/file.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* One direction's bytes can't hold up the other's: the daemon buffers replies and keeps reading. */
static bool pass_on(int from, int to)
{
	char bytes[1 << 16];
	ssize_t got = TEMP_FAILURE_RETRY(read(from, bytes, sizeof(bytes)));

	return got > 0 && file_write_all(to, bytes, (size_t)got);
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLOSE int fd = -1;

	if (invocation->address.host)
		return error_hint(error_new(ERROR_USAGE, "bridge works on this machine only."),
				  "Run 'ssh HOST tracectl bridge'.");
	TRY(socket_connect(&invocation->address, &fd));

	/* With no events asked for, stdout still reports that its reader has gone. */
	struct pollfd ends[] = {{.fd = STDIN_FILENO, .events = POLLIN},
				{.fd = fd, .events = POLLIN},
				{.fd = STDOUT_FILENO}};

	for (;;) {
		if (TEMP_FAILURE_RETRY(poll(ends, ARRAY_SIZE(ends), -1)) < 0)
			return error_errno("Can't wait for input");
		if (ends[2].revents || (ends[1].revents && !pass_on(fd, STDOUT_FILENO)))
			return NULL;
		if (ends[0].revents && !pass_on(STDIN_FILENO, fd)) {
			shutdown(fd, SHUT_WR);
			ends[0].fd = -1;
		}
	}
}

const struct verb verb_bridge = {
	.name = "bridge",
	.summary = "Connect stdin and stdout to the daemon's socket",
	.details = "--host runs this on the other machine.\n",
	.run = run,
};
