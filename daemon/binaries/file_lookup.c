#include "daemon/binaries/file_lookup.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/binaries/beneath.h"
#include "common/binaries/identity.h"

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

/* File times lag behind the clock, by up to a second on the coarsest file systems. */
#define FILE_TIME_SLACK (1100 * NS_PER_MS)

bool file_is_untouched(const struct stat *a, const struct stat *b)
{
	return file_version(a) == file_version(b) &&
	       timespec_to_ns(a->st_ctim) == timespec_to_ns(b->st_ctim);
}

bool file_status_cached(int fd, struct stat *ret)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) < 0)
		return false;
	*ret = (struct stat){
		.st_dev = makedev(status.stx_dev_major, status.stx_dev_minor),
		.st_ino = status.stx_ino,
		.st_mode = status.stx_mode,
		.st_uid = status.stx_uid,
		.st_size = (off_t)status.stx_size,
		.st_blocks = (blkcnt_t)status.stx_blocks,
		.st_mtim = {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec},
		.st_ctim = {status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec},
	};
	return true;
}

/* Takes the descriptor. */
static struct found_file with_status(int fd)
{
	struct found_file file = {.fd = fd};

	if (fd >= 0 && !file_status_cached(fd, &file.status))
		fd_close(&file.fd);
	return file;
}

static int find_in_proc(int32_t pid, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, O_PATH | O_CLOEXEC);
}

struct found_file path_lookup(int32_t pid, const char *path)
{
	if (!pid)
		return with_status(open(path, O_PATH | O_CLOEXEC));

	AUTO_CLOSE int root = find_in_proc(pid, "root");

	return with_status(root < 0 ? -1 : beneath_resolve(root, path));
}

struct found_file name_lookup(int dir_fd, const char *name)
{
	return with_status(beneath_find(dir_fd, name));
}

static struct found_file find_cached(int dir_fd, const char *path, uint64_t resolve)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve | RESOLVE_CACHED};
	int fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));

	/* Kernels before 5.12 refuse the call, and leave every lookup to a reader. */
	if (fd < 0 && errno != ENOENT)
		errno = EAGAIN;
	return with_status(fd);
}

struct found_file path_lookup_cached(int32_t pid, const char *path)
{
	if (!pid)
		return find_cached(AT_FDCWD, path, RESOLVE_NO_MAGICLINKS);

	AUTO_CLOSE int root = find_in_proc(pid, "root");

	return root < 0 ? with_status(-1)
			: find_cached(root, path, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

struct found_file name_lookup_cached(int dir_fd, const char *name)
{
	return find_cached(dir_fd, name, RESOLVE_NO_SYMLINKS);
}

static bool has_recorded_numbers(const struct stat *status, const struct mmap_record *mmap)
{
	return status->st_dev == makedev(mmap->device_major, mmap->device_minor) &&
	       status->st_ino == mmap->inode;
}

/* These two tell stat of another device, and overlayfs adds high bits to inodes. */
static bool has_translated_numbers(const struct found_file *file, const struct mmap_record *mmap)
{
	struct statfs system;

	return major(file->status.st_dev) == 0 &&
	       (uint32_t)file->status.st_ino == (uint32_t)mmap->inode &&
	       fstatfs(file->fd, &system) == 0 &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

/* An inode's number is soon given to a new file, which a file older than the mapping is not. */
static bool may_be_successor(const struct stat *status, const struct mapping_lookup *lookup)
{
	return lookup->mmap.inode_generation &&
	       timespec_to_ns(status->st_ctim) + FILE_TIME_SLACK > lookup->wall_time;
}

static bool has_recorded_generation(int path_fd, const struct mmap_record *mmap)
{
	AUTO_CLOSE int fd = beneath_reopen(path_fd, O_RDONLY);
	long generation = 0;

	return fd >= 0 && (ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
			   (uint32_t)generation == (uint32_t)mmap->inode_generation);
}

/* A time in the future is another clock's. */
static bool was_rewritten(const struct stat *status, const struct mapping_lookup *lookup)
{
	uint64_t changed = timespec_to_ns(status->st_ctim);

	return lookup->wall_time && changed > lookup->wall_time &&
	       changed <= clock_now(CLOCK_REALTIME);
}

static bool keep_if_mapped(struct found_file *file, const struct mapping_lookup *lookup)
{
	const struct mmap_record *mmap = &lookup->mmap;

	if (file->fd >= 0 && S_ISREG(file->status.st_mode) &&
	    (has_recorded_numbers(&file->status, mmap) || has_translated_numbers(file, mmap)) &&
	    (!may_be_successor(&file->status, lookup) || has_recorded_generation(file->fd, mmap)))
		return true;
	fd_close(&file->fd);
	return false;
}

struct found_file mapping_lookup(const struct mapping_lookup *lookup)
{
	const struct mmap_record *mmap = &lookup->mmap;
	const int32_t roots[] = {mmap->pid, 0, lookup->neighbour};
	struct found_file file;
	char range[64];

	/* map_files takes a capability. Without it, exe still leads to a deleted program. */
	snprintf(range, sizeof(range), "map_files/%" PRIx64 "-%" PRIx64, mmap->start,
		 mmap->start + mmap->length);

	const char *const links[] = {range, "exe"};

	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		file = with_status(find_in_proc(mmap->pid, links[i]));
		file.is_mapped = true;
		if (keep_if_mapped(&file, lookup))
			return file;
	}
	for (size_t i = 0; i < ARRAY_SIZE(roots) - !lookup->neighbour; i++) {
		file = path_lookup(roots[i], mmap->path);
		file.is_mapped = i == 0;
		if (keep_if_mapped(&file, lookup))
			break;
	}
	if (file.fd >= 0 && was_rewritten(&file.status, lookup))
		fd_close(&file.fd);
	errno = ENOENT;
	return file;
}

struct found_file mapping_lookup_cached(const struct mapping_lookup *lookup,
					const struct stat *known)
{
	const int32_t roots[] = {lookup->mmap.pid, 0, lookup->neighbour};
	struct found_file file = {.fd = -1};

	for (size_t i = 0; file.fd < 0 && i < ARRAY_SIZE(roots) - !lookup->neighbour; i++) {
		file = path_lookup_cached(roots[i], lookup->mmap.path);
		file.is_mapped = i == 0;

		const struct stat *status = &file.status;
		bool is_certain =
			(known && file_is_untouched(status, known)) ||
			(S_ISREG(status->st_mode) && has_recorded_numbers(status, &lookup->mmap) &&
			 !may_be_successor(status, lookup));

		if (!is_certain || was_rewritten(status, lookup))
			fd_close(&file.fd);
	}
	return file;
}
