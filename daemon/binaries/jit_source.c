#include "daemon/binaries/jit_source.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/binaries/beneath.h"
#include "common/binaries/identity.h"
#include "common/binaries/jit.h"
#include "daemon/binaries/process_identity.h"
#include "daemon/binaries/target_files.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define COPY_SIZE_MAX GIB
#define PIECE_SIZE (256 * KIB)
#define LANDMARK_SIZE 64
/* File times and a process's start are both coarse. */
#define CLOCK_SLACK NS_PER_S

struct jit_source {
	/* These never change. */
	struct build_id id;
	bool is_dump, hold;
	struct mmap_record mapping;
	uint64_t start_ticks; /* of the process; 0 if it had gone before it was seen */

	struct process_identity process;
	int directory_fd; /* the process's /tmp, where a map may appear at any time */
	int fd;

	uint64_t consumed; /* bytes of the file */
	uint64_t copied;   /* bytes of the copy */
	uint64_t looked; /* CLOCK_MONOTONIC: whatever is not yet consumed was written after this */
	bool unsynced;
	/* The last bytes consumed. A JVM writes its whole map anew each time that it is asked. */
	char landmark[LANDMARK_SIZE];
	size_t landmark_size;
};

/* False if it has gone. It may have become another user since it was last seen. */
static bool refresh_process(struct jit_source *source)
{
	struct process_identity now;

	if (!process_identity_read(source->mapping.pid, &now) ||
	    now.start_ticks != source->start_ticks)
		return false;
	source->process = now;
	return true;
}

/* Not another user's file, nor one that an earlier process with that pid has left. */
static bool belongs_to_process(const struct jit_source *source, const struct stat *status)
{
	return process_identity_owns(&source->process, status->st_uid) &&
	       timespec_to_ns(status->st_mtim) + CLOCK_SLACK >= source->process.start_wall;
}

static void open_dump(struct jit_source *source)
{
	struct mapped_file file = mapped_file_open(&source->mapping, 0, 0);
	AUTO_CLOSE int fd = file.fd;

	if (fd >= 0 && belongs_to_process(source, &file.status))
		source->fd = MOVE_FD(fd);
}

/* A process loses its root as it ends, before it is reaped. Ours may have been the same. */
static int find_map_directory(struct jit_source *source)
{
	if (source->start_ticks && refresh_process(source)) {
		int fd = target_find(source->mapping.pid, "/tmp");

		if (fd >= 0 || (errno != ENOENT && errno != ESRCH))
			return fd;
	}
	return source->process.own_pid == source->mapping.pid ? target_find(0, "/tmp") : -1;
}

/* Keeps the one that it has, unless there is another under the name. */
static void open_map(struct jit_source *source)
{
	AUTO_FREE char *name = xasprintf("perf-%d.map", source->process.own_pid);
	struct stat status, held;

	if (source->directory_fd < 0)
		source->directory_fd = find_map_directory(source);

	AUTO_CLOSE int found = beneath_find(source->directory_fd, name);

	if (found < 0 || fstat(found, &status) < 0 ||
	    (source->fd >= 0 && fstat(source->fd, &held) == 0 && held.st_ino == status.st_ino))
		return;
	/* Once the process has gone, a second file of that name is its successor's. */
	if (!refresh_process(source) && source->fd >= 0)
		return;
	if (belongs_to_process(source, &status)) {
		fd_close(&source->fd);
		source->fd = beneath_reopen(found, O_RDONLY);
	}
}

static void open_file(struct jit_source *source)
{
	if (!source->is_dump)
		open_map(source);
	else if (source->fd < 0)
		open_dump(source);
}

struct jit_source *jit_source_new(bool is_dump, const struct mmap_record *mmap, uint64_t wall_time,
				  bool hold)
{
	struct jit_source *source = NEW(struct jit_source);
	uid_t user = geteuid();
	const uint64_t unique[] = {(uint64_t)mmap->pid, (uintptr_t)source, (uint64_t)getpid(),
				   clock_now(CLOCK_REALTIME), clock_now(CLOCK_MONOTONIC)};

	source->id = build_id_from_contents(unique, sizeof(unique));
	source->is_dump = is_dump;
	source->hold = hold;
	source->mapping = *mmap;
	source->mapping.path = xstrdup(mmap->path);
	source->directory_fd = source->fd = -1;
	/* For a process that has gone, only a fresh file of the daemon's own user will do. */
	if (!process_identity_read(mmap->pid, &source->process))
		source->process = (struct process_identity){
			.own_pid = mmap->pid,
			.users = {user, user, user, user},
			.start_wall = wall_time ? wall_time : clock_now(CLOCK_REALTIME),
		};
	source->start_ticks = source->process.start_ticks;
	if (hold)
		open_file(source);
	return source;
}

void jit_source_free(struct jit_source *source)
{
	if (!source)
		return;
	fd_close(&source->fd);
	fd_close(&source->directory_fd);
	free((char *)source->mapping.path);
	free(source);
}

struct build_id jit_source_id(const struct jit_source *source)
{
	return source->id;
}

size_t jit_source_descriptors(const struct jit_source *source)
{
	return source->hold ? 2 - source->is_dump : 0;
}

bool jit_source_continues(const struct jit_source *old, const struct jit_source *latest)
{
	return !latest->start_ticks || latest->start_ticks == old->start_ticks;
}

static bool still_has_landmark(const struct jit_source *source)
{
	char now[LANDMARK_SIZE];

	return pread(source->fd, now, source->landmark_size,
		     (off_t)(source->consumed - source->landmark_size)) ==
		       (ssize_t)source->landmark_size &&
	       memcmp(now, source->landmark, source->landmark_size) == 0;
}

static struct error *append(struct jit_source *source, int copy_fd, const void *data, size_t size)
{
	if (source->copied + size > COPY_SIZE_MAX)
		return error_new(ERROR_FAILED, "It is larger than %s.",
				 size_format(COPY_SIZE_MAX).text);
	if (!file_write_at(copy_fd, data, size, source->copied))
		return error_errno("Can't write to the binary store");
	source->copied += size;
	source->unsynced = true;
	return NULL;
}

static struct error *copy_new_part(struct jit_source *source, int copy_fd)
{
	AUTO_FREE char *piece = xmalloc(PIECE_SIZE);
	bool wants_mark = !source->is_dump && source->looked;

	if (!still_has_landmark(source)) {
		/* A dump is a plain copy, and one that has been rewritten is another process's. */
		if (source->is_dump)
			return NULL;
		source->consumed = source->landmark_size = 0;
	}
	for (ssize_t got;
	     (got = pread(source->fd, piece, PIECE_SIZE, (off_t)source->consumed)) > 0;) {
		const char *last =
			source->is_dump ? piece + got - 1 : memrchr(piece, '\n', (size_t)got);

		if (!last)
			break;
		if (wants_mark) {
			AUTO_FREE char *mark =
				xasprintf("%c%" PRIu64 "\n", JIT_MAP_MARK, source->looked);

			TRY(append(source, copy_fd, mark, strlen(mark)));
			wants_mark = false;
		}

		size_t size = (size_t)(last - piece) + 1;

		TRY(append(source, copy_fd, piece, size));
		source->consumed += size;
		source->landmark_size = MIN(size, LANDMARK_SIZE);
		memcpy(source->landmark, last + 1 - source->landmark_size, source->landmark_size);
	}
	return NULL;
}

/* Starts anew where the copy has been removed while nothing needed it. */
static struct error *open_copy(struct jit_source *source, struct store *store, int *ret_fd)
{
	enum store_item item = source->is_dump ? STORE_JIT_DUMP : STORE_JIT_MAP;
	AUTO_CLOSE int fd = store_open_item(store, &source->id, item);

	if (fd < 0 && errno == ENOENT) {
		source->consumed = source->copied = source->looked = source->landmark_size = 0;
		TRY(store_add_bytes(store, &source->id, item, NULL, 0));
		fd = store_open_item(store, &source->id, item);
	}
	*ret_fd = beneath_reopen(fd, O_WRONLY);
	return *ret_fd < 0 ? error_errno("Can't open its copy in the binary store") : NULL;
}

struct error *jit_source_follow(struct jit_source *source, struct store *store, bool durable)
{
	AUTO_CLOSE int copy_fd = -1;
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	TRY(open_copy(source, store, &copy_fd));
	open_file(source);

	struct error *error = source->fd < 0 ? NULL : copy_new_part(source, copy_fd);

	if (!source->hold) {
		fd_close(&source->fd);
		fd_close(&source->directory_fd);
	}
	TRY(error);
	source->looked = now;
	if (durable && source->unsynced && fdatasync(copy_fd) < 0)
		return error_errno("Can't write to the binary store");
	source->unsynced &= !durable;
	return NULL;
}
