#include "daemon/storage/recovery.h"

#include "common/base/file.h"
#include "common/base/units.h"

#include <errno.h>
#include <sys/stat.h>

#define FILES_A_PROGRESS_CALL 1000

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

static void load_file(struct archive *archive, int dir_fd, const char *name, uint64_t sequence,
		      struct strings *problems)
{
	AUTO_CLEAR(file_info_clear) struct file_info file = {0};
	AUTO(error_free) struct error *error = file_info_read(dir_fd, name, &file);

	if (error) {
		strings_add(problems, error->message);
		describe_by_status(dir_fd, name, sequence, &file);
	}
	if (file.name[0])
		archive_add(archive, &file);
	archive->last_sequence = MAX(archive->last_sequence, sequence);
}

struct error *archive_load(struct archive *archive, int dir_fd, struct strings *problems,
			   void (*progress)(const char *name), const char *name)
{
	AUTO_CLEAR(recovery_clear) struct recovery recovery = {0};
	AUTO_CLEAR(strings_clear) struct strings files = {0};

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

		if (file_name_parse(files.items[i], &sequence, &is_open) && !is_open)
			load_file(archive, dir_fd, files.items[i], sequence, problems);
		if ((i + 1) % FILES_A_PROGRESS_CALL == 0)
			progress(name);
	}
	return NULL;
}
