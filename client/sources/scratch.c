#include "client/sources/scratch.h"

#include "common/base/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child removes the directory when the last writer of a pipe has gone. */
struct scratch {
	char *path;
	pid_t remover;
	int lifeline;
};

static _Noreturn void remove_when_orphaned(const char *path, int lifeline)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	/* It must hold neither the other end, nor an output whose reader waits for its end. */
	dup2(lifeline, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		continue;
	_exit(directory_remove(AT_FDCWD, path) ? EXIT_FAILURE : EXIT_SUCCESS);
}

struct error *scratch_new(struct scratch **ret)
{
	const char *parent = getenv("TMPDIR") ?: "/var/tmp";
	AUTO_FREE char *path = xasprintf("%s/tracectl-XXXXXX", parent);
	int ends[2];

	if (!mkdtemp(path))
		return error_hint(error_errno("Can't make a temporary directory in %s", parent),
				  "Set TMPDIR to a directory with room.");

	bool piped = pipe2(ends, O_CLOEXEC) == 0;
	AUTO_CLOSE int reader = piped ? ends[0] : -1, writer = piped ? ends[1] : -1;
	pid_t remover = piped ? fork() : -1;

	if (remover == 0)
		remove_when_orphaned(path, reader);
	if (remover < 0) {
		struct error *error = error_errno("Can't start a process");

		rmdir(path);
		return error;
	}
	/* Here, since the child may not have run yet when a signal comes for this program's group.
	 */
	setpgid(remover, remover);
	*ret = NEW(struct scratch);
	**ret = (struct scratch){MOVE(path), remover, MOVE_FD(writer)};
	return NULL;
}

void scratch_destroy(struct scratch *scratch)
{
	if (!scratch)
		return;
	close(scratch->lifeline);
	while (waitpid(scratch->remover, NULL, 0) < 0 && errno == EINTR)
		continue;
	free(scratch->path);
	free(scratch);
}

const char *scratch_path(const struct scratch *scratch)
{
	return scratch->path;
}
