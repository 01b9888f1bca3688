#include "client/sources/sources.h"

#include "client/link/cache.h"
#include "client/link/file_list.h"
#include "client/sources/directory.h"
#include "client/sources/fleet_address.h"
#include "common/base/text.h"
#include "common/protocol/options.h"

#include <errno.h>
#include <unistd.h>

#define DAEMON_PATIENCE (2 * NS_PER_S)

struct resolver {
	const struct link_address *daemon;
	struct link *link;	   /* opened when first needed */
	struct time_range range;   /* of the word at hand */
	struct time_range listing; /* the part of that by which files are picked unopened */
	bool every_file;
	struct bundles *bundles;
	struct source_files *files;
};

static void add_file(struct resolver *resolver, const char *path, bool named)
{
	VECTOR_PUSH(resolver->files, (struct source_file){.path = xstrdup(path),
							  .range = resolver->range,
							  .named = named});
}

static struct error *add_path(struct resolver *resolver, const char *path)
{
	AUTO_CLEAR(strings_clear) struct strings found = {0};

	if (is_bundle(path))
		return bundles_add_files(resolver->bundles, path, resolver->range, resolver->files);
	if (path_exists_as(path, S_IFDIR) && !directory_is_recording(path))
		TRY(directory_find_recordings(path, &resolver->listing, &found));
	else
		add_file(resolver, path, true);
	VECTOR_EACH(each, &found)
		add_file(resolver, *each, false);
	return NULL;
}

static struct error *list_session(struct resolver *resolver, const char *name,
				  struct json_object **ret)
{
	if (!resolver->link)
		TRY(link_open(resolver->daemon, &resolver->link));

	struct json_object *parameters = link_parameters(name);

	if (resolver->listing.since)
		json_set_time(parameters, "since", resolver->listing.since);
	if (resolver->listing.until)
		json_set_time(parameters, "until", resolver->listing.until);
	json_set_bool(parameters, "binaries", false);
	return link_list_files(resolver->link, parameters, ret);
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

static struct error *add_session_files(struct resolver *resolver, const char *name)
{
	AUTO(json_object_put) struct json_object *reply = NULL;
	AUTO_CLEAR(mirror_result_clear) struct mirror_result mirror = {0};
	struct mirror_request request = {
		.session = name,
		.since = resolver->listing.since,
		.until = resolver->listing.until,
		.open_file = true,
	};

	TRY(list_session(resolver, name, &reply));
	if (!resolver->daemon->host && add_listed_files(resolver, reply))
		return NULL;
	TRY(cache_update(resolver->link, resolver->daemon, &request, &mirror));
	VECTOR_EACH(path, &mirror.paths)
		add_file(resolver, *path, false);
	return NULL;
}

static char *explain_absence(struct json_object *session)
{
	struct json_object *options = json_get(session, "options", json_type_object);
	const char *name = json_get_text(session, "name");
	uint64_t started = json_get_time(session, "started"),
		 ended = json_get_time(session, "ended");
	bool has_files = json_get_u64(session, "files");

	if (text_equal(json_get_text(options, "mode"), "ring") && !ended)
		return xasprintf("Session %s records into memory, and has no snapshot %s. "
				 "'tracectl snapshot %s' takes one.",
				 name, has_files ? "of that time" : "yet", name);
	if (!has_files && ended)
		return xasprintf("Session %s has ended, and has no files.", name);
	return xasprintf("Session %s has no file of that time. It was last started at %s; "
			 "'tracectl files %s' lists what it has.",
			 name, moment_format(started).text, name);
}

static struct error *add_session(struct resolver *resolver, const char *name)
{
	AUTO(json_object_put) struct json_object *status = NULL;
	struct source_files *files = resolver->files;
	uint64_t asked = clock_now(CLOCK_REALTIME);
	size_t before = files->count;

	TRY(add_session_files(resolver, name));
	if (files->count > before && !source_is_growing(VECTOR_LAST(files)))
		return NULL;
	TRY(link_call(resolver->link, "Status", link_parameters(name), &status));

	struct json_object *session = json_get(status, "session", json_type_object);

	/* The open file of an idle target ends long before the recording does. */
	if (files->count == before)
		VECTOR_PUSH(&files->absent, explain_absence(session));
	else if (text_equal(json_get_text(session, "state"), "running") && !resolver->daemon->host)
		VECTOR_LAST(files)->recorded_until = asked - SESSION_WRITE_DELAY;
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
	if (text_after(word, FLEET_PREFIX))
		return error_hint(
			error_new(ERROR_USAGE, "This needs files, and the fleet has only sums."),
			"'tracectl report fleet: --by host' shows whose files to read.");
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
	struct moment moment;
	AUTO(error_free)
	struct error *error = moment_parse(text, clock_now(CLOCK_REALTIME), 0, &moment);

	return !error || strstr(text, "..");
}

struct error *source_split(const char *source, struct time_range *range, char **ret_word)
{
	const char *at = strrchr(source, '@');
	struct time_range own = {0};

	if (at && (!is_meant_as_range(at + 1) || access(source, F_OK) == 0))
		at = NULL;
	if (at)
		TRY(time_range_parse(at + 1, clock_now(CLOCK_REALTIME), &own));
	*ret_word = at ? xstrndup(source, (size_t)(at - source)) : xstrdup(source);
	*range = time_range_intersect(*range, own);
	return NULL;
}

static struct error *add_source(struct resolver *resolver, const char *source,
				struct time_range range)
{
	AUTO_FREE char *word = NULL;

	TRY(source_split(source, &range, &word));
	resolver->range = range;
	resolver->files->has_range |= !time_range_is_open(&resolver->range);
	resolver->listing = resolver->every_file ? (struct time_range){0} : resolver->range;
	return add_word(resolver, word);
}

struct error *sources_resolve(const struct source_request *request, struct source_files *ret)
{
	struct resolver resolver = {.daemon = request->daemon,
				    .link = request->link,
				    .bundles = request->bundles,
				    .every_file = request->every_file,
				    .files = ret};
	struct buffer title = {0};
	struct error *error = NULL;

	for (size_t i = 0; i < request->count && !error; i++) {
		buffer_printf(&title, "%s%s", i ? " " : "", request->words[i]);
		error = add_source(&resolver, request->words[i], request->range);
	}
	ret->title = buffer_take(&title);
	if (resolver.link != request->link)
		link_close(resolver.link);
	return error;
}
