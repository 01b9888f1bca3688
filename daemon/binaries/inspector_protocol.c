#include "daemon/binaries/inspector_protocol.h"

#include "common/base/units.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define BODY_SIZE_MAX (16 * MIB)

struct header {
	uint32_t inspection, body_size;
	uint64_t serial, version;
	int64_t failure;
};

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(MESSAGE_FDS_MAX * sizeof(int))];
};

static bool await(int socket_fd, short events, uint64_t deadline)
{
	struct pollfd wanted = {.fd = socket_fd, .events = events};
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	int patience_ms = deadline > now ? (int)((deadline - now) / NS_PER_MS) + 1 : 0;
	int ready = poll(&wanted, 1, deadline ? patience_ms : -1);

	if (ready == 0)
		errno = ETIMEDOUT;
	return ready > 0 || errno == EINTR;
}

static void advance(struct msghdr *parts, size_t done)
{
	while (parts->msg_iovlen && done >= parts->msg_iov->iov_len) {
		done -= parts->msg_iov->iov_len;
		parts->msg_iov++;
		parts->msg_iovlen--;
	}
	if (done) {
		parts->msg_iov->iov_base = (char *)parts->msg_iov->iov_base + done;
		parts->msg_iov->iov_len -= done;
	}
	parts->msg_control = NULL;
	parts->msg_controllen = 0;
}

bool message_send(int socket_fd, const struct message *message, uint64_t deadline)
{
	struct header header = {message->inspection, (uint32_t)message->body.size, message->serial,
				message->version, message->failure};
	struct iovec pieces[] = {{&header, sizeof(header)}, {message->body.data, header.body_size}};
	struct msghdr parts = {.msg_iov = pieces, .msg_iovlen = ARRAY_SIZE(pieces)};
	size_t fds_size = message->fd_count * sizeof(int);
	union rights rights = {.space = {0}};

	if (fds_size) {
		rights.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(fds_size),
						 .cmsg_level = SOL_SOCKET,
						 .cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(&rights.header), message->fds, fds_size);
		parts.msg_control = &rights;
		parts.msg_controllen = CMSG_SPACE(fds_size);
	}
	while (parts.msg_iovlen) {
		ssize_t sent = sendmsg(socket_fd, &parts, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent > 0)
			advance(&parts, (size_t)sent);
		else if (errno != EAGAIN || !await(socket_fd, POLLOUT, deadline))
			return false;
	}
	return true;
}

static void take_fds(const struct msghdr *parts, struct message *message)
{
	const struct cmsghdr *rights = CMSG_FIRSTHDR(parts);

	if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
		return;
	message->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(message->fds, CMSG_DATA(rights), message->fd_count * sizeof(int));
}

static bool receive(int socket_fd, struct msghdr *parts, struct message *message, uint64_t deadline)
{
	while (parts->msg_iovlen) {
		ssize_t got = recvmsg(socket_fd, parts, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

		if (got > 0) {
			take_fds(parts, message);
			advance(parts, (size_t)got);
		} else if (got == 0) {
			errno = EPIPE;
			return false;
		} else if (errno != EAGAIN || !await(socket_fd, POLLIN, deadline)) {
			return false;
		}
	}
	return true;
}

bool message_receive(int socket_fd, struct message *ret, bool with_fds, uint64_t deadline)
{
	struct header header;
	union rights rights;
	struct iovec piece = {&header, sizeof(header)};
	struct msghdr parts = {
		.msg_iov = &piece,
		.msg_iovlen = 1,
		.msg_control = with_fds ? &rights : NULL,
		.msg_controllen = with_fds ? sizeof(rights) : 0,
	};

	ret->fd_count = ret->body.size = 0;
	if (!await(socket_fd, POLLIN, deadline) || !receive(socket_fd, &parts, ret, deadline))
		return false;
	if (header.body_size > BODY_SIZE_MAX) {
		errno = EMSGSIZE;
		return false;
	}
	ret->inspection = header.inspection;
	ret->serial = header.serial;
	ret->version = header.version;
	ret->failure = (int32_t)header.failure;
	piece = (struct iovec){buffer_extend(&ret->body, header.body_size), header.body_size};
	parts = (struct msghdr){.msg_iov = &piece, .msg_iovlen = header.body_size > 0};
	return receive(socket_fd, &parts, ret, deadline);
}

void message_close_fds(struct message *message)
{
	while (message->fd_count)
		fd_close(&message->fds[--message->fd_count]);
}

void message_clear(struct message *message)
{
	message_close_fds(message);
	buffer_clear(&message->body);
}
