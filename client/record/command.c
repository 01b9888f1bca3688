#include "client/record/command.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

static bool is_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return false;
	errno = EACCES;
	return S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0;
}

/* NULL with errno set, as execvp would fail. */
static char *search(const char *name)
{
	AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
	int number = ENOENT;

	if (strchr(name, '/'))
		return is_runnable(name) ? xstrdup(name) : NULL;
	for (char *rest = directories, *directory; *name && (directory = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

		if (is_runnable(path))
			return MOVE(path);
		if (access(path, F_OK) == 0)
			number = EACCES;
	}
	errno = number;
	return NULL;
}

static struct error *failed_to_run(struct command *command, const char *name)
{
	command->status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
	return error_errno("Can't run %s", name);
}

struct error *command_find(struct command *command, const char *name)
{
	command->path = search(name);
	return command->path ? NULL : failed_to_run(command, name);
}

char *command_program(const struct command *command)
{
	AUTO(fclose) FILE *file = fopen(command->path, "re");
	char line[256], *rest = NULL;

	if (!file || !fgets(line, sizeof(line), file) || !text_after(line, "#!"))
		return realpath(command->path, NULL);

	const char *interpreter = strtok_r(line + 2, " \t\n", &rest);

	if (interpreter && text_ends_with(interpreter, "/env"))
		do
			interpreter = strtok_r(NULL, " \t\n", &rest);
		while (interpreter && (*interpreter == '-' || strchr(interpreter, '=')));

	AUTO_FREE char *path = interpreter ? search(interpreter) : NULL;

	return path ? realpath(path, NULL) : NULL;
}

bool command_may_run_python(const struct command *command, char **words)
{
	AUTO_FREE char *file = realpath(command->path, NULL);
	AUTO_FREE char *program = command_program(command);

	for (; *words; words++)
		if (strstr(*words, "python"))
			return true;
	return !text_equal(file, program) || (file && strstr(basename(file), "python"));
}

static _Noreturn void await_release(const char *path, char **words, const sigset_t *signals,
				    int gate)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		sigprocmask(SIG_SETMASK, signals, NULL);
		execvp(path, words);
		send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUNNABLE);
}

struct error *command_hold(struct command *command, char **words, const sigset_t *signals)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno("Can't start %s", words[0]);

	AUTO_CLOSE int ours = ends[0], theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_errno("Can't start %s", words[0]);
	if (pid == 0) {
		close(ours);
		await_release(command->path, words, signals, theirs);
	}
	command->pid = pid;
	command->gate = MOVE_FD(ours);
	return NULL;
}

struct error *command_release(struct command *command)
{
	AUTO_CLOSE int gate = MOVE_FD(command->gate);
	int number;

	/* A child that was killed meanwhile shows as an ordinary end. */
	if (send(gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(gate, &number, sizeof(number))) != sizeof(number))
		return NULL;
	TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
	command->pid = 0;
	errno = number;
	return failed_to_run(command, command->path);
}

void command_reap(struct command *command)
{
	int status;

	if (!command->pid || waitpid(command->pid, &status, WNOHANG) != command->pid)
		return;
	command->pid = 0;
	command->status =
		WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

void command_clear(struct command *command)
{
	if (command->gate >= 0) {
		fd_close(&command->gate);
		TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
	}
	free(command->path);
}
