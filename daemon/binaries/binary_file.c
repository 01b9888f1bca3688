#include "daemon/binaries/binary_file.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/binaries/identity.h"
#include "daemon/binaries/catalog_private.h"
#include "daemon/binaries/debug_files.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/lock.h"

#include <fcntl.h>

/* False if the binary has not been located yet. */
static bool take_held_file(struct binary *binary, struct target_file *file, int32_t *ret_pid)
{
	HOLD(&binary->catalog->lock);

	file->fd = binary->fd < 0 ? -1 : fcntl(binary->fd, F_DUPFD_CLOEXEC, 0);
	file->status = binary->status;
	*ret_pid = binary->last_pid;
	return binary->located;
}

/* A file whose lookup stalled when it was mapped gets its status here. */
static struct error *accept_found_file(struct binary *binary, struct target_file *file)
{
	HOLD(&binary->catalog->lock);

	if (!binary->located)
		binary->status = file->status;
	binary->located = true;
	if (file_version(&file->status) != file_version(&binary->status))
		return reader_failure(ESTALE);
	file->status = binary->status;
	return NULL;
}

struct error *binary_open(struct binary *binary, const struct patience *patience,
			  struct target_file *ret)
{
	struct mapping_lookup lookup = {.mmap = binary->origin};

	*ret = TARGET_FILE(binary->catalog->readers, binary->subject, patience);

	bool located = take_held_file(binary, ret, &lookup.neighbour);
	const struct stat known = ret->status;

	if (ret->fd >= 0)
		return NULL;
	if (binary->kind != BINARY_FILE)
		return reader_failure(ENOENT);
	lookup.wall_time = located ? 0 : binary->wall_time;
	TRY(target_file_find_mapping(ret, &lookup, located ? &known : NULL));
	return accept_found_file(binary, ret);
}

struct error *binary_open_copy(const struct binary *binary, const struct build_id *id,
			       struct target_file *ret)
{
	*ret = TARGET_FILE(binary->catalog->readers, (struct subject){0}, NULL);
	ret->fd = store_open_item(binary->catalog->store, id, binary_elf_item(binary));
	return ret->fd < 0 || fstat(ret->fd, &ret->status) < 0 ? reader_failure(errno) : NULL;
}

static struct error *inspect(const struct target_file *file, uint64_t serial,
			     enum inspection inspection, const struct buffer *question,
			     struct buffer *answer)
{
	struct message request = target_file_request(file, inspection);

	request.serial = serial;
	request.body = *question;
	return target_file_ask(file, &request, answer);
}

struct error *binary_inspect(struct binary *binary, enum inspection inspection,
			     const struct buffer *question, struct buffer *answer)
{
	AUTO_CLEAR(target_file_clear) struct target_file file;
	AUTO(error_free) struct error *error = binary_open(binary, NULL, &file);

	if (!error)
		error = inspect(&file, binary->serial, inspection, question, answer);
	if (!error || error->number == READER_CHOKED)
		return MOVE(error);
	target_file_clear(&file);

	AUTO(error_free) struct error *no_copy = binary_open_copy(binary, &binary->id, &file);

	/* The inspector must not take the copy for the file, which it may still have open. */
	return no_copy ? MOVE(error)
		       : inspect(&file, ~binary->serial, inspection, question, answer);
}

static int32_t last_user(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return binary->last_pid;
}

struct error *binary_inspect_with_debug_files(struct binary *binary, enum inspection inspection,
					      const struct buffer *question, struct buffer *answer)
{
	AUTO_CLEAR(target_file_clear) struct target_file file;
	struct file_identity identity;

	TRY(binary_open(binary, NULL, &file));
	TRY(inspector_identify(&file, 0, &identity));

	AUTO_CLEAR(debug_files_withdraw)
	struct message request = target_file_request(&file, inspection);

	request.serial = binary->serial;
	request.body = *question;
	debug_files_offer(binary->catalog->readers, &request, last_user(binary),
			  binary->origin.path, &identity);
	/* The process may have gone. */
	if (request.fd_count == 1)
		debug_files_offer(binary->catalog->readers, &request, 0, binary->origin.path,
				  &identity);
	answer->size = 0;
	return request.fd_count > 1 ? target_file_ask(&file, &request, answer) : NULL;
}

void binary_complain(const struct binary *binary, struct error *error)
{
	AUTO_FREE char *path = text_printable(binary->origin.path);
	bool notable = error->number == READER_CHOKED || error->number == READER_STALLED;

	log_and_free(notable ? LOG_WARNING : LOG_DEBUG, NULL,
		     error_context(error, "Can't read %s", path));
}
