#include "daemon/storage/storage.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/protocol/options.h"
#include "daemon/storage/file_info.h"

#include <errno.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define STATE_SUFFIX ".json"
#define STATE_LIMIT (16 * MIB)
#define CACHE_SUFFIX ".files"
#define CACHE_LIMIT GIB
#define TRIAL_NAME ".trial"
#define TRIAL_SIZE (256 * KIB)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
/* A child that a killed daemon had just forked holds the lock until its exec. */
#define LOCK_ATTEMPTS 20
#define LOCK_PAUSE_US 10000

static struct access_group find_group(const char *name)
{
	const struct group *entry = name ? getgrnam(name) : NULL;

	return (struct access_group){
		.name = xstrdup(name),
		.exists = entry != NULL,
		.id = entry ? entry->gr_gid : 0,
	};
}

/* Lets the group read the directory, if the daemon can give it away, and nobody else. */
static struct error *guard_directory(const struct access_group *group, int fd, const char *path)
{
	mode_t mode = 0700;

	if (group->exists && fchown(fd, (uid_t)-1, group->id) == 0)
		/* A sandbox may forbid the set-group-id bit, so it is set only where needed. */
		mode = group->id == getegid() ? 0750 : 0750 | S_ISGID;
	if (fchmod(fd, mode) < 0)
		return error_errno("Can't set the permissions of %s", path);
	return NULL;
}

static struct error *open_directory(const char *path, int *ret_fd)
{
	TRY(directory_make(AT_FDCWD, path, 0750));
	*ret_fd = open(path, DIRECTORY_FLAGS);
	return *ret_fd < 0 ? error_errno("Can't open the directory %s", path) : NULL;
}

static struct error *open_guarded(const struct storage *storage, const char *name, int *ret_fd)
{
	AUTO_FREE char *path = xasprintf("%s/%s", storage->path, name);

	TRY(open_directory(path, ret_fd));
	return guard_directory(&storage->group, *ret_fd, path);
}

/* A directory that was there already may serve other purposes, so it keeps its permissions. */
static struct error *open_top(struct storage *storage, const char *path)
{
	bool fresh = access(path, F_OK) < 0;
	AUTO_CLOSE int fd = -1;

	TRY(open_directory(path, &fd));
	storage->path = realpath(path, NULL);
	if (!storage->path)
		return error_errno("Can't resolve %s", path);
	return fresh ? guard_directory(&storage->group, fd, path) : NULL;
}

static struct error *take_lock(struct storage *storage)
{
	AUTO_FREE char *path = xasprintf("%s/sessions", storage->path);

	TRY(open_directory(path, &storage->sessions_fd));
	for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
		if (flock(storage->sessions_fd, LOCK_EX | LOCK_NB) == 0)
			return guard_directory(&storage->group, storage->sessions_fd, path);
		if (errno != EWOULDBLOCK)
			return error_errno("Can't lock %s", path);
		usleep(LOCK_PAUSE_US);
	}
	return error_hint(error_new(ERROR_BUSY, "Another tracerd is using %s.", storage->path),
			  "Stop it, or choose another --data-dir.");
}

struct error *storage_open(const char *path, const char *group, struct storage **ret)
{
	AUTO(storage_close) struct storage *storage = NEW(struct storage);
	AUTO_CLOSE int store_fd = -1;

	storage->sessions_fd = storage->state_fd = -1;
	storage->group = find_group(group);
	TRY(open_top(storage, path));
	TRY(take_lock(storage));
	TRY(open_guarded(storage, "state", &storage->state_fd));
	TRY(open_guarded(storage, "binaries", &store_fd));
	storage->store_path = xasprintf("%s/binaries", storage->path);
	*ret = MOVE(storage);
	return NULL;
}

void storage_close(struct storage *storage)
{
	fd_close(&storage->sessions_fd);
	fd_close(&storage->state_fd);
	free(storage->group.name);
	free(storage->store_path);
	free(storage->path);
	free(storage);
}

static void add_session_name(struct strings *out, const char *name)
{
	AUTO(error_free) struct error *error = session_name_check(name);

	if (!error && !strings_contain(out, name))
		strings_add(out, name);
}

struct error *storage_list_sessions(const struct storage *storage, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings directories = {0};
	AUTO_CLEAR(strings_clear) struct strings states = {0};

	TRY(directory_list(storage->sessions_fd, ".", &directories));
	TRY(directory_list(storage->state_fd, ".", &states));
	VECTOR_EACH(name, &directories)
		add_session_name(out, *name);
	VECTOR_EACH(name, &states)
		if (text_ends_with(*name, STATE_SUFFIX)) {
			(*name)[strlen(*name) - strlen(STATE_SUFFIX)] = '\0';
			add_session_name(out, *name);
		}
	return NULL;
}

static struct error *open_session(const struct storage *storage, const char *session, int *ret_fd)
{
	*ret_fd = openat(storage->sessions_fd, session, DIRECTORY_FLAGS | O_NOFOLLOW);
	return *ret_fd < 0 ? error_errno("Can't open %s/sessions/%s", storage->path, session)
			   : NULL;
}

struct error *storage_open_session(const struct storage *storage, const char *session, int *ret_fd)
{
	if (mkdirat(storage->sessions_fd, session, 0750) < 0 && errno != EEXIST)
		return error_errno("Can't create %s/sessions/%s", storage->path, session);
	return open_session(storage, session, ret_fd);
}

struct error *storage_remove_session(const struct storage *storage, const char *session)
{
	AUTO_FREE char *state = xasprintf("%s" STATE_SUFFIX, session);
	AUTO_FREE char *cache = xasprintf("%s" CACHE_SUFFIX, session);

	TRY(directory_remove(storage->state_fd, cache));
	TRY(directory_remove(storage->sessions_fd, session));
	return directory_remove(storage->state_fd, state);
}

void storage_abandon_session(const struct storage *storage, const char *session)
{
	unlinkat(storage->sessions_fd, session, AT_REMOVEDIR);
}

struct error *storage_list_files(const struct storage *storage, const char *session,
				 struct strings *out)
{
	return directory_list(storage->sessions_fd, session, out);
}

char *storage_file_path(const struct storage *storage, const char *session, const char *file)
{
	return xasprintf("%s/sessions/%s/%s", storage->path, session, file);
}

struct error *storage_open_file(const struct storage *storage, const char *session,
				const char *file, int *ret_fd)
{
	AUTO_CLOSE int dir_fd = -1;
	struct stat status;
	uint64_t sequence;
	bool is_open;

	if (strchr(file, '/') || !file_name_parse(file, &sequence, &is_open))
		return error_hint(
			error_new(ERROR_INVALID_REQUEST, "'%s' is not a recording's name.", file),
			"Give a name that Files lists.");
	TRY(open_session(storage, session, &dir_fd));

	AUTO_CLOSE int fd = openat(dir_fd, file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno("Can't open %s of session '%s'", file, session);
	if (!S_ISREG(status.st_mode))
		return error_new(ERROR_FAILED, "%s of session '%s' is not a regular file.", file,
				 session);
	*ret_fd = MOVE_FD(fd);
	return NULL;
}

struct error *storage_remove_file(const struct storage *storage, const char *session,
				  const char *file)
{
	AUTO_FREE char *path = xasprintf("%s/%s", session, file);

	if (unlinkat(storage->sessions_fd, path, 0) < 0 && errno != ENOENT)
		return error_errno("Can't delete %s", file);
	return NULL;
}

struct error *storage_read_state(const struct storage *storage, const char *session,
				 struct buffer *out)
{
	AUTO_FREE char *name = xasprintf("%s" STATE_SUFFIX, session);

	return file_read(storage->state_fd, name, STATE_LIMIT, out);
}

struct error *storage_write_state(const struct storage *storage, const char *session,
				  const char *text)
{
	AUTO_FREE char *name = xasprintf("%s" STATE_SUFFIX, session);

	return file_replace(storage->state_fd, name, text, strlen(text), 0640);
}

struct error *storage_read_archive_cache(const struct storage *storage, const char *session,
					 struct buffer *out)
{
	AUTO_FREE char *name = xasprintf("%s" CACHE_SUFFIX, session);

	return file_read(storage->state_fd, name, CACHE_LIMIT, out);
}

struct error *storage_write_archive_cache(const struct storage *storage, const char *session,
					  const struct buffer *bytes)
{
	AUTO_FREE char *name = xasprintf("%s" CACHE_SUFFIX, session);

	return file_replace(storage->state_fd, name, bytes->data, bytes->size, 0640);
}

uint64_t storage_free_space(const struct storage *storage)
{
	struct statvfs status;

	/* Some file systems, such as ramfs, have no size. */
	if (fstatvfs(storage->sessions_fd, &status) < 0 || !status.f_blocks)
		return UINT64_MAX;
	return (uint64_t)status.f_bavail * status.f_frsize;
}

struct error *storage_try_writing(const struct storage *storage)
{
	AUTO_FREE void *zeros = xcalloc(1, TRIAL_SIZE);
	struct error *error = file_replace(storage->state_fd, TRIAL_NAME, zeros, TRIAL_SIZE, 0600);

	unlinkat(storage->state_fd, TRIAL_NAME, 0);
	return error;
}
