#include "client/sources/bundles.h"

#include "client/sources/bundle_format.h"
#include "client/sources/scratch.h"
#include "client/sources/unpack.h"
#include "common/base/file.h"
#include "common/protocol/strict_json.h"

#include <sys/statvfs.h>

#define MANIFEST_SIZE_MAX (32 * MIB)

void bundles_clear(struct bundles *bundles)
{
	VECTOR_EACH(bundle, &bundles->unpacked) {
		free(bundle->path);
		free(bundle->directory);
	}
	VECTOR_CLEAR(&bundles->unpacked);
	scratch_destroy(MOVE(bundles->scratch));
}

static bool has_manifest(const char *directory)
{
	AUTO_FREE char *path = xasprintf("%s/" BUNDLE_MANIFEST, directory);

	return path_exists_as(path, S_IFREG);
}

bool is_bundle(const char *path)
{
	return has_manifest(path) || is_archive(path);
}

static struct error *unpack_into(const char *path, const char *directory)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct statvfs disk;

	if (fd < 0)
		return error_errno("Can't open it");
	TRY(directory_make(AT_FDCWD, directory, 0700));

	AUTO_CLOSE int dir_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir_fd < 0 || fstatvfs(dir_fd, &disk) < 0)
		return error_errno("Can't open %s", directory);
	/* Some file systems, such as ramfs, tell no size. */
	TRY(unpack_bundle(fd, dir_fd,
			  disk.f_blocks ? disk.f_bavail / 2 * disk.f_frsize : UINT64_MAX));
	if (!has_manifest(directory))
		return error_new(ERROR_FAILED,
				 "It is cut short, or is no bundle of tracectl's: it lacks %s.",
				 BUNDLE_MANIFEST);
	return NULL;
}

/* *ret is borrowed. */
static struct error *find_directory(struct bundles *bundles, const char *path, const char **ret)
{
	*ret = path;
	if (has_manifest(path))
		return NULL;
	VECTOR_EACH(bundle, &bundles->unpacked)
		if (strcmp(bundle->path, path) == 0) {
			*ret = bundle->directory;
			return NULL;
		}
	if (!bundles->scratch)
		TRY(scratch_new(&bundles->scratch));

	AUTO_FREE char *directory =
		xasprintf("%s/%zu", scratch_path(bundles->scratch), bundles->unpacked.count);
	struct error *error = unpack_into(path, directory);

	if (error) {
		error_free(directory_remove(AT_FDCWD, directory));
		return error;
	}
	*ret = directory;
	VECTOR_PUSH(&bundles->unpacked, (struct unpacked_bundle){xstrdup(path), MOVE(directory)});
	return NULL;
}

static struct error *read_manifest(const char *directory, struct json_object **ret)
{
	AUTO_FREE char *path = xasprintf("%s/" BUNDLE_MANIFEST, directory);
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	TRY(file_read(AT_FDCWD, path, MANIFEST_SIZE_MAX, &text));
	TRY(error_context(json_parse_object(text.data, text.size, ret), BUNDLE_MANIFEST));

	uintmax_t version = json_get_u64(*ret, "version");

	if (version != BUNDLE_VERSION)
		return error_hint(
			error_new(ERROR_FAILED,
				  "It has version %ju, and this tracectl reads version %d.",
				  version, BUNDLE_VERSION),
			"Read it with the tracectl that made it, or a later one.");
	return NULL;
}

static struct error *add_files(struct bundles *bundles, const char *path, struct time_range range,
			       struct source_files *out)
{
	AUTO(json_object_put) struct json_object *manifest = NULL;
	const char *directory;

	TRY(find_directory(bundles, path, &directory));
	TRY(read_manifest(directory, &manifest));

	struct json_object *recordings = json_get(manifest, "recordings", json_type_array);

	if (!json_length(recordings))
		return error_new(ERROR_FAILED, BUNDLE_MANIFEST " lists no recording.");
	for (size_t i = 0; i < json_length(recordings); i++) {
		struct json_object *recording = json_object_array_get_idx(recordings, i);
		const char *member = json_get_text(recording, "member") ?: "";
		struct time_range part = {.first = json_get_u64(recording, "first"),
					  .last = json_get_u64(recording, "last")};

		if (!is_member_name(member))
			return error_new(ERROR_FAILED,
					 BUNDLE_MANIFEST " names '%.200s', which is "
							 "no file of a bundle.",
					 member);
		VECTOR_PUSH(out,
			    (struct source_file){
				    .path = xasprintf("%s/%s", directory, member),
				    .label = xasprintf("%s/%s", path, member),
				    .range = time_range_intersect(range, part),
				    .recorded_until = json_get_u64(recording, "recorded_until"),
			    });
	}
	return NULL;
}

struct error *bundles_add_files(struct bundles *bundles, const char *path, struct time_range range,
				struct source_files *out)
{
	return error_context(add_files(bundles, path, range, out), "Can't read %s", path);
}
