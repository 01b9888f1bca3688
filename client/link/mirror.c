#include "client/link/mirror.h"

#include "client/link/download.h"
#include "client/link/file_list.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/binaries/store.h"
#include "common/languages/name_table.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file can be closed or pruned between the listing and the copy. */
#define ATTEMPTS 5
#define PAGE_FILES 256

struct mirror {
	const struct mirror_request *request;
	struct mirror_result *result;
	struct download download;
	struct store *store;
	uint64_t after; /* the sequence number of the last file that is done */
	int dir_fd;
};

static void mirror_clear(struct mirror *mirror)
{
	progress_end(mirror->download.progress);
	if (mirror->store)
		store_close(mirror->store);
	fd_close(&mirror->dir_fd);
}

void mirror_result_clear(struct mirror_result *result)
{
	strings_clear(&result->paths);
	json_object_put(MOVE(result->last_needs));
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

static struct error *copy_binary(struct mirror *mirror, const char *text, uint64_t needed_at)
{
	struct json_object *last_needs = mirror->result->last_needs;
	bool any = false, copied = false;
	struct build_id id;

	if (!text || !build_id_parse(text, &id))
		return NULL;
	if (json_get(last_needs, text, json_type_int)) {
		json_set_u64(last_needs, text, MAX(json_get_u64(last_needs, text), needed_at));
		return NULL;
	}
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
	json_set_u64(last_needs, text, needed_at);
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

static struct error *copy_listed_file(struct mirror *mirror, struct json_object *file)
{
	struct json_object *binaries = json_get(file, "binaries", json_type_array);
	const char *name = json_get_text(file, "name") ?: "";
	uint64_t start = json_get_time(file, "start");

	mirror->download.refused = false;
	if (!isalnum((unsigned char)*name) || strchr(name, '/'))
		return error_new(ERROR_FAILED, "'%s' is not the name of a recording.", name);
	TRY(copy_file(mirror, name, json_get_u64(file, "bytes")));
	for (size_t i = 0; i < json_length(binaries); i++)
		TRY(copy_binary(mirror,
				json_object_get_string(json_object_array_get_idx(binaries, i)),
				start));
	VECTOR_PUSH(&mirror->result->paths, xasprintf("%s/%s", mirror->request->directory, name));
	mirror->after = json_get_u64(file, "sequence");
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

/* Copies the files that come next after mirror->after. */
static struct error *copy_page(struct mirror *mirror, bool *ret_more)
{
	const struct mirror_request *request = mirror->request;
	AUTO(json_object_put) struct json_object *reply = NULL;
	struct json_object *parameters = link_parameters(request->session);

	json_set_u64(parameters, "after", mirror->after);
	json_set_time(parameters, "since", request->since);
	json_set_time(parameters, "until", request->until);
	json_set_u64(parameters, "limit", PAGE_FILES);
	mirror->download.refused = false;
	TRY(link_list_files(mirror->download.link, parameters, &reply));
	if (!mirror->store)
		TRY(open_destination(mirror));

	struct json_object *files = json_get(reply, "files", json_type_array);
	struct json_object *open = json_get(reply, "open", json_type_object);

	for (size_t i = 0; i < json_length(files); i++)
		TRY(copy_listed_file(mirror, json_object_array_get_idx(files, i)));
	*ret_more = json_get_bool(reply, "truncated");
	mirror->result->open_since = json_get_time(open, "start");
	return open && request->open_file && !*ret_more ? copy_listed_file(mirror, open) : NULL;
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

	*ret = (struct mirror_result){.last_needs = json_object_new_object()};
	for (int attempt = 1;;) {
		uint64_t before = mirror.after;
		bool more = false;
		struct error *error = copy_page(&mirror, &more);

		ret->bytes = mirror.download.bytes;
		attempt = mirror.after == before ? attempt + 1 : 1;
		if (error ? !mirror.download.refused || attempt > ATTEMPTS : !more)
			return error;
		error_free(error);
	}
}
