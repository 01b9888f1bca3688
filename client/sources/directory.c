#include "client/sources/directory.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/perfdata/format.h"

#include <unistd.h>

/* File times are coarser than the clock, and some file systems round them to two seconds. */
#define FILE_TIME_SLACK (3 * NS_PER_S)

bool directory_is_recording(const char *path)
{
	AUTO_FREE char *data = xasprintf("%s/data", path);

	return path_exists_as(data, S_IFREG);
}

static bool starts_as_perfdata(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint64_t magic;

	return fd >= 0 && read(fd, &magic, sizeof(magic)) == sizeof(magic) &&
	       magic == PERFDATA_MAGIC;
}

/* The start that the name of one of tracerd's files gives; 0 for any other name. */
static uint64_t start_in_name(const char *name)
{
	const char *stamp = name + strspn(name, "0123456789");
	struct tm fields = {0};

	if (stamp == name || !strptime(stamp, "-%Y%m%dT%H%M%SZ.perf.data", &fields))
		return 0;
	return (uint64_t)timegm(&fields) * NS_PER_S;
}

/*
 * One of tracerd's files lasts from the time in its name until it was last written. If that, or the
 * start of the next file, comes first, the clock was set back and only its contents can tell.
 */
static bool lies_outside(const char *path, uint64_t start, uint64_t next_start,
			 const struct time_range *range)
{
	struct stat status;

	if (!start || !time_range_needs_wall_clock(range) || stat(path, &status) < 0)
		return false;

	uint64_t written = (uint64_t)status.st_mtim.tv_sec * NS_PER_S + FILE_TIME_SLACK;

	if (written < start || (next_start && next_start < start))
		return false;
	return (range->until && start > range->until) || MAX(written, next_start) < range->since;
}

static bool is_superseded(const char *path)
{
	AUTO_FREE char *closed = text_ends_with(path, OPEN_SUFFIX) ? path_when_closed(path) : NULL;

	return text_ends_with(path, ".old") || text_ends_with(path, ".part") ||
	       (closed && access(closed, F_OK) == 0);
}

static bool is_recording(const char *path)
{
	if (path_exists_as(path, S_IFDIR))
		return directory_is_recording(path);
	return path_exists_as(path, S_IFREG) &&
	       (text_ends_with(path, ".data") || starts_as_perfdata(path));
}

struct error *directory_find_recordings(const char *directory, const struct time_range *range,
					struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	size_t found = 0;

	TRY(directory_list(AT_FDCWD, directory, &names));
	VECTOR_EACH(name, &names) {
		AUTO_FREE char *path = xasprintf("%s%s%s", directory,
						 text_ends_with(directory, "/") ? "" : "/", *name);
		uint64_t next_start = name < VECTOR_LAST(&names) ? start_in_name(name[1]) : 0;

		if (**name == '.' || is_superseded(path))
			continue;
		if (lies_outside(path, start_in_name(*name), next_start, range)) {
			found++;
		} else if (is_recording(path)) {
			found++;
			strings_add(out, path);
		}
	}
	if (!found)
		return error_new(ERROR_FAILED, "The directory %s holds no perf.data file.",
				 directory);
	return NULL;
}
