#include "daemon/programs/spawn.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "daemon/config/capabilities.h"

#include <errno.h>
#include <linux/ioprio.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With 19, a program gets under 2% of a busy CPU, and would not finish in any useful time. */
#define BACKGROUND_NICENESS 10
#define LOWEST_IO_LEVEL 7

struct spawn_job {
	const struct command *command;
	pid_t pid;
};

static bool is_overridden(const char *variable, const struct strings *overrides)
{
	VECTOR_EACH(override, overrides)
		if (strncmp(variable, *override, strcspn(*override, "=") + 1) == 0)
			return true;
	return false;
}

/* What the service manager meant for the daemon alone is left out. */
static char **make_environment(const struct strings *overrides)
{
	VECTOR(char *) variables = {0};

	VECTOR_EACH(override, overrides)
		VECTOR_PUSH(&variables, *override);
	for (char **variable = environ; *variable; variable++)
		if (!text_after(*variable, "NOTIFY_SOCKET=") &&
		    !text_after(*variable, "WATCHDOG_") && !is_overridden(*variable, overrides))
			VECTOR_PUSH(&variables, *variable);
	VECTOR_PUSH(&variables, NULL);
	return variables.items;
}

/* Both belong to the calling thread, and are inherited. */
static void lower_priority(void)
{
	(void)!nice(BACKGROUND_NICENESS);
	syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
		IOPRIO_CLASS_BE << IOPRIO_CLASS_SHIFT | LOWEST_IO_LEVEL);
}

static void offer_to_oom_killer(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/oom_score_adj", pid);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	(void)!file_write_all(fd, "1000", 4);
}

static void arrange_descriptors(const struct command *command, posix_spawn_file_actions_t *actions)
{
	bool passes = command->passed_fd >= 0;

	posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(actions, command->output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(actions, command->messages_fd, STDERR_FILENO);
	if (passes)
		posix_spawn_file_actions_adddup2(actions, command->passed_fd, PASSED_FD);
	posix_spawn_file_actions_addclosefrom_np(actions, PASSED_FD + passes);
}

static void *spawn(void *context)
{
	struct spawn_job *job = context;
	const struct command *command = job->command;
	const char *program = command->arguments->items[0];
	AUTO_FREE char **environment = make_environment(command->variables);
	AUTO_FREE char **arguments = xcalloc(command->arguments->count + 1, sizeof(*arguments));
	/* The scheduler can give each session an equal share, whatever its niceness. */
	short group = command->background ? POSIX_SPAWN_SETPGROUP : POSIX_SPAWN_SETSID;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	TRY(error_context(capabilities_restrict(command->capabilities), "Can't run %s", program));
	if (command->background)
		lower_priority();
	memcpy(arguments, command->arguments->items,
	       command->arguments->count * sizeof(*arguments));
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes,
				 group | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	arrange_descriptors(command, &actions);

	int failure =
		posix_spawnp(&job->pid, program, &actions, &attributes, arguments, environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = failure;
	return failure ? error_errno("Can't run %s", program) : NULL;
}

/* A thread never gets back its capabilities or its priority, so one is made for the purpose. */
struct error *command_spawn(const struct command *command, pid_t *ret)
{
	struct spawn_job job = {.command = command};
	pthread_t thread;
	void *error;

	errno = pthread_create(&thread, NULL, spawn, &job);
	if (errno)
		return error_errno("Can't run %s", command->arguments->items[0]);
	pthread_join(thread, &error);
	if (!error && command->background)
		offer_to_oom_killer(job.pid);
	*ret = job.pid;
	return error;
}
