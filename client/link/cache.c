#include "client/link/cache.h"

#include "client/link/file_list.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/binaries/store.h"
#include "common/protocol/options.h"

#include <ctype.h>
#include <unistd.h>

/* For each binary, the start of the newest cached file that needs it. It spares reading them all.
 */
#define LAST_NEEDS "last-needs.json"
#define LAST_NEEDS_LIMIT (64 * MIB)
#define PAGE_FILES 256

static void add_path_part(struct buffer *out, const char *text)
{
	for (; *text; text++)
		if (isalnum((unsigned char)*text) || strchr(".-_@", *text))
			buffer_add_char(out, *text);
		else
			buffer_printf(out, "%%%02X", (unsigned char)*text);
}

static struct error *cache_directory(const struct link_address *address, const char *session,
				     struct buffer *out)
{
	AUTO_FREE char *path = user_cache_path("remote");

	TRY(session_name_check(session));
	if (!path)
		return error_hint(
			error_new(ERROR_FAILED, "There is no cache to copy %s into.", session),
			"Set HOME or XDG_CACHE_HOME, or use 'tracectl fetch'.");
	buffer_printf(out, "%s/", path);
	add_path_part(out, address->host ?: "");
	buffer_add_char(out, '+');
	add_path_part(out, address->socket ?: address->user ? "user" : "system");
	buffer_printf(out, "/%s", session);
	return NULL;
}

/* What the daemon still has of the cached files. */
struct remaining {
	struct json_object *oldest; /* of the files that it prunes in order; NULL if it has none */
	/* Held and triggered files before that one, which outlast their neighbours. */
	struct json_object *spared_names, *spared_starts;
};

static void remaining_clear(struct remaining *remaining)
{
	json_object_put(remaining->oldest);
	json_object_put(remaining->spared_names);
	json_object_put(remaining->spared_starts);
}

static struct short_text start_key(uint64_t start)
{
	struct short_text key;

	snprintf(key.text, sizeof(key.text), "%ju", (uintmax_t)start);
	return key;
}

/* Looks at the files after *after, and moves that on: to UINT64_MAX when there is no more to see.
 */
static struct error *look_at_page(struct link *link, const char *session, uint64_t limit,
				  uint64_t *after, struct remaining *out)
{
	AUTO(json_object_put) struct json_object *reply = NULL;
	struct json_object *parameters = link_parameters(session);

	json_set_u64(parameters, "after", *after);
	json_set_u64(parameters, "limit", limit);
	json_set_bool(parameters, "binaries", false);
	TRY(link_list_files(link, parameters, &reply));

	struct json_object *files = json_get(reply, "files", json_type_array);

	for (size_t i = 0; i < json_length(files) && !out->oldest; i++) {
		struct json_object *file = json_object_array_get_idx(files, i);

		*after = json_get_u64(file, "sequence");
		if (json_get_bool(file, "held") ||
		    text_equal(json_get_text(file, "reason"), "trigger")) {
			json_set_bool(out->spared_names, json_get_text(file, "name") ?: "", true);
			json_set_bool(out->spared_starts,
				      start_key(json_get_time(file, "start")).text, true);
		} else {
			out->oldest = json_object_get(file);
		}
	}
	if (!out->oldest && !json_get_bool(reply, "truncated"))
		out->oldest = json_object_get(json_get(reply, "open", json_type_object));
	if (out->oldest || !json_get_bool(reply, "truncated"))
		*after = UINT64_MAX;
	return NULL;
}

/* It asks only about the files that are cached, so a long hold costs nothing until it is read. */
static struct error *find_remaining(struct link *link, const char *session, const char *directory,
				    struct remaining *ret)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	uint64_t after = 0, limit = 1;

	*ret = (struct remaining){NULL, json_object_new_object(), json_object_new_object()};
	error_free(directory_list(AT_FDCWD, directory, &names));
	TRY(look_at_page(link, session, limit, &after, ret));
	VECTOR_EACH(name, &names) {
		uint64_t sequence = isdigit((unsigned char)**name) ? strtoull(*name, NULL, 10) : 0;

		if (sequence <= after)
			continue;
		after = sequence - 1;
		limit = MIN(4 * limit, PAGE_FILES);
		TRY(look_at_page(link, session, limit, &after, ret));
	}
	return NULL;
}

/* A name is "SEQUENCE-TIME...". A session that was removed and started again reuses the numbers. */
static bool is_before(const char *name, struct json_object *oldest)
{
	const char *oldest_name = json_get_text(oldest, "name");

	return !oldest_name || strtoull(name, NULL, 10) < json_get_u64(oldest, "sequence") ||
	       strcmp(strchrnul(name, '-'), strchrnul(oldest_name, '-')) < 0;
}

static void drop_files(int dir_fd, const struct remaining *remaining,
		       const struct mirror_result *result)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	AUTO(json_object_put) struct json_object *in_use = json_object_new_object();

	VECTOR_EACH(path, &result->paths)
		json_set_bool(in_use, strrchr(*path, '/') + 1, true);
	error_free(directory_list(dir_fd, ".", &names));
	VECTOR_EACH(name, &names)
		if (isdigit((unsigned char)**name) && !json_get_bool(in_use, *name) &&
		    !json_get_bool(remaining->spared_names, *name) &&
		    (text_ends_with(*name, ".open") || is_before(*name, remaining->oldest)))
			unlinkat(dir_fd, *name, 0);
}

static bool may_remain(const struct remaining *remaining, uint64_t start)
{
	return (remaining->oldest && start >= json_get_time(remaining->oldest, "start")) ||
	       json_get_bool(remaining->spared_starts, start_key(start).text);
}

/* A mistake here costs only a copy, since each reading fetches whatever it lacks. */
static void drop_binaries(int dir_fd, const char *directory, const struct remaining *remaining,
			  const struct mirror_result *result)
{
	AUTO_FREE char *store_path = xasprintf("%s/binaries", directory);
	AUTO(store_close) struct store *store = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	struct store_entries entries = {0};

	error_free(file_read(dir_fd, LAST_NEEDS, LAST_NEEDS_LIMIT, &text));
	error_free(store_open(store_path, false, &store));
	if (store)
		error_free(store_list(store, &entries));

	AUTO(json_object_put) struct json_object *before = json_tokener_parse(buffer_text(&text));
	AUTO(json_object_put) struct json_object *after = json_object_new_object();

	VECTOR_EACH(entry, &entries) {
		struct build_id_text key = build_id_format(&entry->id);
		uint64_t now_needed = json_get_u64(result->last_needs, key.text);
		/* One that is not noted may be another tracectl's, which is still copying. */
		uint64_t last = MAX(json_get_u64(before, key.text), now_needed)
					?: clock_now(CLOCK_REALTIME);

		if (now_needed || may_remain(remaining, last))
			json_set_u64(after, key.text, last);
		else
			error_free(store_remove(store, &entry->id));
	}
	VECTOR_CLEAR(&entries);

	const char *line = json_line(after);

	if (!json_object_equal(before, after))
		error_free(file_replace(dir_fd, LAST_NEEDS, line, strlen(line), 0600));
}

struct error *cache_update(struct link *link, const struct link_address *address,
			   const struct mirror_request *request, struct mirror_result *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer directory = {0};
	AUTO_CLEAR(remaining_clear) struct remaining remaining = {0};

	*ret = (struct mirror_result){0};
	TRY(cache_directory(address, request->session, &directory));
	TRY(find_remaining(link, request->session, buffer_text(&directory), &remaining));

	const struct mirror_request cached = {
		.session = request->session,
		.directory = buffer_text(&directory),
		.since = request->since,
		.until = request->until,
		.open_file = true,
	};
	/* Also after a failure, which may be for want of the room that this makes. */
	struct error *error = mirror_update(link, &cached, ret);
	AUTO_CLOSE int dir_fd = open(cached.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir_fd >= 0) {
		drop_files(dir_fd, &remaining, ret);
		drop_binaries(dir_fd, cached.directory, &remaining, ret);
	}
	return error;
}

void cache_forget(const struct link_address *address, const char *session)
{
	AUTO_CLEAR(buffer_clear) struct buffer directory = {0};

	error_free(cache_directory(address, session, &directory)
			   ?: directory_remove(AT_FDCWD, buffer_text(&directory)));
}
