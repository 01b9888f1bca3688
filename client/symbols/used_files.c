#include "client/symbols/used_files.h"

#include "common/binaries/identity.h"

static void used_file_free(struct used_file *file)
{
	free(file->place);
	free(file->alias);
	free(file->path);
	free(file->source);
	buffer_clear(&file->bytes);
	free(file);
}

void used_files_clear(struct used_files *files)
{
	HASH_DESTROY(files->first, used_file_free);
}

char *place_by_id(const struct build_id *id, const char *ending)
{
	struct build_id_text hex = build_id_format(id);

	return xasprintf(".build-id/%.2s/%s%s", hex.text, id->size ? hex.text + 2 : "", ending);
}

char *place_of_stand_in(const struct build_id *owner, const char *name)
{
	AUTO_FREE char *text = xasprintf("%s %s", build_id_format(owner).text, name);
	struct build_id key = build_id_from_contents(text, strlen(text));

	return xasprintf(STAND_INS "/%s", build_id_format(&key).text);
}

static struct used_file *find(const struct used_files *files, const char *place)
{
	struct used_file *file;

	HASH_FIND_STR(files->first, place, file);
	return file;
}

struct used_file *used_files_add(struct used_files *files, char *place, const char *path)
{
	if (!files) {
		free(place);
		return NULL;
	}

	struct used_file *file = NEW(struct used_file), *earlier = find(files, place);

	*file = (struct used_file){.place = place, .path = xstrdup(path)};
	if (earlier) {
		HASH_DEL(files->first, earlier);
		used_file_free(earlier);
	}
	HASH_ADD_KEYPTR(hh, files->first, place, strlen(place), file);
	return file;
}

static char *place_of_item(const struct build_id *id, enum store_item item)
{
	AUTO_FREE char *ending = xasprintf("/%s", store_item_name(item));

	return place_by_id(id, ending);
}

void used_files_add_item(struct used_files *files, const struct build_id *id, enum store_item item,
			 const char *path)
{
	struct used_file *file = used_files_add(files, place_of_item(id, item), path);

	if (file && item == STORE_KALLSYMS)
		file->alias = xasprintf("%s/%s/%s", store_item_home(item), build_id_format(id).text,
					store_item_name(item));
}

/* -1 for what is no regular file. */
static off_t length_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

void used_files_add_entry(struct used_files *files, const char *store, const struct build_id *id)
{
	for (enum store_item item = 0; id->size > 1 && item < STORE_ITEM_COUNT; item++) {
		AUTO_FREE char *place = place_of_item(id, item);
		AUTO_FREE char *path = xasprintf("%s/%s", store, place);
		const struct used_file *present = find(files, place);

		if (length_of(path) > (present ? length_of(present->path) : -1))
			used_files_add_item(files, id, item, path);
	}
}
