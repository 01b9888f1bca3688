#include "daemon/waits/thread_status.h"

#include "common/host/cgroup.h"
#include "daemon/events/procfs.h"

#include <sys/stat.h>

bool thread_status_read(const struct host *host, int32_t tid, struct thread_status *ret)
{
	struct task_stat stat;

	if (!procfs_stat(host, tid, &stat) || strchr("XZ", stat.state))
		return false;
	ret->state = stat.state == 'R'	 ? WAIT_RUNNABLE
		     : stat.state == 'D' ? WAIT_DISK
					 : WAIT_SLEEPING;
	ret->cpu = stat.cpu;
	return true;
}

uint64_t thread_cgroup_id(const struct host *host, int32_t tid)
{
	AUTO_FREE char *path = procfs_cgroup_of(host, tid);
	AUTO_FREE char *directory = NULL;
	AUTO(error_free)
	struct error *error = path ? host_cgroup_directory(host, path, &directory) : NULL;
	struct stat status;

	return directory && stat(directory, &status) == 0 ? status.st_ino : 0;
}
