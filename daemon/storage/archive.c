#include "daemon/storage/archive.h"

#include "common/base/file.h"
#include "common/base/units.h"

#include <errno.h>
#include <sys/stat.h>

void archive_file_free(struct file_info *file)
{
	file_info_clear(file);
	free(file);
}

void archive_clear(struct archive *archive)
{
	VECTOR_EACH(file, &archive->files)
		archive_file_free(*file);
	VECTOR_CLEAR(&archive->files);
	*archive = (struct archive){0};
}

size_t archive_index_after(const struct archive *archive, uint64_t sequence)
{
	size_t low = 0, high = archive->files.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (archive->files.items[middle]->sequence <= sequence)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void archive_add(struct archive *archive, struct file_info *file)
{
	size_t index = archive_index_after(archive, file->sequence);

	VECTOR_PUSH(&archive->files, file);

	struct file_info **place = &archive->files.items[index];

	memmove(place + 1, place, (archive->files.count - 1 - index) * sizeof(*place));
	*place = file;
	archive->bytes += file->bytes;
	archive->last_sequence = MAX(archive->last_sequence, file->sequence);
}

struct file_info *archive_take(struct archive *archive, size_t index)
{
	struct file_info **place = &archive->files.items[index], *file = *place;

	archive->files.count--;
	memmove(place, place + 1, (archive->files.count - index) * sizeof(*place));
	archive->bytes -= file->bytes;
	return file;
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
	ret->start = ret->end = (uint64_t)status.st_mtime * NS_PER_S;
	ret->reason = FILE_REASON_RECOVERED;
}

static void load_file(struct archive *archive, int dir_fd, const char *name, uint64_t sequence,
		      bool is_open, struct strings *problems)
{
	struct file_info file = {0};
	AUTO(error_free)
	struct error *error =
		is_open ? file_recover(dir_fd, name, &file) : file_info_read(dir_fd, name, &file);

	if (error) {
		strings_add(problems, error->message);
		file_info_clear(&file);
		file = (struct file_info){0};
		/* One that tracerd did not write will never be repaired, and needs no binaries. */
		if (is_open)
			archive->unrecovered |= error->number != EINVAL;
		else
			describe_by_status(dir_fd, name, sequence, &file);
	}
	if (file.name[0])
		archive_add(archive, xmemdup(&file, sizeof(file)));
	if (file.name[0] || error)
		archive->last_sequence = MAX(archive->last_sequence, sequence);
}

static struct error *load_files(struct archive *archive, int dir_fd, bool closed_too,
				uint64_t below, struct strings *problems)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	TRY(directory_list(dir_fd, ".", &names));
	VECTOR_EACH(name, &names) {
		uint64_t sequence;
		bool is_open;

		if (file_name_parse(*name, &sequence, &is_open) && sequence < below &&
		    (is_open || closed_too))
			load_file(archive, dir_fd, *name, sequence, is_open, problems);
	}
	return NULL;
}

struct error *archive_load(struct archive *archive, int dir_fd, struct strings *problems)
{
	return load_files(archive, dir_fd, true, UINT64_MAX, problems);
}

struct error *archive_recover(struct archive *archive, int dir_fd, uint64_t below,
			      struct strings *problems)
{
	return load_files(archive, dir_fd, false, below, problems);
}
