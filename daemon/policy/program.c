#include "daemon/policy/program.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/config/capabilities.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE NS_PER_S /* between SIGTERM and SIGKILL */
#define LONGEST_POLL_MS 60000ULL
#define POLL_WITHOUT_PIDFD_MS 50ULL

/* What the service manager meant for the daemon alone is left out. */
static char **make_environment(char *extra)
{
	VECTOR(char *) variables = {0};

	VECTOR_PUSH(&variables, extra);
	for (char **variable = environ; *variable; variable++)
		if (!text_after(*variable, "NOTIFY_SOCKET=") &&
		    !text_after(*variable, "WATCHDOG_") &&
		    strncmp(*variable, extra, strcspn(extra, "=") + 1) != 0)
			VECTOR_PUSH(&variables, *variable);
	VECTOR_PUSH(&variables, NULL);
	return variables.items;
}

static struct error *spawn(const struct program *program, pid_t *ret)
{
	char *arguments[] = {program->path, program->argument, NULL};
	AUTO_FREE char **environment = make_environment(program->variable);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	TRY(error_context(capabilities_restrict(program->capabilities), "Can't run %s",
			  program->path));
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

	int failure =
		posix_spawn(ret, program->path, &actions, &attributes, arguments, environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = failure;
	return failure ? error_errno("Can't run %s", program->path) : NULL;
}

struct spawn_job {
	const struct program *program;
	pid_t pid;
};

static void *run_spawn_job(void *context)
{
	struct spawn_job *job = context;

	return spawn(job->program, &job->pid);
}

/* A thread never gets its capabilities back, and a reload may ask for more of them. */
static struct error *spawn_from_new_thread(const struct program *program, pid_t *ret)
{
	struct spawn_job job = {.program = program};
	pthread_t thread;
	void *error;

	errno = pthread_create(&thread, NULL, run_spawn_job, &job);
	if (errno)
		return error_errno("Can't run %s", program->path);
	pthread_join(thread, &error);
	*ret = job.pid;
	return error;
}

/* It is not reaped, so its id still names its process group and nobody else's. */
static bool has_exited(pid_t pid)
{
	siginfo_t info = {0};

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

/* False if the time ran out or the wait was cancelled. */
static bool await_exit(pid_t pid, uint64_t timeout, int cancel_fd)
{
	AUTO_CLOSE int pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd fds[] = {{.fd = cancel_fd, .events = POLLIN},
			       {.fd = pid_fd, .events = POLLIN}};
	uint64_t step = pid_fd < 0 ? POLL_WITHOUT_PIDFD_MS : LONGEST_POLL_MS;
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	while (!has_exited(pid)) {
		uint64_t spent = clock_now(CLOCK_MONOTONIC) - start;

		if (fds[0].revents || (timeout && spent >= timeout))
			return false;
		poll(fds, ARRAY_SIZE(fds),
		     (int)(timeout ? MIN((timeout - spent) / NS_PER_MS + 1, step) : step));
	}
	return true;
}

struct error *program_run(const struct program *program, int *ret_status)
{
	pid_t pid = 0;
	int status = 0;

	TRY(spawn_from_new_thread(program, &pid));

	bool in_time = await_exit(pid, program->timeout, program->cancel_fd);

	if (!in_time) {
		kill(-pid, SIGTERM);
		(void)await_exit(pid, GRACE, -1);
		kill(-pid, SIGKILL);
	}
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return error_errno("Can't wait for %s", program->path);
	if (!in_time)
		return error_new(ERROR_FAILED, "%s did not finish within %s.", program->path,
				 duration_format(program->timeout).text);
	if (WIFSIGNALED(status))
		return error_new(ERROR_FAILED, "%s died of signal %d.", program->path,
				 WTERMSIG(status));
	*ret_status = WEXITSTATUS(status);
	return NULL;
}
