#include "daemon/binaries/target_files.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/binaries/beneath.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

uint64_t timespec_to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

bool file_has_same_contents(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       timespec_to_ns(a->st_mtim) == timespec_to_ns(b->st_mtim);
}

bool file_is_untouched(const struct stat *a, const struct stat *b)
{
	return file_has_same_contents(a, b) &&
	       timespec_to_ns(a->st_ctim) == timespec_to_ns(b->st_ctim);
}

static int find_in_proc(int32_t pid, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, O_PATH | O_CLOEXEC);
}

int target_find(int32_t pid, const char *path)
{
	if (!pid)
		return open(path, O_PATH | O_CLOEXEC);

	AUTO_CLOSE int root = find_in_proc(pid, "root");
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (root < 0)
		return -1;

	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	/* Where the kernel can't keep links inside the root, none is followed. */
	return fd < 0 && errno != ENOENT ? beneath_find(root, path) : fd;
}

bool target_exists(int32_t pid)
{
	return pid > 0 && getpgid(pid) >= 0;
}

static bool is_recorded_inode(int fd, const struct stat *status, const struct mmap_record *mmap)
{
	struct statfs system;
	long generation = 0;

	if (status->st_dev == makedev(mmap->device_major, mmap->device_minor)) {
		if (status->st_ino != mmap->inode)
			return false;
	} else if (fstatfs(fd, &system) < 0 || major(status->st_dev) != 0 ||
		   (system.f_type != OVERLAYFS_SUPER_MAGIC && system.f_type != BTRFS_SUPER_MAGIC) ||
		   (uint32_t)status->st_ino != (uint32_t)mmap->inode) {
		/* These two tell stat of another device, and overlayfs adds high bits to inodes. */
		return false;
	}
	/* A number is soon given to a new file; the generation tells them apart. */
	return !mmap->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == (uint32_t)mmap->inode_generation;
}

/* Takes `path_fd`. */
static bool try_candidate(int path_fd, const struct mmap_record *mmap, struct mapped_file *ret)
{
	AUTO_CLOSE int found = path_fd;
	AUTO_CLOSE int fd = beneath_reopen(found, O_RDONLY);

	if (fd < 0 || fstat(fd, &ret->status) < 0 || !is_recorded_inode(fd, &ret->status, mmap))
		return false;
	ret->fd = MOVE_FD(fd);
	return true;
}

struct mapped_file mapped_file_open(const struct mmap_record *mmap, uint64_t wall_time,
				    int32_t neighbour)
{
	struct mapped_file file = {.fd = -1};
	const int32_t roots[] = {mmap->pid, 0, neighbour};
	char range[64];

	/* map_files takes a capability. Without it, exe still leads to a deleted program. */
	snprintf(range, sizeof(range), "map_files/%" PRIx64 "-%" PRIx64, mmap->start,
		 mmap->start + mmap->length);
	file.is_mapped = try_candidate(find_in_proc(mmap->pid, range), mmap, &file) ||
			 try_candidate(find_in_proc(mmap->pid, "exe"), mmap, &file);
	if (file.is_mapped)
		return file;
	for (size_t i = 0; file.fd < 0 && i < ARRAY_SIZE(roots) - !neighbour; i++)
		if (try_candidate(target_find(roots[i], mmap->path), mmap, &file))
			file.is_mapped = i == 0;

	/* It may have been rewritten since it ran. A time in the future is another clock's. */
	uint64_t changed = timespec_to_ns(file.status.st_ctim);

	if (wall_time && changed > wall_time && changed <= clock_now(CLOCK_REALTIME))
		fd_close(&file.fd);
	return file;
}
