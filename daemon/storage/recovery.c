#include "daemon/storage/recovery.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "daemon/storage/archive_cache.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define BATCH_FILES 128
/* The time goes in waiting for the disk, which can serve several reads at once. */
#define READERS 8
#define FILES_A_READER 16

struct unread_file {
	const char *name;
	uint64_t sequence;
	struct file_info info;
	struct error *error;
};

struct batch {
	int dir_fd;
	VECTOR(struct unread_file) files;
	atomic_size_t taken;
};

void recovery_clear(struct recovery *recovery)
{
	VECTOR_EACH(file, &recovery->files)
		file_info_clear(file);
	VECTOR_CLEAR(&recovery->files);
	strings_clear(&recovery->problems);
}

static void recover_file(int dir_fd, const char *name, uint64_t sequence, struct recovery *out)
{
	struct file_info file = {0};
	AUTO(error_free) struct error *error = file_recover(dir_fd, name, &file);

	if (error) {
		strings_add(&out->problems, error->message);
		/* One that tracerd did not write will never be repaired, and needs no binaries. */
		out->unrecovered |= error->number != EINVAL;
	} else if (file.name[0]) {
		VECTOR_PUSH(&out->files, file);
	}
	if (error || file.name[0])
		out->last_sequence = MAX(out->last_sequence, sequence);
}

struct error *recover_files(int dir_fd, uint64_t below, struct recovery *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	TRY(directory_list(dir_fd, ".", &names));
	VECTOR_EACH(name, &names) {
		uint64_t sequence;
		bool is_open;

		if (file_name_parse(*name, &sequence, &is_open) && is_open && sequence < below)
			recover_file(dir_fd, *name, sequence, out);
	}
	return NULL;
}

/* A damaged file is listed all the same, so that the limits count it and prune it in its turn. */
static void describe_by_status(int dir_fd, const char *name, uint64_t sequence,
			       struct file_info *ret)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return;
	snprintf(ret->name, sizeof(ret->name), "%s", name);
	ret->sequence = sequence;
	ret->bytes = (uint64_t)status.st_size;
	ret->start = ret->end = ret->earliest = ret->latest = (uint64_t)status.st_mtime * NS_PER_S;
	ret->reason = FILE_REASON_RECOVERED;
}

static void *read_files(void *context)
{
	struct batch *batch = context;

	for (size_t i; (i = batch->taken++) < batch->files.count;) {
		struct unread_file *file = &batch->files.items[i];

		file->error = file_info_read(batch->dir_fd, file->name, &file->info);
		if (file->error)
			describe_by_status(batch->dir_fd, file->name, file->sequence, &file->info);
	}
	return NULL;
}

/* Empties the batch. */
static void load_batch(struct archive *archive, struct batch *batch, struct strings *problems)
{
	pthread_t helpers[READERS - 1];
	size_t count = 0, wanted = MIN(batch->files.count / FILES_A_READER, ARRAY_SIZE(helpers));

	batch->taken = 0;
	while (count < wanted && pthread_create(&helpers[count], NULL, read_files, batch) == 0)
		count++;
	read_files(batch);
	while (count)
		pthread_join(helpers[--count], NULL);
	VECTOR_EACH(file, &batch->files) {
		if (file->error)
			strings_add(problems, file->error->message);
		if (file->info.name[0])
			archive_add(archive, &file->info)->unreadable = file->error;
		archive->last_sequence = MAX(archive->last_sequence, file->sequence);
		file_info_clear(&file->info);
		error_free(file->error);
	}
	VECTOR_CLEAR(&batch->files);
}

struct error *archive_load(struct archive *archive, int dir_fd, const struct buffer *cache,
			   struct strings *problems, void (*progress)(const char *name),
			   const char *name)
{
	AUTO_CLEAR(recovery_clear) struct recovery recovery = {0};
	AUTO_CLEAR(strings_clear) struct strings files = {0};
	struct archive_cache known = archive_cache_decode(cache);
	struct batch batch = {.dir_fd = dir_fd};

	progress(name);
	TRY(recover_files(dir_fd, UINT64_MAX, &recovery));
	VECTOR_EACH(problem, &recovery.problems)
		strings_add(problems, *problem);
	archive->last_sequence = MAX(archive->last_sequence, recovery.last_sequence);
	archive->unrecovered = recovery.unrecovered;

	TRY(directory_list(dir_fd, ".", &files));
	for (size_t i = 0; i < files.count; i++) {
		uint64_t sequence;
		bool is_open;

		if (file_name_parse(files.items[i], &sequence, &is_open) && !is_open &&
		    !archive_cache_add_file(&known, dir_fd, files.items[i], sequence, archive))
			VECTOR_PUSH(&batch.files, (struct unread_file){.name = files.items[i],
								       .sequence = sequence});
		if ((i + 1) % BATCH_FILES == 0) {
			load_batch(archive, &batch, problems);
			progress(name);
		}
	}
	load_batch(archive, &batch, problems);
	archive_cache_add_binaries(&known, archive);
	archive->cache_bytes = cache->size;
	return NULL;
}
