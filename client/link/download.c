#include "client/link/download.h"

#include "common/base/file.h"
#include "common/protocol/base64.h"
#include "common/protocol/framing.h"

#include <sys/file.h>
#include <unistd.h>

static struct error *call_read(struct download *download, uint64_t offset, uint64_t length,
			       struct json_object **ret)
{
	struct json_object *parameters =
		download->session ? link_parameters(download->session) : json_object_new_object();

	json_set_text(parameters, download->session ? "file" : "binary", download->name);
	json_set_u64(parameters, "offset", offset);
	json_set_u64(parameters, "length", length);

	struct error *error = link_call(download->link, "Read", parameters, ret);

	download->refused = error && !link_is_streaming(download->link);
	return error;
}

struct error *download_size(struct download *download, uint64_t *ret)
{
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(call_read(download, 0, 1, &reply));
	*ret = json_get_u64(reply, "size");
	return NULL;
}

static struct error *copy_rest(struct download *download, int fd, const char *path)
{
	AUTO_CLEAR(buffer_clear) struct buffer data = {0};
	uint64_t offset = (uint64_t)lseek(fd, 0, SEEK_END);

	progress_advance(download->progress, offset);
	for (;;) {
		AUTO(json_object_put) struct json_object *reply = NULL;

		TRY(call_read(download, offset, PROTOCOL_MAX_READ, &reply));
		data.size = 0;
		if (!base64_decode(json_get_text(reply, "data") ?: "?", &data))
			return error_new(ERROR_FAILED, "The data of %s is not base64.", path);
		/* What is longer than the original is no beginning of it. */
		if (offset > json_get_u64(reply, "size")) {
			if (ftruncate(fd, 0) < 0)
				return error_errno("Can't write %s", path);
			offset = 0;
			continue;
		}
		if (!file_write_at(fd, data.data, data.size, offset))
			return error_errno("Can't write %s", path);
		offset += data.size;
		download->bytes += data.size;
		progress_advance(download->progress, data.size);
		if (json_get_bool(reply, "eof"))
			return NULL;
		if (!data.size)
			return error_new(ERROR_FAILED, "tracerd sends no more of %s.", path);
	}
}

struct error *download_into(struct download *download, int dir_fd, const char *path, int *ret_fd)
{
	AUTO_CLOSE int fd = openat(dir_fd, path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	download->refused = false;
	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		return error_errno("Can't write %s", path);

	struct error *error = copy_rest(download, fd, path);

	if (error && (download->refused || lseek(fd, 0, SEEK_END) == 0))
		unlinkat(dir_fd, path, 0);
	if (!error)
		*ret_fd = MOVE_FD(fd);
	return error;
}
