#include "daemon/binaries/target_file.h"

#include "common/binaries/identity.h"
#include "daemon/binaries/reader_child.h"

#include <stdio.h>
#include <sys/sysmacros.h>
#include <xxhash.h>

struct target_file target_file_borrow(struct reader_pool *readers, int fd)
{
	struct target_file file = {.readers = readers, .fd = fd, .may_change = true};

	if (file_status_cached(fd, &file.status))
		file.subject = (struct subject){file_version(&file.status),
						file_system_of_device(major(file.status.st_dev),
								      minor(file.status.st_dev))};
	return file;
}

void target_file_clear(struct target_file *file)
{
	fd_close(&file->fd);
}

struct subject subject_of_path(int32_t pid, const char *path)
{
	struct stat mounts = {0};
	char link[48];

	snprintf(link, sizeof(link), "/proc/%d/ns/mnt", pid);
	if (pid)
		stat(link, &mounts);
	/* The mount namespace stands in for the file system. The top bit keeps it from any device.
	 */
	return (struct subject){XXH3_64bits_withSeed(path, strlen(path), mounts.st_ino) | 1,
				1ULL << 63 | mounts.st_ino};
}

static struct error *adopt(struct target_file *file, struct found_file found)
{
	int number = errno;

	fd_close(&file->fd);
	file->fd = found.fd;
	file->status = found.status;
	file->is_mapped = found.is_mapped;
	return found.fd < 0 ? reader_failure(number) : NULL;
}

static struct error *look_up(struct target_file *file, struct message *request, const char *path)
{
	AUTO_CLEAR(message_clear) struct message reply = {0};
	struct found_file found;

	fd_close(&file->fd);
	request->subject = file->subject;
	buffer_add(&request->body, path, strlen(path) + 1);

	struct error *error = reader_pool_ask(file->readers, request, file->patience, &reply);

	buffer_clear(&request->body);
	TRY(error);
	/* The kernel drops a descriptor for which the daemon has no room. */
	if (!reply.fd_count)
		return reader_failure(EMFILE);
	memcpy(&found, reply.body.data, sizeof(found));
	found.fd = reply.fds[--reply.fd_count];
	return adopt(file, found);
}

bool target_file_find_cached_mapping(struct target_file *file, const struct mapping_lookup *lookup,
				     const struct stat *known)
{
	struct found_file found = mapping_lookup_cached(lookup, known);

	return found.fd >= 0 && !adopt(file, found);
}

struct error *target_file_find_mapping(struct target_file *file,
				       const struct mapping_lookup *lookup,
				       const struct stat *known)
{
	struct message request = {.inspection = READER_LOOKUP_MAPPING};

	if (target_file_find_cached_mapping(file, lookup, known))
		return NULL;
	buffer_add(&request.body, lookup, sizeof(*lookup));
	return look_up(file, &request, lookup->mmap.path);
}

struct error *target_file_find_path(struct target_file *file, int32_t pid, const char *path)
{
	struct found_file found = path_lookup_cached(pid, path);
	struct message request = {.inspection = READER_LOOKUP_PATH};

	if (found.fd >= 0 || errno != EAGAIN)
		return adopt(file, found);
	buffer_add_u32(&request.body, (uint32_t)pid);
	return look_up(file, &request, path);
}

struct error *target_file_find_name(struct target_file *file, int dir_fd, const char *name)
{
	struct found_file found = name_lookup_cached(dir_fd, name);
	struct message request = {.inspection = READER_LOOKUP_NAME, .fds = {dir_fd}, .fd_count = 1};

	if (found.fd >= 0 || errno != EAGAIN)
		return adopt(file, found);
	return look_up(file, &request, name);
}

struct message target_file_request(const struct target_file *file, uint32_t inspection)
{
	return (struct message){
		.inspection = inspection,
		.version = file->may_change ? 0 : file_version(&file->status),
		.subject = file->subject,
		.fds = {file->fd},
		.fd_count = 1,
	};
}

struct error *target_file_ask(const struct target_file *file, const struct message *request,
			      struct buffer *answer)
{
	struct message reply = {.body = *answer};
	struct error *error = reader_pool_ask(file->readers, request, file->patience, &reply);

	message_close_fds(&reply);
	*answer = reply.body;
	return error;
}

struct error *target_file_read(const struct target_file *file, uint64_t *offset, size_t size,
			       struct buffer *out)
{
	struct message request = target_file_request(file, READER_READ);
	uint64_t range[] = {*offset, size};

	request.body = (struct buffer){.data = (char *)range, .size = sizeof(range)};
	TRY(target_file_ask(file, &request, out));
	out->size -= sizeof(*offset);
	if (out->size)
		memcpy(offset, out->data, sizeof(*offset));
	memmove(out->data, out->data + sizeof(*offset), out->size);
	return NULL;
}

struct error *target_file_copy(const struct target_file *file, int copy_fd,
			       struct sparse_copy *copy)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	struct message request = target_file_request(file, READER_COPY);

	if (copy_fd >= 0)
		request.fds[request.fd_count++] = copy_fd;
	request.body = (struct buffer){.data = (char *)copy, .size = sizeof(*copy)};
	while (copy->offset < copy->end) {
		if (file->patience && !file->patience->persist(file->patience->context, false))
			return reader_failure(ECANCELED);
		TRY(target_file_ask(file, &request, &answer));
		memcpy(copy, answer.data, sizeof(*copy));
	}
	return NULL;
}

struct error *target_file_clone(const struct target_file *file, int copy_fd)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	struct message request = target_file_request(file, READER_CLONE);

	request.fds[request.fd_count++] = copy_fd;
	return target_file_ask(file, &request, &answer);
}
