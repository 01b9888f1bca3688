#include "daemon/binaries/reader_child.h"

#include "common/base/cursor.h"
#include "common/base/units.h"
#include "common/binaries/beneath.h"
#include "common/binaries/identity.h"
#include "common/binaries/sparse_copy.h"
#include "daemon/binaries/file_lookup.h"
#include "daemon/binaries/inspector_child.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A copy reports back this often, which tells a slow file system from a dead one. */
#define COPY_SLICE (250 * NS_PER_MS)

/* These return an errno. */

static int give_file(struct found_file file, struct message *reply)
{
	if (file.fd < 0)
		return errno ?: ENOENT;
	reply->fds[reply->fd_count++] = file.fd;
	buffer_add(&reply->body, &file, sizeof(file));
	return 0;
}

static int look_up_mapping(struct cursor body, struct message *reply)
{
	struct mapping_lookup lookup;

	cursor_copy(&body, &lookup, sizeof(lookup));
	lookup.mmap.path = cursor_text(&body);
	return give_file(mapping_lookup(&lookup), reply);
}

static int look_up_path(struct cursor body, struct message *reply)
{
	int32_t pid = (int32_t)cursor_u32(&body);

	return give_file(path_lookup(pid, cursor_text(&body)), reply);
}

static int read_piece(int fd, struct cursor body, struct buffer *out)
{
	uint64_t offset = file_skip_hole(fd, cursor_u64(&body)), size = cursor_u64(&body);
	off_t hole = offset == UINT64_MAX ? -1 : lseek(fd, (off_t)offset, SEEK_HOLE);

	buffer_add_u64(out, offset);
	if (hole >= 0)
		size = MIN(size, (uint64_t)hole - offset);

	ssize_t got = offset == UINT64_MAX
			      ? 0
			      : pread(fd, buffer_reserve(out, size), size, (off_t)offset);

	if (got < 0)
		return errno;
	out->size += (size_t)got;
	return 0;
}

static int copy_slice(const struct message *request, struct cursor body, struct buffer *out)
{
	struct sparse_copy copy;

	cursor_copy(&body, &copy, sizeof(copy));

	int number = sparse_copy_run(&copy, request->fds[0],
				     request->fd_count > 1 ? request->fds[1] : -1,
				     clock_now(CLOCK_MONOTONIC) + COPY_SLICE);

	buffer_add(out, &copy, sizeof(copy));
	return number;
}

static int inspect(int inspector_fd, const struct message *request, struct message *reply)
{
	/* The daemon learns of the inspector's crash from the end of its reader. */
	if (!message_send(inspector_fd, request, 0) ||
	    !message_receive(inspector_fd, reply, false, 0))
		_exit(EXIT_FAILURE);
	return 0;
}

/* Any but the first is only on offer, and is left out if it can't be opened. */
static int open_files(struct message *request)
{
	for (size_t i = request->fd_count; i--;) {
		if (!(fcntl(request->fds[i], F_GETFL) & O_PATH))
			continue;

		AUTO_CLOSE int path_fd = request->fds[i];

		request->fds[i] = beneath_reopen(path_fd, O_RDONLY);
		if (request->fds[i] >= 0)
			continue;
		if (!i)
			return errno;
		request->fds[i] = request->fds[--request->fd_count];
	}
	return 0;
}

static int check_version(const struct message *request)
{
	struct stat status;

	if (!request->version)
		return 0;
	if (fstat(request->fds[0], &status) < 0)
		return errno;
	return file_version(&status) == request->version ? 0 : ESTALE;
}

static int use_files(int inspector_fd, const struct message *request, struct cursor body,
		     struct message *reply)
{
	switch (request->inspection) {
	case READER_READ:
		return read_piece(request->fds[0], body, &reply->body);
	case READER_COPY:
		return copy_slice(request, body, &reply->body);
	case READER_CLONE:
		return ioctl(request->fds[1], FICLONE, request->fds[0]) < 0 ? errno : 0;
	default:
		return inspect(inspector_fd, request, reply);
	}
}

static int perform(int inspector_fd, struct message *request, struct message *reply)
{
	struct cursor body = cursor_over(request->body.data, request->body.size);

	switch (request->inspection) {
	case READER_LOOKUP_MAPPING:
		return look_up_mapping(body, reply);
	case READER_LOOKUP_PATH:
		return look_up_path(body, reply);
	case READER_LOOKUP_NAME:
		return give_file(name_lookup(request->fds[0], cursor_text(&body)), reply);
	default:
		return open_files(request) ?: check_version(request) ?: use_files(inspector_fd, request, body, reply) ?: check_version(request);
	}
}

/* The inspector becomes the daemon's child, so that the daemon can end and reap either alone. */
static pid_t start_inspector(int *ret_fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		return -1;

	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);

	if (pid == 0) {
		if (dup2(ends[1], INSPECTOR_SOCKET_FD) < 0)
			_exit(EXIT_FAILURE);
		fd_close(&ends[0]);
		fd_close(&ends[1]);
		inspector_child_run();
	}
	fd_close(&ends[1]);
	*ret_fd = ends[0];
	return pid;
}

static bool greet(int *ret_inspector_fd)
{
	AUTO_CLEAR(message_clear) struct message heard = {0};
	AUTO_CLEAR(message_clear) struct message said = {0};
	struct greeting greeting = {start_inspector(ret_inspector_fd)};

	said.failure =
		greeting.inspector_pid < 0 || !message_receive(*ret_inspector_fd, &heard, false, 0)
			? errno
			: heard.failure;
	buffer_add(&said.body, &greeting, sizeof(greeting));
	buffer_add(&said.body, heard.body.data, heard.body.size);
	return message_send(INSPECTOR_SOCKET_FD, &said, 0) && !said.failure;
}

int reader_child_main(void)
{
	struct message request = {0}, reply = {0};
	int inspector_fd = -1;

	/* A service manager signals every process, but the daemon needs these until its end. */
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	prctl(PR_SET_NAME, "tracerd-read");
	for (bool heard = greet(&inspector_fd);
	     heard && message_receive(INSPECTOR_SOCKET_FD, &request, true, 0);) {
		reply.body.size = 0;
		reply.failure = perform(inspector_fd, &request, &reply);
		/* Closing can block too, so it comes while the daemon still watches. */
		message_close_fds(&request);
		heard = message_send(INSPECTOR_SOCKET_FD, &reply, 0);
		message_close_fds(&reply);
	}
	_exit(EXIT_SUCCESS);
}
