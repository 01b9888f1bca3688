#include "daemon/binaries/process_identity.h"

#include "common/base/file.h"
#include "common/base/units.h"

#include <unistd.h>

/* In /proc/PID/stat, counted from the first after the name. */
#define PARENT_FIELD 2
#define FLAGS_FIELD 7
#define START_TIME_FIELD 20
#define STACK_START_FIELD 26

#define FORKED_WITHOUT_EXEC 0x40 /* the kernel's PF_FORKNOEXEC */

static char *read_proc(int32_t pid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);

	return file_read_value(AT_FDCWD, path);
}

/* 0 where there is none. `stat` may be NULL. */
static uint64_t stat_field(const char *stat, int number)
{
	const char *field = stat ? strrchr(stat, ')') : NULL;

	for (int i = 0; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

bool process_exists(int32_t pid)
{
	return pid > 0 && getpgid(pid) >= 0;
}

char process_state(int32_t pid)
{
	AUTO_FREE char *stat = read_proc(pid, "stat");
	const char *name_end = stat ? strrchr(stat, ')') : NULL;

	return name_end && name_end[1] ? name_end[2] : '\0';
}

static bool read_start(int32_t pid, struct process_identity *ret)
{
	AUTO_FREE char *stat = read_proc(pid, "stat");

	if (!stat)
		return false;
	ret->start_ticks = stat_field(stat, START_TIME_FIELD);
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
	AUTO_FREE char *stat = read_proc(pid, "stat");
	int32_t parent = (int32_t)stat_field(stat, PARENT_FIELD);
	uint64_t stack = stat_field(stat, STACK_START_FIELD);

	if (!stack || !(stat_field(stat, FLAGS_FIELD) & FORKED_WITHOUT_EXEC))
		return 0;

	/* An adoptive parent, or one that has run another program since, has another stack. */
	AUTO_FREE char *parents_stat = read_proc(parent, "stat");

	return stat_field(parents_stat, STACK_START_FIELD) == stack ? parent : 0;
}
