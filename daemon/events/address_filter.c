#include "daemon/events/address_filter.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/binaries/kernel.h"
#include "common/host/address_filter_syntax.h"
#include "common/host/aux_drivers.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct clause {
	const struct target *target;
	struct catalog *catalog;
	bool in_kernel;
	const char *file; /* NULL: the kernel, or any of the target's */
	int fd;		  /* the file, once a place in it has been found */
};

struct range {
	uint64_t start, size;
};

static struct error *malformed(const char *what)
{
	return error_hint(error_new(ERROR_INVALID_OPTION, "%s", what),
			  "Write 'filter FUNCTION @ /PATH' or 'filter START/SIZE @ /PATH'.");
}

/* A kernel function reaches to the next symbol. */
static struct error *find_in_kernel(const char *name, struct range *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	VECTOR(uint64_t) addresses = {0};
	struct kallsyms_line line;
	size_t matches = 0;

	TRY(file_read(AT_FDCWD, "/proc/kallsyms", 256 * MIB, &text));
	buffer_text(&text);
	for (char *at = text.data; kallsyms_next(&at, &line);) {
		VECTOR_PUSH(&addresses, line.address);
		if (text_equal(line.name, name) && line.address && ++matches)
			ret->start = line.address;
	}
	ret->size = 0;
	VECTOR_EACH(address, &addresses)
		if (*address > ret->start && (!ret->size || *address - ret->start < ret->size))
			ret->size = *address - ret->start;
	VECTOR_CLEAR(&addresses);
	if (matches == 1)
		return NULL;
	return error_hint(error_new(ERROR_INVALID_OPTION,
				    "The kernel shows %zu functions named '%s'.", matches, name),
			  "For a program's function, add '@ /PATH'.");
}

static struct error *open_file(struct clause *clause)
{
	int32_t pid;

	return clause->fd >= 0 || !clause->file ? NULL
						: target_open_file(clause->target, clause->catalog,
								   clause->file, &clause->fd, &pid);
}

static struct error *find_place(struct clause *clause, const char *word, struct range *ret)
{
	AUTO_CLEAR(found_function_clear) struct found_function place = FUNCTION_NOT_FOUND;
	struct stat status;

	*ret = (struct range){0};
	TRY(open_file(clause));
	if (text_to_u64(word, &ret->start))
		return NULL;
	if (text_equal(word, "*")) {
		if (clause->fd < 0 || !file_status_cached(clause->fd, &status))
			return malformed("'*' needs a file.");
		ret->size = (uint64_t)status.st_size;
		return NULL;
	}
	if (clause->in_kernel)
		return find_in_kernel(word, ret);
	TRY(function_lookup(clause->target, clause->catalog,
			    (struct function_query){.path = clause->file, .name = word}, &place));
	*ret = (struct range){place.function.offset, place.function.size};
	fd_close(&clause->fd);
	clause->fd = MOVE_FD(place.fd);
	return NULL;
}

static struct error *find_range(struct clause *clause, char *text, struct range *ret)
{
	const char *first = text_trim(strsep(&text, "/"));
	struct range last;

	if (!*first)
		return malformed("The filter names no place.");
	TRY(find_place(clause, first, ret));
	if (!text || text_to_u64(text_trim(text), &ret->size))
		return NULL;
	TRY(find_place(clause, text_trim(text), &last));
	if (last.start < ret->start)
		return malformed("The filter's range ends before it starts.");
	ret->size = last.start + last.size - ret->start;
	return NULL;
}

/* The kernel splits its filter at spaces, so the file goes by its descriptor. */
static struct error *add_clause(struct clause *clause, char *text, struct buffer *out,
				struct buffer *shown)
{
	const char *action = strsep(&text, " \t");
	bool ranged = text_equal(action, "filter") || text_equal(action, "tracestop");
	char *places = strsep(&text, "@");
	struct range range = {0};

	if (!places || (!ranged && !text_equal(action, "start") && !text_equal(action, "stop")))
		return malformed(
			"A filter starts with filter, start, stop or tracestop, and a place.");
	clause->file = text ? text_trim(text) : NULL;
	clause->in_kernel &= !text;
	ranged |= strchr(places, '/') != NULL;
	TRY(find_range(clause, places, &range));
	if (ranged && !range.size)
		return malformed("The filter's range has no size.");

	size_t start = out->size;

	buffer_printf(out, "%s%s 0x%" PRIx64, start ? "," : "",
		      text_equal(action, "tracestop") ? "stop" : action, range.start);
	if (ranged)
		buffer_printf(out, "/0x%" PRIx64, range.size);
	buffer_add(shown, out->data + start, out->size - start);
	if (clause->fd < 0)
		return NULL;

	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", clause->fd);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) < 0)
		return error_errno("Can't find the path of the filter's file");
	buffer_printf(out, "@%s", link);
	/* perf refuses a whole file whose filter it can't split at spaces and commas. */
	buffer_printf(shown, "@%.*s", (int)strcspn(path, " \t\n,"), path);
	return NULL;
}

struct error *address_filter_translate(struct planned_event *event, const struct target *target,
				       struct catalog *catalog)
{
	AUTO_CLEAR(buffer_clear) struct buffer out = {0};
	AUTO_CLEAR(buffer_clear) struct buffer shown = {0};
	size_t count = 0, ranges = aux_address_ranges(target->host, event->spec->aux);

	for (const char *at = event->spec->filter; *at; at += strspn(at, " ,"), count++) {
		AUTO_FREE char *part = xstrndup(at, address_filter_length(at));
		struct clause clause = {target, catalog, !event->spec->attr.exclude_kernel, NULL,
					-1};

		at += strlen(part);

		struct error *error = add_clause(&clause, part, &out, &shown);

		if (clause.fd >= 0)
			VECTOR_PUSH(&event->filter_fds, clause.fd);
		if (error)
			return error;
	}
	if (count > ranges)
		return error_new(ERROR_UNSUPPORTED, "This CPU has %zu address filters, not %zu.",
				 ranges, count);
	event->filter = buffer_take(&out);
	free(event->spec->filter);
	event->spec->filter = buffer_take(&shown);
	return NULL;
}
