#include "client/link/mirror.h"

#include "client/link/download.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/binaries/store.h"
#include "common/languages/name_table.h"
#include "common/protocol/options.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file can be closed or pruned between the listing and the copy. */
#define ATTEMPTS 5

struct mirror {
	const struct mirror_request *request;
	struct mirror_result *result;
	struct download download;
	struct store *store;
	struct strings binaries; /* those dealt with */
	int dir_fd;
};

static void mirror_clear(struct mirror *mirror)
{
	progress_end(mirror->download.progress);
	if (mirror->store)
		store_close(mirror->store);
	strings_clear(&mirror->binaries);
	fd_close(&mirror->dir_fd);
}

void mirror_result_clear(struct mirror_result *result)
{
	strings_clear(&result->paths);
}

/* An array of the files in the range, oldest first. */
static struct error *list_files(struct link *link, const struct mirror_request *request,
				struct json_object **ret, uint64_t *ret_open_since)
{
	AUTO(json_object_put) struct json_object *reply = NULL;
	struct json_object *parameters = link_parameters(request->session);

	json_set_time(parameters, "since", request->since);
	json_set_time(parameters, "until", request->until);
	TRY(link_call(link, "Files", parameters, &reply));

	struct json_object *open = json_get(reply, "open", json_type_object);

	*ret = json_object_get(json_get(reply, "files", json_type_array))
		       ?: json_object_new_array();
	*ret_open_since = json_get_time(open, "start");
	if (open && request->open_file)
		json_object_array_add(*ret, json_object_get(open));
	return NULL;
}

/* Sets *present if the store holds the item in the end. */
static struct error *copy_item(struct mirror *mirror, const struct build_id *id,
			       enum store_item item, bool *present, bool *copied)
{
	struct build_id_text hex = build_id_format(id);
	AUTO_FREE char *key = xasprintf("%s/%s", hex.text, store_item_name(item));
	AUTO_FREE char *part = xasprintf(".%s.%s.part", hex.text, store_item_name(item));
	AUTO_CLOSE int held = store_open_item(mirror->store, id, item), fd = -1;
	AUTO(error_free) struct error *error = NULL;
	struct download *download = &mirror->download;
	uint64_t size = 0;

	download->session = NULL;
	download->name = key;
	*present = held >= 0;
	if (*present && (item == STORE_JIT_DUMP || item == STORE_JIT_MAP || is_name_table_id(id)))
		error = download_size(download, &size);
	if (!error && (!*present || size > (uint64_t)lseek(held, 0, SEEK_END)))
		error = download_into(download, mirror->dir_fd, part, &fd);
	download->name = NULL;
	if (error || fd < 0)
		return download->refused ? NULL : MOVE(error);
	TRY(store_add_file(mirror->store, id, item, fd));
	unlinkat(mirror->dir_fd, part, 0);
	*present = *copied = true;
	return NULL;
}

static struct error *copy_binary(struct mirror *mirror, const char *text)
{
	bool any = false, copied = false;
	struct build_id id;

	if (!text || !build_id_parse(text, &id) || strings_contain(&mirror->binaries, text))
		return NULL;
	for (enum store_item item = 0; item < STORE_DEBUG; item++) {
		bool present;

		TRY(copy_item(mirror, &id, item, &present, &copied));
		any |= present;
		/* Only the kernel's entries have several items. */
		if (present && item < STORE_KCORE)
			break;
	}
	if (!any)
		log_warning(
			"The daemon gives no copy of the binary %s, so its frames may lack names.",
			text);
	strings_add(&mirror->binaries, text);
	mirror->result->binaries += copied;
	return NULL;
}

static struct error *copy_file(struct mirror *mirror, const char *name, uint64_t size)
{
	bool growing = text_ends_with(name, ".open");
	AUTO_FREE char *part = growing ? xstrdup(name) : xasprintf(".%s.part", name);
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!growing && fstatat(mirror->dir_fd, name, &status, 0) == 0) {
		if ((uint64_t)status.st_size == size)
			return NULL;
		return error_hint(error_new(ERROR_FAILED, "%s/%s is there, with other contents.",
					    mirror->request->directory, name),
				  "Move it away, or use another directory.");
	}
	mirror->download.session = mirror->request->session;
	mirror->download.name = name;
	TRY(download_into(&mirror->download, mirror->dir_fd, part, &fd));
	/* With ENOENT, another tracectl has finished the same copy first. */
	if (!growing &&
	    (fsync(fd) < 0 ||
	     (renameat(mirror->dir_fd, part, mirror->dir_fd, name) < 0 && errno != ENOENT)))
		return error_errno("Can't save %s/%s", mirror->request->directory, name);
	mirror->result->files++;
	return NULL;
}

static struct error *copy_files(struct mirror *mirror, struct json_object *files)
{
	strings_clear(&mirror->result->paths);
	for (size_t i = 0; i < json_length(files); i++) {
		struct json_object *file = json_object_array_get_idx(files, i);
		struct json_object *binaries = json_get(file, "binaries", json_type_array);
		const char *name = json_get_text(file, "name") ?: "";

		mirror->download.refused = false;
		if (!isalnum((unsigned char)*name) || strchr(name, '/'))
			return error_new(ERROR_FAILED, "'%s' is not the name of a recording.",
					 name);
		TRY(copy_file(mirror, name, json_get_u64(file, "bytes")));
		VECTOR_PUSH(&mirror->result->paths,
			    xasprintf("%s/%s", mirror->request->directory, name));
		for (size_t j = 0; j < json_length(binaries); j++)
			TRY(copy_binary(mirror, json_object_get_string(
							json_object_array_get_idx(binaries, j))));
	}
	return NULL;
}

static struct error *open_destination(struct mirror *mirror)
{
	const struct mirror_request *request = mirror->request;
	AUTO_FREE char *store = xasprintf("%s/binaries", request->directory);

	TRY(directory_make(AT_FDCWD, request->directory, 0700));
	mirror->dir_fd = open(request->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (mirror->dir_fd < 0)
		return error_errno("Can't open %s", request->directory);
	return store_open(request->store ?: store, true, &mirror->store);
}

struct error *mirror_update(struct link *link, const struct mirror_request *request,
			    struct mirror_result *ret)
{
	AUTO_CLEAR(mirror_clear)
	struct mirror mirror = {
		.request = request,
		.result = ret,
		.download = {.link = link, .progress = progress_begin("Copying", 0)},
		.dir_fd = -1,
	};

	*ret = (struct mirror_result){0};
	for (int attempt = 1;; attempt++) {
		AUTO(json_object_put) struct json_object *files = NULL;

		TRY(list_files(link, request, &files, &ret->open_since));
		if (!mirror.store)
			TRY(open_destination(&mirror));

		struct error *error = copy_files(&mirror, files);

		ret->bytes = mirror.download.bytes;
		if (!error || !mirror.download.refused || attempt == ATTEMPTS)
			return error;
		error_free(error);
	}
}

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
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	TRY(session_name_check(session));
	if (cache && *cache == '/')
		buffer_add_text(out, cache);
	else if (home && *home)
		buffer_printf(out, "%s/.cache", home);
	else
		return error_hint(
			error_new(ERROR_FAILED, "There is no cache to copy %s into.", session),
			"Set HOME or XDG_CACHE_HOME, or use 'tracectl fetch'.");
	buffer_add_text(out, "/tracerd/remote/");
	add_path_part(out, address->host ?: "");
	buffer_add_char(out, '+');
	add_path_part(out, address->socket ?: address->user ? "user" : "system");
	buffer_printf(out, "/%s", session);
	return NULL;
}

/* Removes the files that `listing`, the JSON of all of the session's files, does not mention. */
static void drop_stale(const char *directory, const char *listing)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	AUTO_CLOSE int dir_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_FREE char *store_path = xasprintf("%s/binaries", directory);
	AUTO(store_close) struct store *store = NULL;
	struct store_entries entries = {0};

	if (dir_fd < 0)
		return;
	error_free(directory_list(dir_fd, ".", &names));
	VECTOR_EACH(name, &names) {
		AUTO_FREE char *quoted = xasprintf("\"%s\"", *name);

		if (isdigit((unsigned char)**name) && !strstr(listing, quoted))
			unlinkat(dir_fd, *name, 0);
	}
	error_free(store_open(store_path, false, &store));
	if (store)
		error_free(store_list(store, &entries));
	VECTOR_EACH(entry, &entries)
		if (!strstr(listing, build_id_format(&entry->id).text))
			error_free(store_remove(store, &entry->id));
	VECTOR_CLEAR(&entries);
}

struct error *mirror_update_cache(struct link *link, const struct link_address *address,
				  const struct mirror_request *request, struct mirror_result *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer directory = {0};
	AUTO(json_object_put) struct json_object *files = NULL;
	struct mirror_request cached = {.session = request->session, .open_file = true};

	*ret = (struct mirror_result){0};
	TRY(cache_directory(address, request->session, &directory));
	TRY(list_files(link, &cached, &files, &ret->open_since));
	cached.directory = buffer_text(&directory);
	cached.since = request->since;
	cached.until = request->until;
	drop_stale(cached.directory, json_line(files));
	return mirror_update(link, &cached, ret);
}
