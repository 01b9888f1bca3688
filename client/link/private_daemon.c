#include "client/link/private_daemon.h"

#include "client/link/transport.h"
#include "common/base/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define ACTIVATION_FD 3

/* Nobody else can connect: the socket's name is gone again before the daemon starts. */
static struct error *make_connection(const char *parent, int *ret_listener, int *ret_client)
{
	AUTO_FREE char *directory = xasprintf("%s/tracerd-XXXXXX", parent);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct error *error = NULL;

	if (!mkdtemp(directory))
		return error_errno("Can't make a directory in %s", parent);

	AUTO_CLOSE int dir_fd = open(directory, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/socket", dir_fd);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 1) < 0)
		error = error_errno("Can't make a socket in %s", directory);
	else
		error = socket_connect(&(struct link_address){.socket = address.sun_path},
				       ret_client);
	error_free(directory_remove(AT_FDCWD, directory));
	if (!error)
		*ret_listener = MOVE_FD(listener);
	return error;
}

/* Beside this program, as in the build tree and in most installations; else on the PATH. */
static void execute(char **words)
{
	static const char *const places[] = {"tracerd", "../sbin/tracerd"};
	char *self = realpath("/proc/self/exe", NULL), *slash = self ? strrchr(self, '/') : NULL;

	for (size_t i = 0; slash && i < ARRAY_SIZE(places); i++)
		execv(xasprintf("%.*s/%s", (int)(slash - self), self, places[i]), words);
	execvp("tracerd", words);
}

/* The listener is passed as systemd would. Its own session keeps the terminal's signals away. */
static _Noreturn void become_daemon(char **words, int listener, int report)
{
	sigset_t none;

	report = fcntl(report, F_DUPFD_CLOEXEC, ACTIVATION_FD + 1);
	listener = fcntl(listener, F_DUPFD_CLOEXEC, ACTIVATION_FD + 1);

	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(listener, ACTIVATION_FD);
	setsid();
	signal(SIGTERM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setenv("LISTEN_FDS", "1", true);
	setenv("LISTEN_PID", xasprintf("%d", getpid()), true);
	unsetenv("LISTEN_FDNAMES");
	unsetenv("NOTIFY_SOCKET");
	execute(words);
	_exit(file_write_all(report, &errno, sizeof(errno)) ? 127 : 126);
}

struct error *private_daemon_start(const char *data, const char *binaries, pid_t *ret_pid,
				   struct link **ret_link)
{
	const char *words[] = {
		"tracerd", "--private", "--data-dir", data, binaries ? "--binaries" : NULL,
		binaries,  NULL};
	AUTO_CLOSE int listener = -1, client = -1;
	/* Not every file system can hold a socket, and not every container has a /tmp. */
	AUTO(error_free) struct error *first_try = make_connection(data, &listener, &client);
	int ends[2], number;

	if (first_try)
		TRY(make_connection(P_tmpdir, &listener, &client));
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno("Can't start tracerd");

	AUTO_CLOSE int report = ends[0];
	pid_t pid = fork();

	if (pid == 0)
		become_daemon((char **)words, listener, ends[1]);
	fd_close(&ends[1]);
	if (pid < 0)
		return error_errno("Can't start tracerd");
	if (TEMP_FAILURE_RETRY(read(report, &number, sizeof(number))) == sizeof(number)) {
		private_daemon_stop(&pid);
		errno = number;
		return error_hint(error_errno("Can't run tracerd"),
				  "It must be beside tracectl, or on the PATH.");
	}
	*ret_pid = pid;
	*ret_link = link_adopt(MOVE_FD(client));
	return NULL;
}

void private_daemon_stop(pid_t *pid)
{
	if (!*pid)
		return;
	kill(*pid, SIGTERM);
	TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
	*pid = 0;
}
