#include "client/link/transport.h"
#include "common/base/shell.h"
#include "common/base/text.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NO_DAEMON = 3, STATUS_NOT_FOUND = 127, STATUS_SSH_FAILED = 255 };

/* ssh hands the far side's shell one line. */
static char *remote_command(const struct link_address *address, const char *verb)
{
	struct buffer line = {0};

	buffer_printf(&line, "tracectl --json %s%s", verb, address->user ? " --user" : "");
	if (address->socket) {
		buffer_add_text(&line, " --socket ");
		shell_add_word(&line, address->socket);
	}
	return buffer_take(&line);
}

/* [USER@]HOST[:PORT], where an IPv6 address needs brackets to take a port. */
static void add_destination(struct strings *words, const char *text)
{
	const char *colon = strrchr(text, ':');
	uint64_t port;
	bool has_port = colon && colon > text && (colon == strchr(text, ':') || colon[-1] == ']') &&
			text_to_u64(colon + 1, &port);
	struct buffer host = {0};

	if (has_port) {
		strings_add(words, "-p");
		strings_add(words, colon + 1);
	}
	for (const char *at = text; *at && !(has_port && at == colon); at++)
		if (*at != '[' && *at != ']')
			buffer_add_char(&host, *at);
	strings_add(words, "--");
	VECTOR_PUSH(words, buffer_take(&host));
}

static int spawn_on(int fd, char **words, pid_t *ret)
{
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);

	int number = posix_spawnp(ret, words[0], &actions, NULL, words, environ);

	posix_spawn_file_actions_destroy(&actions);
	return number;
}

struct error *ssh_start(const struct link_address *address, const char *verb, int *ret_fd,
			pid_t *ret_pid)
{
	AUTO_CLEAR(strings_clear) struct strings words = {0};
	const char *program = getenv("TRACERD_SSH");
	int ends[2];

	if (address->host[0] == '-')
		return error_new(ERROR_USAGE, "'%s' is not a host.", address->host);
	strings_add(&words, program && *program ? program : "ssh");
	strings_add(&words, "-xT");
	add_destination(&words, address->host);
	VECTOR_PUSH(&words, remote_command(address, verb));
	VECTOR_PUSH(&words, NULL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno("Can't make a socket for ssh");

	AUTO_CLOSE int ours = ends[0], theirs = ends[1];

	errno = spawn_on(theirs, words.items, ret_pid);
	if (errno)
		return error_hint(error_errno("Can't run %s", words.items[0]),
				  "--host needs an ssh client.");
	*ret_fd = MOVE_FD(ours);
	return NULL;
}

/* ssh and the far side have written their own reasons to stderr by now. */
struct error *ssh_explain_end(pid_t pid, const char *host)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	switch (WIFEXITED(status) ? WEXITSTATUS(status) : 0) {
	case STATUS_NO_DAEMON:
		return error_new(ERROR_NO_DAEMON, "No daemon answers on %s.", host);
	case STATUS_SSH_FAILED:
		return error_hint(error_new(ERROR_NO_DAEMON, "ssh can't reach %s.", host),
				  "Check that you can log in there with ssh.");
	case STATUS_NOT_FOUND:
		return error_hint(error_new(ERROR_NO_DAEMON, "tracectl was not found on %s.", host),
				  "Install it there, on the PATH that ssh commands get.");
	default:
		return error_new(ERROR_FAILED, "The connection to tracerd on %s ended.", host);
	}
}

void ssh_stop(pid_t pid)
{
	/* Every reply is in, and an ssh that ends by itself takes another round trip. */
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}
