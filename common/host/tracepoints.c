#include "common/host/tracepoints.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <fnmatch.h>
#include <sys/stat.h>

/* A name without wildcards needs no listing. */
static void match_names(const struct host *host, int dir_fd, const char *directory,
			const char *glob, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	if (strpbrk(glob, "*?["))
		host_list(host, dir_fd, directory, &names);
	else if (*glob != '.' && !strchr(glob, '/'))
		strings_add(&names, glob);
	VECTOR_EACH(name, &names)
		if (**name && fnmatch(glob, *name, FNM_NOESCAPE) == 0)
			strings_add(out, *name);
}

void tracepoints_match(const struct host *host, const char *tracefs, const char *system,
		       const char *event, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings systems = {0};
	AUTO_FREE char *path = xasprintf("%s/events", tracefs);
	AUTO_CLOSE int fd = host_open(host, AT_FDCWD, path, O_RDONLY | O_DIRECTORY);

	if (fd < 0)
		return;
	match_names(host, fd, ".", system, &systems);
	VECTOR_EACH(directory, &systems) {
		AUTO_CLEAR(strings_clear) struct strings events = {0};

		match_names(host, fd, *directory, event, &events);
		VECTOR_EACH(name, &events) {
			AUTO_FREE char *id = xasprintf("%s/%s/id", *directory, *name);
			struct stat status;

			if (fstatat(fd, id, &status, 0) == 0)
				VECTOR_PUSH(out, xasprintf("%s:%s", *directory, *name));
		}
	}
}

char *tracepoint_nearest(const struct host *host, const char *name)
{
	AUTO_CLEAR(strings_clear) struct strings all = {0};
	AUTO_FREE char *tracefs = NULL;
	AUTO(error_free) struct error *error = host_tracefs(host, &tracefs);

	if (error)
		return NULL;
	tracepoints_match(host, tracefs, "*", "*", &all);

	const char *colon = strchr(name, ':'), *event = colon ? colon + 1 : name;

	VECTOR_EACH(candidate, &all)
		if (text_equal(strchr(*candidate, ':') + 1, event))
			return xstrdup(*candidate);
	if (!colon)
		return NULL;
	return xstrdup(text_nearest(name, (const char *const *)all.items, all.count));
}

struct error *tracepoint_read_format(const char *path, struct buffer *out, uint64_t *ret_id)
{
	TRY(file_read(AT_FDCWD, path, 1 << 20, out));

	const char *id = strstr(buffer_text(out), "\nID: ");

	if (!id)
		return error_new(ERROR_FAILED, "%s gives no ID.", path);
	*ret_id = strtoull(id + strlen("\nID: "), NULL, 10);
	return NULL;
}
