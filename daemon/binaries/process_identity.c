#include "daemon/binaries/process_identity.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/host/task_stat.h"

#include <unistd.h>

static char *read_proc(int32_t pid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);

	return file_read_value(AT_FDCWD, path);
}

/* All zeros for a process that has gone. */
static struct task_stat read_stat(int32_t pid)
{
	AUTO_FREE char *text = read_proc(pid, "stat");
	struct task_stat stat;

	task_stat_parse(text, &stat);
	return stat;
}

bool process_exists(int32_t pid)
{
	return pid > 0 && getpgid(pid) >= 0;
}

char process_state(int32_t pid)
{
	return read_stat(pid).state;
}

static bool read_start(int32_t pid, struct process_identity *ret)
{
	struct task_stat stat = read_stat(pid);

	if (!stat.state)
		return false;
	ret->start_ticks = stat.start_ticks;
	ret->start_wall = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME) +
			  ret->start_ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	return true;
}

bool process_identity_read(int32_t pid, struct process_identity *ret)
{
	AUTO_FREE char *status = read_proc(pid, "status");
	char *users = status ? strstr(status, "\nUid:") : NULL;
	char *pids = status ? strstr(status, "\nNSpid:") : NULL;

	if (!users || !read_start(pid, ret))
		return false;
	users = strchr(users, ':') + 1;
	for (size_t i = 0; i < ARRAY_SIZE(ret->users); i++)
		ret->users[i] = (uid_t)strtoul(users, &users, 10);
	ret->own_pid = pid;
	for (pids = pids ? strchr(pids, ':') + 1 : NULL; pids && *pids == '\t';)
		ret->own_pid = (int32_t)strtol(pids + 1, &pids, 10);
	return true;
}

bool process_identity_owns(const struct process_identity *identity, uid_t owner)
{
	for (size_t i = 0; i < ARRAY_SIZE(identity->users); i++)
		if (identity->users[i] == owner)
			return true;
	return false;
}

int32_t process_copied_from(int32_t pid)
{
	struct task_stat stat = read_stat(pid);

	if (!stat.stack_start || !(stat.flags & TASK_FORKED_WITHOUT_EXEC))
		return 0;
	/* An adoptive parent, or one that has run another program since, has another stack. */
	return read_stat(stat.parent).stack_start == stat.stack_start ? stat.parent : 0;
}
