#include "daemon/binaries/process_identity.h"

#include "common/base/file.h"
#include "common/base/units.h"

#include <unistd.h>

/* In /proc/PID/stat, counted from the first after the name. */
#define START_TIME_FIELD 20

static char *read_proc(int32_t pid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);

	return file_read_value(AT_FDCWD, path);
}

static bool read_start(int32_t pid, struct process_identity *ret)
{
	AUTO_FREE char *stat = read_proc(pid, "stat");
	const char *field = stat ? strrchr(stat, ')') : NULL;

	for (int i = 0; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return false;
	ret->start_ticks = strtoull(field, NULL, 10);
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
