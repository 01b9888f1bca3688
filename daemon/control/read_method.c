/* Read: a piece of a session's file or of a stored binary, and of nothing else. */
#include "daemon/control/handlers.h"

#include "common/protocol/base64.h"
#include "common/protocol/framing.h"
#include "daemon/binaries/catalog.h"
#include "daemon/control/background_job.h"
#include "daemon/control/records.h"
#include "daemon/service/service.h"

#include <sys/stat.h>
#include <unistd.h>

static struct error *open_source(const struct call *call, int *ret_fd)
{
	struct json_object *parameters = call->request.parameters;
	const char *file = json_get_text(parameters, "file");

	if (file)
		return storage_open_file(call->service->sessions.storage,
					 json_get_text(parameters, "name"), file, ret_fd);
	return store_open_key(catalog_store(call->service->sessions.catalog),
			      json_get_text(parameters, "binary"), ret_fd);
}

static struct error *read_piece(const struct call *call, struct json_object **ret_reply)
{
	struct json_object *parameters = call->request.parameters;
	uint64_t offset = json_get_u64(parameters, "offset"), length = PROTOCOL_MAX_READ;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	TRY(open_source(call, &fd));
	if (fstat(fd, &status) < 0)
		return error_errno("Can't read the file");

	uint64_t size = (uint64_t)status.st_size;

	offset = MIN(offset, size);
	if (json_get(parameters, "length", json_type_int))
		length = MIN(length, json_get_u64(parameters, "length"));
	length = MIN(length, size - offset);

	AUTO_FREE uint8_t *bytes = xmalloc(length + 1);
	ssize_t got = pread(fd, bytes, length, (off_t)offset);

	if (got < 0)
		return error_errno("Can't read the file");

	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	base64_encode(bytes, (size_t)got, &text);
	*ret_reply = record_with("data", json_object_new_string(buffer_text(&text)));
	json_set_u64(*ret_reply, "size", size);
	json_set_bool(*ret_reply, "eof", offset + (uint64_t)got >= size);
	return NULL;
}

struct error *handle_read(struct call *call)
{
	struct json_object *parameters = call->request.parameters;
	const char *name = json_get_text(parameters, "name");
	const char *file = json_get_text(parameters, "file");
	struct session *session;

	if (!file == !json_get_text(parameters, "binary"))
		return error_new(ERROR_INVALID_REQUEST, "Read takes either 'file' or 'binary'.");
	if (file && !name)
		return error_new(ERROR_INVALID_REQUEST,
				 "Read needs the session's 'name' with 'file'.");
	if (name)
		TRY(session_find(&call->service->sessions, name, &session));
	background_job_submit(call, read_piece);
	return NULL;
}
