#include "client/views/output_file.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/perfdata/format.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/self/fd"

static bool is_recording(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t magic;

	return fd >= 0 && read(fd, &magic, sizeof(magic)) == sizeof(magic) &&
	       magic == PERFDATA_MAGIC;
}

/* A file without a name leaves nothing behind after Ctrl-C. Not every file system has them. */
static FILE *open_temporary(struct output_file *file)
{
	AUTO_FREE char *copy = xstrdup(file->path);
	int fd = access(OWN_DESCRIPTORS, X_OK) < 0
			 ? -1
			 : open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);

	file->unnamed = fd >= 0;
	return file->unnamed ? fdopen(fd, "w") : fopen(file->temporary, "wxe");
}

static bool put_in_place(struct output_file *file)
{
	AUTO_FREE char *link = xasprintf(OWN_DESCRIPTORS "/%d", fileno(file->stream));

	if (file->unnamed &&
	    linkat(AT_FDCWD, link, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) < 0)
		return false;
	file->unnamed = false;
	return rename(file->temporary, file->path) == 0;
}

struct error *output_file_open(const char *path, struct output_file *ret)
{
	struct stat status;
	bool exists;

	*ret = (struct output_file){.stream = stdout};
	if (!path || text_equal(path, "-"))
		return NULL;
	exists = stat(path, &status) == 0;
	if (exists && S_ISREG(status.st_mode) && is_recording(path))
		return error_hint(error_new(ERROR_USAGE, "%s is a recording.", path),
				  "Give -o another name.");
	ret->path = xstrdup(path);
	/* A link, such as /dev/stdout, is written through. */
	if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
		ret->temporary = xasprintf("%s.%d.part", path, getpid());
	ret->stream = ret->temporary ? open_temporary(ret) : fopen(path, "we");
	if (!ret->stream)
		return error_errno("Can't write %s", path);
	if (exists && ret->temporary)
		fchmod(fileno(ret->stream), status.st_mode & ACCESSPERMS);
	return NULL;
}

struct error *output_file_commit(struct output_file *file)
{
	if (!file->path)
		return NULL;
	if (fflush(file->stream) != 0 || ferror(file->stream) ||
	    (file->temporary && !put_in_place(file)))
		return error_errno("Can't write %s", file->path);
	free(MOVE(file->temporary));
	return NULL;
}

void output_file_clear(struct output_file *file)
{
	if (file->path && file->stream) {
		fclose(file->stream);
		if (file->temporary && !file->unnamed)
			unlink(file->temporary);
	}
	free(file->temporary);
	free(file->path);
}
