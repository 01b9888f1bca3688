#include "client/sources/sources.h"

#include "client/link/mirror.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/perfdata/format.h"
#include "common/protocol/options.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_SUFFIX ".open"
#define SESSION_PREFIX "session:"
/* File times are coarser than the clock, and some file systems round them to two seconds. */
#define FILE_TIME_SLACK (3 * NS_PER_S)
#define DAEMON_PATIENCE (2 * NS_PER_S)

struct resolver {
	const struct link_address *daemon;
	struct link *link;	 /* opened when first needed */
	struct time_range range; /* of the word at hand */
	struct source_files *files;
};

void source_files_clear(struct source_files *files)
{
	VECTOR_EACH(file, files)
		free(file->path);
	VECTOR_CLEAR(files);
}

static bool exists_as(const char *path, mode_t type)
{
	struct stat status;

	return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static char *directory_or_null(char *path)
{
	if (exists_as(path, S_IFDIR))
		return path;
	free(path);
	return NULL;
}

static char *closed_path(const char *path)
{
	return xstrndup(path, strlen(path) - strlen(OPEN_SUFFIX));
}

bool source_is_regular(const struct source_file *file)
{
	return file->path && (exists_as(file->path, S_IFREG) || exists_as(file->path, S_IFDIR));
}

bool source_is_growing(const struct source_file *file)
{
	return file->path && text_ends_with(file->path, OPEN_SUFFIX);
}

char *source_present_path(const struct source_file *file)
{
	bool closed = !file->named && source_is_growing(file) && access(file->path, F_OK) < 0;

	return closed ? closed_path(file->path) : xstrdup(file->path);
}

char *source_find_store(const struct source_file *file)
{
	AUTO_FREE char *present = source_present_path(file);
	AUTO_FREE char *real = present ? realpath(present, NULL) : NULL;

	if (!real)
		return NULL;

	char *directory = dirname(real);
	char *beside = directory_or_null(xasprintf("%s/binaries", directory));

	if (beside)
		return beside;
	directory = dirname(directory);
	if (!text_ends_with(directory, "/sessions"))
		return NULL;
	return directory_or_null(xasprintf("%s/binaries", dirname(directory)));
}

char *source_find_kcore(const struct source_file *file)
{
	if (!file->path)
		return NULL;

	AUTO_FREE char *copy = xstrdup(file->path);

	return directory_or_null(
		xasprintf("%s/kcore_dir", text_ends_with(copy, "/data") ? dirname(copy) : copy));
}

static void add_file(struct resolver *resolver, const char *path, bool named)
{
	VECTOR_PUSH(resolver->files, (struct source_file){xstrdup(path), resolver->range, named});
}

static bool is_directory_form(const char *path)
{
	AUTO_FREE char *data = xasprintf("%s/data", path);

	return exists_as(data, S_IFREG);
}

static bool starts_as_perfdata(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint64_t magic;

	return fd >= 0 && read(fd, &magic, sizeof(magic)) == sizeof(magic) &&
	       magic == PERFDATA_MAGIC;
}

/* One of tracerd's files starts at the time in its name, and was last written after its end. */
static bool lies_outside(const char *path, const char *name, const struct time_range *range)
{
	const char *stamp = name + strspn(name, "0123456789");
	struct tm fields = {0};
	struct stat status;

	if (stamp == name || !strptime(stamp, "-%Y%m%dT%H%M%SZ.perf.data", &fields) ||
	    stat(path, &status) < 0)
		return false;

	uint64_t start = (uint64_t)timegm(&fields) * NS_PER_S;
	uint64_t written = (uint64_t)status.st_mtim.tv_sec * NS_PER_S + FILE_TIME_SLACK;

	return (range->until && start > range->until) ||
	       (written >= start && written < range->since);
}

static bool is_superseded(const char *path)
{
	AUTO_FREE char *closed = text_ends_with(path, OPEN_SUFFIX) ? closed_path(path) : NULL;

	return text_ends_with(path, ".old") || text_ends_with(path, ".part") ||
	       (closed && access(closed, F_OK) == 0);
}

static bool is_recording(const char *path)
{
	if (exists_as(path, S_IFDIR))
		return is_directory_form(path);
	return exists_as(path, S_IFREG) &&
	       (text_ends_with(path, ".data") || starts_as_perfdata(path));
}

static struct error *add_directory(struct resolver *resolver, const char *directory)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	size_t found = 0;

	TRY(directory_list(AT_FDCWD, directory, &names));
	VECTOR_EACH(name, &names) {
		AUTO_FREE char *path = xasprintf("%s%s%s", directory,
						 text_ends_with(directory, "/") ? "" : "/", *name);

		if (**name == '.' || is_superseded(path))
			continue;
		if (lies_outside(path, *name, &resolver->range)) {
			found++;
		} else if (is_recording(path)) {
			found++;
			add_file(resolver, path, false);
		}
	}
	if (!found)
		return error_new(ERROR_FAILED, "The directory %s holds no perf.data file.",
				 directory);
	return NULL;
}

static struct error *add_path(struct resolver *resolver, const char *path)
{
	if (exists_as(path, S_IFDIR) && !is_directory_form(path))
		return add_directory(resolver, path);
	add_file(resolver, path, true);
	return NULL;
}

static struct error *list_session(struct resolver *resolver, const char *name,
				  struct json_object **ret)
{
	if (!resolver->link)
		TRY(link_open(resolver->daemon, &resolver->link));

	struct json_object *parameters = link_parameters(name);

	if (resolver->range.since)
		json_set_time(parameters, "since", resolver->range.since);
	if (resolver->range.until)
		json_set_time(parameters, "until", resolver->range.until);
	return link_call(resolver->link, "Files", parameters, ret);
}

/* False, with nothing added, when one of the files is out of this user's reach. */
static bool add_listed_files(struct resolver *resolver, struct json_object *reply)
{
	struct json_object *files = json_get(reply, "files", json_type_array);
	AUTO_CLEAR(strings_clear) struct strings paths = {0};

	for (size_t i = 0; i <= json_length(files); i++) {
		struct json_object *file = i < json_length(files)
						   ? json_object_array_get_idx(files, i)
						   : json_get(reply, "open", json_type_object);
		const char *listed = file ? json_get_text(file, "path") : NULL;

		if (!listed)
			continue;
		VECTOR_PUSH(&paths,
			    source_present_path(&(struct source_file){.path = (char *)listed}));
		if (access(*VECTOR_LAST(&paths), R_OK) < 0)
			return false;
	}
	VECTOR_EACH(path, &paths)
		add_file(resolver, *path, false);
	return true;
}

static struct error *add_session(struct resolver *resolver, const char *name)
{
	AUTO(json_object_put) struct json_object *reply = NULL;
	AUTO_CLEAR(mirror_result_clear) struct mirror_result mirror = {0};
	struct mirror_request request = {
		.session = name,
		.since = resolver->range.since,
		.until = resolver->range.until,
		.open_file = true,
	};

	TRY(list_session(resolver, name, &reply));
	if (!resolver->daemon->host && add_listed_files(resolver, reply))
		return NULL;
	TRY(mirror_update_cache(resolver->link, resolver->daemon, &request, &mirror));
	VECTOR_EACH(path, &mirror.paths)
		add_file(resolver, *path, false);
	return NULL;
}

static bool is_session_name(const char *word)
{
	AUTO(error_free) struct error *error = session_name_check(word);

	return !error;
}

/* A daemon that is stuck must not keep a file from being read. */
static bool is_session(const struct link_address *daemon, const char *word)
{
	AUTO(link_close) struct link *link = NULL;
	AUTO(json_object_put) struct json_object *reply = NULL;
	uint64_t deadline = daemon->host ? 0 : clock_now(CLOCK_MONOTONIC) + DAEMON_PATIENCE;
	struct error *error = link_open(daemon, &link);

	error = error ?: link_subscribe(link, "Status", link_parameters(word));
	error_free(error ?: link_receive(link, deadline, &reply));
	return reply != NULL;
}

/* For a word that is no path. One with a dot in it was more likely meant as a file. */
static struct error *add_presumed_session(struct resolver *resolver, const char *word)
{
	struct error *error = add_session(resolver, word);

	if (!error)
		return NULL;
	if (strchr(word, '.') && error->kind != ERROR_FAILED) {
		error_free(error);
		errno = ENOENT;
		return error_errno("Can't open %s", word);
	}
	if (error->kind == ERROR_NO_SUCH_SESSION || error->kind == ERROR_NO_DAEMON)
		return error_context(error, "'%s' is no file", word);
	return error;
}

static struct error *add_word(struct resolver *resolver, const char *word)
{
	const char *session = text_after(word, SESSION_PREFIX);

	if (text_equal(word, "-")) {
		VECTOR_EACH(file, resolver->files)
			if (!file->path)
				return error_new(ERROR_USAGE,
						 "Standard input can be read only once.");
		if (isatty(STDIN_FILENO))
			return error_new(ERROR_USAGE,
					 "Standard input is a terminal, not a recording.");
		add_file(resolver, NULL, true);
		return NULL;
	}
	if (session)
		return add_session(resolver, session);
	if (!is_session_name(word))
		return add_path(resolver, word);
	if (access(word, F_OK) < 0)
		return add_presumed_session(resolver, word);
	if (is_session(resolver->daemon, word))
		return error_hint(
			error_new(ERROR_USAGE, "'%s' is both a path and a session.", word),
			"Write ./%s or " SESSION_PREFIX "%s.", word, word);
	return add_path(resolver, word);
}

/* A lone time counts, so that its error says what is missing. */
static bool is_meant_as_range(const char *text)
{
	uint64_t time;
	AUTO(error_free) struct error *error = moment_parse(text, clock_now(CLOCK_REALTIME), &time);

	return !error || strstr(text, "..");
}

static struct error *add_source(struct resolver *resolver, const char *source,
				struct time_range range)
{
	const char *at = strrchr(source, '@');
	struct time_range own = {0};

	if (at && (!is_meant_as_range(at + 1) || access(source, F_OK) == 0))
		at = NULL;
	if (at)
		TRY(time_range_parse(at + 1, clock_now(CLOCK_REALTIME), &own));

	AUTO_FREE char *word = at ? xstrndup(source, (size_t)(at - source)) : xstrdup(source);

	resolver->range = time_range_intersect(range, own);
	return add_word(resolver, word);
}

struct error *sources_resolve(char *const *words, size_t count, struct time_range range,
			      const struct link_address *daemon, struct source_files *out)
{
	struct resolver resolver = {.daemon = daemon, .files = out};
	struct error *error = NULL;

	for (size_t i = 0; i < count && !error; i++)
		error = add_source(&resolver, words[i], range);
	if (resolver.link)
		link_close(resolver.link);
	return error;
}
