#include "common/binaries/beneath.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <sys/stat.h>

int beneath_find(int dir_fd, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	AUTO_CLOSE int fd = -1;

	errno = ENOENT;
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		if (text_equal(name, "..")) {
			errno = ELOOP;
			return -1;
		}

		AUTO_CLOSE int parent = MOVE_FD(fd);

		fd = openat(parent < 0 ? dir_fd : parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0)
			return -1;
	}
	return MOVE_FD(fd);
}

int beneath_reopen(int path_fd, int flags)
{
	struct stat status;
	char path[32];

	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISLNK(status.st_mode) ? ELOOP : EINVAL;
		return -1;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	/* Without O_NONBLOCK, the holder of a lease could make this wait. */
	return open(path, flags | O_NONBLOCK | O_CLOEXEC);
}

int beneath_open(int dir_fd, const char *path, int flags)
{
	AUTO_CLOSE int fd = beneath_find(dir_fd, path);

	return beneath_reopen(fd, flags);
}
