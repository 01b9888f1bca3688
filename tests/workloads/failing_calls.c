/*
 * A library to preload, which makes one call fail. The file that $FAILING_CALLS names holds a
 * struct order, which the test sets while the program runs.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct order {
	atomic_int countdown; /* the call that brings it to 0 fails */
	int number;	      /* its errno */
	char call[32];
};

static struct order *order;

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

__attribute__((constructor)) static void read_order(void)
{
	const char *path = getenv("FAILING_CALLS");
	int fd = path ? open64(path, O_RDWR) : -1;

	if (fd < 0)
		return;
	order = mmap64(NULL, sizeof(*order), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

static bool fails(const char *call)
{
	if (!order || order->countdown <= 0 || strcmp(order->call, call) != 0 || --order->countdown)
		return false;
	errno = order->number;
	return true;
}

/* Sockets, pipes and the log are not the disk. */
static bool write_fails(int fd)
{
	struct stat status;

	return fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       fails("write");
}

#define LAST_ARGUMENT(type, after)                                                                 \
	({                                                                                         \
		va_list rest;                                                                      \
		va_start(rest, after);                                                             \
		type value = va_arg(rest, type);                                                   \
		va_end(rest);                                                                      \
		value;                                                                             \
	})

int open64(const char *path, int flags, ...)
{
	return fails("open") ? -1 : REAL(open64)(path, flags, LAST_ARGUMENT(mode_t, flags));
}

int openat64(int dir_fd, const char *path, int flags, ...)
{
	return fails("open") ? -1
			     : REAL(openat64)(dir_fd, path, flags, LAST_ARGUMENT(mode_t, flags));
}

ssize_t write(int fd, const void *data, size_t size)
{
	return write_fails(fd) ? -1 : REAL(write)(fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
	return write_fails(fd) ? -1 : REAL(pwrite64)(fd, data, size, offset);
}

int fsync(int fd)
{
	return fails("fsync") ? -1 : REAL(fsync)(fd);
}

int fdatasync(int fd)
{
	return fails("fsync") ? -1 : REAL(fdatasync)(fd);
}

int renameat(int from_fd, const char *from, int to_fd, const char *to)
{
	return fails("rename") ? -1 : REAL(renameat)(from_fd, from, to_fd, to);
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	return fd >= 0 && fails("mmap")
		       ? MAP_FAILED
		       : REAL(mmap64)(address, size, protection, flags, fd, offset);
}

long syscall(long number, ...)
{
	long words[6];
	va_list rest;

	va_start(rest, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	if (number == SYS_perf_event_open && fails("perf_event_open"))
		return -1;
	return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
