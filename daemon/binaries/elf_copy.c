#include "daemon/binaries/elf_copy.h"

#include "common/base/units.h"
#include "common/binaries/beneath.h"
#include "common/binaries/draft.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/target_files.h"

#include <elf.h>
#include <fcntl.h>

/* A sparse file can be of any size at no cost to its owner. */
#define ELF_SIZE_MAX (8 * GIB)

/* perf stores hard links, which change when their file is rewritten, so the id is checked too. */
static bool is_as_good(const struct binary *binary, int stored_fd)
{
	struct file_identity stored;
	AUTO(error_free)
	struct error *error =
		inspector_identify(binary->catalog->inspector, stored_fd, false, &stored);

	return error || (build_id_equal(&stored.id, &binary->id) &&
			 (stored.symbols_digest || !binary->symbols_digest));
}

static struct error *rewritten(void)
{
	return error_new(ERROR_FAILED, "It has gone, or has been rewritten since it was mapped.");
}

static struct error *check_copy(const struct binary *binary, int source_fd, int copy_fd)
{
	struct file_identity copy;
	struct stat status;

	if (fstat(source_fd, &status) < 0 || !file_has_same_contents(&status, &binary->status))
		return rewritten();
	if (file_is_untouched(&status, &binary->status))
		return NULL;
	/* Most likely it was deleted, but a time of modification can also be set back. */
	TRY(inspector_identify(binary->catalog->inspector, copy_fd, binary->hashed, &copy));
	return build_id_equal(&copy.id, &binary->id) ? NULL : rewritten();
}

static struct error *add_note(const struct binary *binary, int copy_fd, struct draft *draft)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	struct message question = {
		.inspection = INSPECT_STAMP,
		.fds = {copy_fd},
		.fd_count = 1,
		.body = {.data = (char *)&binary->id, .size = sizeof(binary->id)},
	};

	TRY(inspector_ask(binary->catalog->inspector, &question, &answer));

	struct cursor tail = cursor_over(answer.data, answer.size);
	struct cursor header = cursor_slice(&tail, cursor_u32(&tail));

	/* A file that is too damaged for a note is still found by its contents. */
	if (tail.failed || header.left > sizeof(Elf64_Ehdr))
		return NULL;
	TRY(draft_write(draft, header.at, header.left, 0));
	return draft_write(draft, tail.at, tail.left, (uint64_t)binary->status.st_size);
}

struct error *elf_copy_store(struct binary *binary, struct store *store, bool verified)
{
	AUTO_CLOSE int stored = store_open_item(store, &binary->id, binary_elf_item(binary));

	if (stored >= 0 && (verified || is_as_good(binary, stored)))
		return NULL;

	AUTO_CLOSE int source = binary_open(binary);
	AUTO_CLEAR(draft_clear) struct draft draft = {0};

	if (source < 0)
		return rewritten();
	if ((uint64_t)binary->status.st_size > ELF_SIZE_MAX)
		return error_new(ERROR_FAILED, "It is larger than %s.",
				 size_format(ELF_SIZE_MAX).text);
	TRY(draft_begin(store, &draft));
	TRY(draft_copy(&draft, source));

	/* The child gets no descriptor that it could write to. */
	AUTO_CLOSE int copy = beneath_reopen(draft.fd, O_RDONLY);

	if (copy < 0)
		return error_errno("Can't read the copy");
	TRY(check_copy(binary, source, copy));
	if (binary->hashed)
		TRY(add_note(binary, copy, &draft));
	return draft_publish(&draft, &binary->id, binary_elf_item(binary));
}
