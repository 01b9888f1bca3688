#include "daemon/control/listener.h"

#include "common/base/file.h"

#include <errno.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define KNOCKS 50
#define KNOCK_PAUSE_US 20000

struct error *listener_inherit(struct listener *ret)
{
	int count = sd_listen_fds(true), fd = SD_LISTEN_FDS_START;

	*ret = (struct listener){.fd = -1};
	if (count == 0)
		return NULL;
	if (count != 1 || sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0)
		return error_hint(
			error_new(ERROR_FAILED, "Can't use the descriptors in LISTEN_FDS."),
			"Pass one listening Unix stream socket.");
	if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return error_errno("Can't use the socket in LISTEN_FDS");
	ret->fd = fd;
	return NULL;
}

static int socket_new(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/*
 * The errno with which connecting fails, or 0 if something keeps listening. A child that a killed
 * daemon had just started can hold its socket for a moment longer than its lock.
 */
static int knock(const struct sockaddr_un *address)
{
	for (int attempt = 0; attempt < KNOCKS; attempt++) {
		AUTO_CLOSE int fd = socket_new();

		if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
		    errno != EAGAIN)
			return errno;
		usleep(KNOCK_PAUSE_US);
	}
	return 0;
}

static struct error *remove_dead_socket(const struct sockaddr_un *address)
{
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return NULL;
	if (!S_ISSOCK(status.st_mode))
		return error_hint(error_new(ERROR_FAILED, "%s exists and is not a socket.", path),
				  "Choose another --socket.");
	errno = knock(address);
	if (!errno)
		return error_hint(error_new(ERROR_BUSY, "Another program listens on %s.", path),
				  "Stop it, or choose another --socket.");
	if (errno != ECONNREFUSED)
		return error_errno("Can't tell whether %s is in use", path);
	if (unlink(path) < 0)
		return error_errno("Can't replace the socket %s", path);
	return NULL;
}

/* The socket's own mode guards it, so anyone may pass through its directory. */
static struct error *make_directory_of(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	mode_t mask = umask(022);
	struct error *error = directory_make(AT_FDCWD, dirname(copy), 0755);

	umask(mask);
	return error;
}

struct error *listener_bind(struct listener *listener, const char *path,
			    const struct access_group *group)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct stat status;

	if (strlen(path) >= sizeof(address.sun_path))
		return error_hint(error_new(ERROR_FAILED,
					    "The socket's path %s is longer than %zu bytes.", path,
					    sizeof(address.sun_path) - 1),
				  "Choose a shorter --socket.");
	memcpy(address.sun_path, path, strlen(path));
	TRY(make_directory_of(path));
	TRY(remove_dead_socket(&address));

	listener->fd = socket_new();
	if (listener->fd < 0 ||
	    bind(listener->fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    lstat(path, &status) < 0)
		return error_errno("Can't create the socket %s", path);
	listener->path = xstrdup(path);
	listener->device = status.st_dev;
	listener->inode = status.st_ino;

	/* Only root and the group's members can give a file to it. */
	if (group->exists && lchown(path, (uid_t)-1, group->id) < 0 && errno != EPERM)
		return error_errno("Can't give %s to the group '%s'", path, group->name);
	if (chmod(path, 0660) < 0 || listen(listener->fd, SOMAXCONN) < 0)
		return error_errno("Can't listen on %s", path);
	return NULL;
}

void listener_close(struct listener *listener)
{
	struct stat status;

	if (listener->path && lstat(listener->path, &status) == 0 &&
	    status.st_dev == listener->device && status.st_ino == listener->inode)
		unlink(listener->path);
	free(MOVE(listener->path));
	fd_close(&listener->fd);
}
