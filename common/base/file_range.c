#include "common/base/file_range.h"

#include <errno.h>
#include <unistd.h>

struct error *file_read_range(int fd, void *out, size_t size, uint64_t offset)
{
	if (offset > INT64_MAX - size)
		return error_new(ERROR_FAILED, "The file ends too early.");
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)out + done, size - done, (off_t)(offset + done));

		if (got == 0)
			return error_new(ERROR_FAILED, "The file ends too early.");
		if (got < 0 && errno != EINTR)
			return error_errno("Can't read the file");
		if (got > 0)
			done += (size_t)got;
	}
	return NULL;
}
