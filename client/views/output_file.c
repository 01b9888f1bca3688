#include "client/views/output_file.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/perfdata/format.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_recording(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t magic;

	return fd >= 0 && read(fd, &magic, sizeof(magic)) == sizeof(magic) &&
	       magic == PERFDATA_MAGIC;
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
	ret->stream = ret->temporary ? fopen(ret->temporary, "wxe") : fopen(path, "we");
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
	    (file->temporary && rename(file->temporary, file->path) < 0))
		return error_errno("Can't write %s", file->path);
	free(MOVE(file->temporary));
	return NULL;
}

void output_file_clear(struct output_file *file)
{
	if (file->path && file->stream) {
		fclose(file->stream);
		if (file->temporary)
			unlink(file->temporary);
	}
	free(file->temporary);
	free(file->path);
}
