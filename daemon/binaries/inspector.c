#include "daemon/binaries/inspector.h"

#include "common/base/units.h"
#include "daemon/binaries/inspector_child.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_PATIENCE (30 * NS_PER_S)
#define START_RETRY_DELAY NS_PER_S
#define EXIT_PATIENCE_MS 2000
/* A child can also be killed or starved from outside, so a file is blamed only the second time. */
#define ATTEMPTS 2

static const uint64_t patience[INSPECTION_COUNT] = {
	[INSPECT_IDENTITY] = 5 * NS_PER_S, [INSPECT_RULES] = 5 * NS_PER_S,
	[INSPECT_STAMP] = 5 * NS_PER_S,	   [INSPECT_FUNCTION] = 30 * NS_PER_S,
	[INSPECT_SITES] = 30 * NS_PER_S,
};

struct inspector {
	pthread_mutex_t lock;
	pid_t pid;
	int socket_fd;	     /* -1 while there is no child */
	uint64_t next_start; /* CLOCK_MONOTONIC; set after a failure to start */
};

struct inspector *inspector_new(void)
{
	struct inspector *inspector = NEW(struct inspector);

	pthread_mutex_init(&inspector->lock, NULL);
	inspector->socket_fd = -1;
	return inspector;
}

static void stop_child(struct inspector *inspector)
{
	struct pollfd hangup = {.fd = inspector->socket_fd};

	if (inspector->socket_fd < 0)
		return;
	kill(inspector->pid, SIGKILL);
	/* One that is stuck in a file system is left behind. */
	waitpid(inspector->pid, NULL, poll(&hangup, 1, EXIT_PATIENCE_MS) == 0 ? WNOHANG : 0);
	fd_close(&inspector->socket_fd);
}

void inspector_free(struct inspector *inspector)
{
	if (!inspector)
		return;
	stop_child(inspector);
	pthread_mutex_destroy(&inspector->lock);
	free(inspector);
}

/* Returns an errno. The child has a session of its own, out of reach of a terminal's signals. */
static int spawn(int socket_fd, pid_t *ret)
{
	char *const arguments[] = {"tracerd", INSPECTOR_FLAG, NULL};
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

	int number = posix_spawn(ret, "/proc/self/exe", &actions, &attributes, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return number;
}

/* False with errno set. */
static bool start_child(struct inspector *inspector)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	struct message greeting = {0};
	int ends[2];

	errno = EAGAIN;
	if (now < inspector->next_start)
		return false;
	inspector->next_start = now + START_RETRY_DELAY;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return false;

	int number = spawn(ends[1], &inspector->pid);

	fd_close(&ends[1]);
	inspector->socket_fd = ends[0];
	if (number) {
		fd_close(&inspector->socket_fd);
	} else if (!message_receive(ends[0], &greeting, false, now + START_PATIENCE)) {
		number = errno;
		stop_child(inspector);
	} else {
		inspector->next_start = 0;
	}
	buffer_clear(&greeting.body);
	errno = number;
	return inspector->socket_fd >= 0;
}

static struct error *choked(const char *how)
{
	struct error *error = error_new(ERROR_FAILED, "The process that reads ELF files %s.", how);

	error->number = INSPECTOR_CHOKED;
	return error_hint(error, "The file is probably corrupt.");
}

struct error *inspector_nonsense(void)
{
	return choked("gave an answer that makes no sense");
}

static struct error *exchange(struct inspector *inspector, const struct message *question,
			      struct message *reply)
{
	bool stalled = false;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (inspector->socket_fd < 0 && !start_child(inspector))
			return error_errno("Can't start the process that reads ELF files");

		uint64_t deadline = clock_now(CLOCK_MONOTONIC) + patience[question->inspection];

		if (message_send(inspector->socket_fd, question, deadline) &&
		    message_receive(inspector->socket_fd, reply, false, deadline))
			return NULL;
		stalled = errno == ETIMEDOUT;
		stop_child(inspector);
	}
	return choked(stalled ? "stalled on it" : "crashed on it");
}

struct error *inspector_ask(struct inspector *inspector, const struct message *question,
			    struct buffer *answer)
{
	struct message reply = {.body = *answer};

	pthread_mutex_lock(&inspector->lock);

	struct error *error = exchange(inspector, question, &reply);

	pthread_mutex_unlock(&inspector->lock);
	*answer = reply.body;
	return error;
}

struct error *inspector_identify(struct inspector *inspector, int fd, bool ignore_note,
				 struct file_identity *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	char flag = ignore_note;
	struct message question = {
		.inspection = INSPECT_IDENTITY,
		.fds = {fd},
		.fd_count = 1,
		.body = {.data = &flag, .size = 1},
	};

	TRY(inspector_ask(inspector, &question, &answer));
	if (answer.size != sizeof(*ret))
		return inspector_nonsense();
	memcpy(ret, answer.data, sizeof(*ret));
	ret->id = build_id_from(ret->id.bytes, MIN(ret->id.size, BUILD_ID_MAX));
	ret->debug_link[NAME_MAX] = '\0';
	return NULL;
}
