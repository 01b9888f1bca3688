/* What a fuzz target defines, and two ways to hand its input to a parser. */
#pragma once

#include "common/base/file.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, for the caller to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
	return xstrndup(size ? (const char *)data : "", size);
}

/* The input as a file in memory, for the caller to close. Its path is /proc/self/fd/N. */
static inline int fuzz_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (fd < 0 || !file_write_at(fd, data, size, 0))
		abort();
	return fd;
}
