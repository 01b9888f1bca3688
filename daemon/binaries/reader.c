#include "daemon/binaries/reader.h"

#include "common/base/cursor.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/binaries/process_identity.h"
#include "daemon/binaries/reader_child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_PATIENCE (30 * NS_PER_S)
#define REAP_INTERVAL_US 100

/*
 * Returns an errno. The child has a session of its own, out of reach of a terminal's signals, and
 * none of the daemon's output, which it would keep open if it were stuck.
 */
static int spawn(int socket_fd, pid_t *ret)
{
	char *const arguments[] = {"tracerd", READER_FLAG, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket_fd, INSPECTOR_SOCKET_FD);
	posix_spawn_file_actions_addclosefrom_np(&actions, INSPECTOR_SOCKET_FD + 1);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);

	int number = posix_spawn(ret, "/proc/self/exe", &actions, &attributes, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return number;
}

static struct error *start_failure(void)
{
	return error_errno("Can't start the process that reads ELF files");
}

struct error *reader_start(struct reader *ret, struct error **ret_warning)
{
	AUTO_CLEAR(message_clear) struct message message = {0};
	struct greeting greeting;
	int ends[2];

	*ret = (struct reader){.socket_fd = -1};
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return start_failure();
	ret->socket_fd = ends[0];
	errno = spawn(ends[1], &ret->pids[0]);
	fd_close(&ends[1]);
	if (errno ||
	    !message_receive(ends[0], &message, false, clock_now(CLOCK_MONOTONIC) + START_PATIENCE))
		return start_failure();

	struct cursor body = cursor_over(buffer_text(&message.body), message.body.size + 1);

	cursor_copy(&body, &greeting, sizeof(greeting));
	ret->pids[1] = MAX(greeting.inspector_pid, 0);

	const char *remark = cursor_text(&body);

	errno = message.failure;
	if (message.failure && !*remark)
		return start_failure();
	if (message.failure)
		return error_new(ERROR_FAILED, "%s", remark);
	if (*remark)
		*ret_warning = error_new(ERROR_UNSUPPORTED, "%s", remark);
	return NULL;
}

enum reader_state reader_watch(const struct reader *reader, uint64_t patience)
{
	struct pollfd answer = {.fd = reader->socket_fd, .events = POLLIN};
	enum reader_state state = READER_BLOCKED;

	if (poll(&answer, 1, (int)(patience / NS_PER_MS)) > 0)
		return READER_ANSWERED;
	for (size_t i = 0; patience && i < ARRAY_SIZE(reader->pids); i++) {
		char letter = process_state(reader->pids[i]);

		if (letter == 'T')
			return READER_STOPPED;
		if (letter == 'R')
			state = READER_RUNNING;
	}
	return state;
}

void reader_kill(struct reader *reader)
{
	for (size_t i = 0; i < ARRAY_SIZE(reader->pids); i++)
		if (reader->pids[i])
			kill(reader->pids[i], SIGKILL);
	fd_close(&reader->socket_fd);
}

bool reader_reap(struct reader *reader, uint64_t patience)
{
	for (uint64_t deadline = clock_now(CLOCK_MONOTONIC) + patience;; usleep(REAP_INTERVAL_US)) {
		for (size_t i = 0; i < ARRAY_SIZE(reader->pids); i++)
			if (reader->pids[i] && waitpid(reader->pids[i], NULL, WNOHANG))
				reader->pids[i] = 0;
		if (!reader->pids[0] && !reader->pids[1])
			return true;
		if (clock_now(CLOCK_MONOTONIC) >= deadline)
			return false;
	}
}
