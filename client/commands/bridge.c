#include "client/commands/verb.h"
#include "client/link/transport.h"
#include "common/base/file.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHUNK (1 << 16)

/* Requests wait here until the daemon takes them, so that its replies keep flowing meanwhile. */
struct requests {
	char bytes[CHUNK];
	size_t start, end;
	bool ended;
};

static void take_requests(struct requests *requests, int daemon)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, requests->bytes, CHUNK));

	requests->start = 0;
	requests->end = (size_t)MAX(got, 0);
	requests->ended = got <= 0;
	if (requests->ended)
		shutdown(daemon, SHUT_WR);
}

static void send_requests(struct requests *requests, int daemon)
{
	ssize_t sent = send(daemon, requests->bytes + requests->start,
			    requests->end - requests->start, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent >= 0)
		requests->start += (size_t)sent;
	else if (errno != EAGAIN && errno != EINTR)
		*requests = (struct requests){.ended = true};
}

static bool pass_replies(int daemon)
{
	char bytes[CHUNK];
	ssize_t got = TEMP_FAILURE_RETRY(read(daemon, bytes, sizeof(bytes)));

	return got > 0 && file_write_all(STDOUT_FILENO, bytes, (size_t)got);
}

static struct error *run(struct invocation *invocation)
{
	struct requests requests = {0};
	AUTO_CLOSE int daemon = -1;

	if (invocation->address.host)
		return error_hint(error_new(ERROR_USAGE, "bridge works on this machine only."),
				  "Run 'ssh HOST tracectl bridge'.");
	TRY(socket_connect(&invocation->address, &daemon));
	for (;;) {
		bool waiting = requests.start < requests.end;
		/* With no events asked for, stdout still reports that its reader has gone. */
		struct pollfd ends[] = {
			{.fd = waiting || requests.ended ? -1 : STDIN_FILENO, .events = POLLIN},
			{.fd = daemon, .events = waiting ? POLLIN | POLLOUT : POLLIN},
			{.fd = STDOUT_FILENO},
		};

		if (TEMP_FAILURE_RETRY(poll(ends, ARRAY_SIZE(ends), -1)) < 0)
			return error_errno("Can't wait for input");
		if (ends[2].revents || ((ends[1].revents & ~POLLOUT) && !pass_replies(daemon)))
			return NULL;
		if (ends[1].revents & POLLOUT)
			send_requests(&requests, daemon);
		if (ends[0].revents)
			take_requests(&requests, daemon);
	}
}

const struct verb verb_bridge = {
	.name = "bridge",
	.summary = "Connect stdin and stdout to the daemon's socket",
	.details = "--host runs this on the other machine.\n",
	.run = run,
};
