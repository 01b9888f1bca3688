#include "common/perfdata/reader_input.h"

#include "common/base/file.h"
#include "common/base/units.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* No header or feature section comes near this, and a sparse file can claim any size. */
#define SECTION_SIZE_MAX (256 * MIB)
#define SPOOL_STEP (256 * KIB)
#define WINDOW_SIZE (4 * KIB)

void reader_input_init(struct reader_input *input, int fd, const char *name)
{
	struct stat status;
	bool seekable = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);

	*input = (struct reader_input){
		.fd = fd,
		.name = xstrdup(name),
		.seekable = seekable,
		.size = seekable ? (uint64_t)status.st_size : 0,
		.keeping = !seekable,
	};
}

void reader_input_clear(struct reader_input *input)
{
	fd_close(&input->fd);
	free(input->name);
	buffer_clear(&input->kept);
	for (size_t i = 0; i < ARRAY_SIZE(input->windows); i++)
		buffer_clear(&input->windows[i].bytes);
}

void reader_input_read_ahead(struct reader_input *input, uint64_t offset)
{
	struct input_window window = {.offset = offset};

	if (!input->seekable || offset >= input->size ||
	    !reader_input_load(input, offset, MIN(WINDOW_SIZE, input->size - offset),
			       &window.bytes))
		window.bytes.size = 0;
	buffer_clear(&input->windows[0].bytes);
	input->windows[0] = input->windows[1];
	input->windows[1] = window;
}

ssize_t reader_input_read(struct reader_input *input, uint64_t offset, void *out, size_t size)
{
	ssize_t count;

	if (offset < input->kept.size) {
		size = MIN(size, input->kept.size - offset);
		memcpy(out, input->kept.data + offset, size);
		return (ssize_t)size;
	}
	for (size_t i = 0; i < ARRAY_SIZE(input->windows); i++) {
		const struct input_window *window = &input->windows[i];
		uint64_t start = offset - window->offset;

		if (start < window->bytes.size && size <= window->bytes.size - start) {
			memcpy(out, window->bytes.data + start, size);
			return (ssize_t)size;
		}
	}
	do
		count = input->seekable ? pread(input->fd, out, size, (off_t)offset)
					: read(input->fd, out, size);
	while (count < 0 && errno == EINTR);
	if (count > 0 && input->keeping)
		buffer_add(&input->kept, out, (size_t)count);
	return count;
}

bool reader_input_load(struct reader_input *input, uint64_t offset, uint64_t size,
		       struct buffer *out)
{
	out->size = 0;
	if (size > SECTION_SIZE_MAX ||
	    (input->seekable && (offset > input->size || size > input->size - offset)))
		return false;
	buffer_reserve(out, size);
	while (out->size < size) {
		ssize_t count = reader_input_read(input, offset + out->size, out->data + out->size,
						  size - out->size);

		if (count <= 0)
			return false;
		out->size += (size_t)count;
	}
	return true;
}

struct error *reader_input_spool(struct reader_input *input)
{
	const char *directory = getenv("TMPDIR") ?: "/var/tmp";
	AUTO_FREE char *path = xasprintf("%s/tracectl-XXXXXX", directory);
	AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
	AUTO_FREE char *bytes = xmalloc(SPOOL_STEP);
	uint64_t size = 0;

	if (fd < 0 || unlink(path) < 0)
		return error_hint(error_errno("Can't make a temporary file in %s", directory),
				  "Set TMPDIR to a directory with room for the recording.");
	input->keeping = false;
	for (ssize_t count; (count = reader_input_read(input, size, bytes, SPOOL_STEP));) {
		if (count < 0)
			return error_errno("Can't read %s", input->name);
		if (!file_write_all(fd, bytes, (size_t)count))
			return error_errno("Can't copy %s to %s", input->name, directory);
		size += (uint64_t)count;
	}
	buffer_clear(&input->kept);
	fd_close(&input->fd);
	input->fd = MOVE_FD(fd);
	input->seekable = true;
	input->size = size;
	return NULL;
}
