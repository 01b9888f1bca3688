/* The input is an archive or, if it starts with a brace, the manifest of an unpacked one. */
#include "client/sources/bundle_format.h"
#include "client/sources/bundles.h"
#include "client/sources/unpack.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <ftw.h>

#define ROOM (1 * MIB)
#define TAR_BLOCK 512
#define CHECKSUM_OFFSET 148
#define CHECKSUM_SIZE 8
#define MAGIC_OFFSET 257

/* Otherwise every change to a header would end at its checksum. */
static void mend_checksums(uint8_t *data, size_t size)
{
	for (uint8_t *header = data; size >= TAR_BLOCK; header += TAR_BLOCK, size -= TAR_BLOCK) {
		unsigned sum = 0;

		if (memcmp(header + MAGIC_OFFSET, "ustar", strlen("ustar")) != 0)
			continue;
		memset(header + CHECKSUM_OFFSET, ' ', CHECKSUM_SIZE);
		for (size_t i = 0; i < TAR_BLOCK; i++)
			sum += header[i];
		snprintf((char *)header + CHECKSUM_OFFSET, CHECKSUM_SIZE, "%06o", sum);
	}
}

static int check_member(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)kind;
	if (!S_ISDIR(status->st_mode) && !S_ISREG(status->st_mode))
		abort();
	if ((uint64_t)status->st_blocks * S_BLKSIZE > 2 * ROOM || (status->st_mode & 07077))
		abort();
	/* Nothing may appear beside the destination. */
	if (place->level == 1 && !text_equal(path + place->base, "inside"))
		abort();
	return 0;
}

static void list_recordings(const char *directory)
{
	AUTO_CLEAR(bundles_clear) struct bundles bundles = {0};
	AUTO_CLEAR(source_files_clear) struct source_files files = {0};

	if (is_bundle(directory))
		error_free(bundles_add_files(&bundles, directory, (struct time_range){0}, &files));
	VECTOR_EACH(file, &files)
		if (!text_after(file->path, directory) || strstr(file->path, "/../"))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE uint8_t *mended = xmalloc(size + 1);
	char outside[] = "/dev/shm/fuzz-bundle-XXXXXX";

	memcpy(mended, data, size);
	mend_checksums(mended, size);
	if (!mkdtemp(outside))
		abort();

	AUTO_FREE char *inside = xasprintf("%s/inside", outside);
	AUTO_CLOSE int fd = fuzz_file(mended, size);
	AUTO_CLOSE int dir_fd = mkdir(inside, 0700) < 0 ? -1 : open(inside, O_RDONLY | O_CLOEXEC);

	error_free(size && *data == '{' ? file_replace(dir_fd, BUNDLE_MANIFEST, data, size, 0600)
					: unpack_bundle(fd, dir_fd, ROOM));
	nftw(outside, check_member, 16, FTW_PHYS);
	list_recordings(inside);
	if (directory_remove(AT_FDCWD, outside))
		abort();
	return 0;
}
