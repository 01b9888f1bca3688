#include "daemon/binaries/elf_copy.h"

#include "common/binaries/beneath.h"
#include "common/binaries/draft.h"
#include "common/binaries/extents.h"
#include "common/binaries/identity.h"
#include "daemon/binaries/binary_file.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/lock.h"
#include "daemon/binaries/stored_identity.h"

#include <elf.h>
#include <fcntl.h>

/* Holes cost a file's owner nothing, but whoever copies the store may have to fill them. */
#define ELF_SIZE_MAX (8 * GIB)

struct elf_copy {
	struct binary *binary;
	struct store_change *change;
	struct store_claim claim; /* for the file itself */
	struct target_file source;
	struct file_extent extents[EXTENTS_MAX];
	size_t extent_count;
	uint64_t size; /* the end of the last extent */
	struct draft draft;
};

static void elf_copy_clear(struct elf_copy *copy)
{
	target_file_clear(&copy->source);
	draft_clear(&copy->draft);
}

static struct store_claim claim_of(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return (struct store_claim){binary->fingerprint,
				    .origin = stored_identity_origin(&binary->status)};
}

/* perf stores hard links, which change when their file is rewritten. */
static bool has_own_copy(const struct binary *binary)
{
	AUTO_CLEAR(target_file_clear) struct target_file stored;
	AUTO(error_free) struct error *error = binary_open_copy(binary, &binary->id, &stored);

	return !error && stored.status.st_nlink == 1;
}

/* Claims a note's id before the copy is tried, so that it stays this file's if that fails. */
static struct error *consult_store(struct elf_copy *copy, bool *ret_wanted)
{
	const struct binary *binary = copy->binary;
	struct store_claim stored;

	*ret_wanted = !has_own_copy(binary);
	if (binary->id_source != ID_FROM_NOTE)
		return NULL;
	if (!stored_identity_read(binary, &binary->id, copy->claim.origin, &stored)) {
		store_claim_replace(copy->change->store, &binary->id, &copy->claim);
		*ret_wanted = true;
		return NULL;
	}
	if (!fingerprints_agree(&stored.fingerprint, &copy->claim.fingerprint))
		return error_hint(
			error_new(ERROR_FAILED, "The store has another file with its build id."),
			"Its frames may have that file's names.");
	*ret_wanted |= !stored.copy || stored.fingerprint.detail < copy->claim.fingerprint.detail;
	/* Even a hard link is better than a stripped file in its place. */
	*ret_wanted &= !stored.copy || stored.fingerprint.detail <= copy->claim.fingerprint.detail;
	return NULL;
}

static struct error *find_extents(struct elf_copy *copy)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	struct message question = target_file_request(&copy->source, INSPECT_EXTENTS);

	TRY(target_file_ask(&copy->source, &question, &answer));
	if (answer.size > sizeof(copy->extents))
		return inspector_nonsense();
	copy->extent_count = answer.size / sizeof(*copy->extents);
	for (size_t i = 0; i < copy->extent_count; i++) {
		struct file_extent *extent = &copy->extents[i];

		memcpy(extent, answer.data + i * sizeof(*extent), sizeof(*extent));
		if (extent->start < copy->size || extent->end < extent->start ||
		    extent->end > (uint64_t)copy->source.status.st_size)
			return inspector_nonsense();
		copy->size = extent->end;
	}
	if (copy->size > ELF_SIZE_MAX)
		return error_new(ERROR_FAILED, "It is larger than %s.",
				 size_format(ELF_SIZE_MAX).text);
	return NULL;
}

/* With a `copy_fd` of -1 it only counts. `bytes` is the limit, and becomes the count. */
static struct error *copy_extents(const struct elf_copy *copy, int copy_fd, uint64_t *bytes)
{
	struct sparse_copy progress = {.limit = *bytes};

	for (size_t i = 0; i < copy->extent_count; i++) {
		progress.offset = copy->extents[i].start;
		progress.end = copy->extents[i].end;
		TRY(target_file_copy(&copy->source, copy_fd, &progress));
	}
	*bytes = progress.written;
	return NULL;
}

static uint64_t size_with_zeros(const struct elf_copy *copy)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < copy->extent_count; i++)
		bytes += ALIGN_UP(copy->extents[i].end, STORE_BLOCK_SIZE) -
			 copy->extents[i].start / STORE_BLOCK_SIZE * STORE_BLOCK_SIZE;
	return bytes;
}

/* A file that may not fit is read once without writing, so that it takes no room for nothing. */
static struct error *reserve(struct elf_copy *copy, uint64_t *ret_bytes)
{
	uint64_t room = store_change_room(copy->change);

	*ret_bytes = size_with_zeros(copy);
	if (*ret_bytes > room / 2) {
		*ret_bytes = room;

		AUTO(error_free) struct error *error = copy_extents(copy, -1, ret_bytes);

		if (error)
			return error->number == EFBIG ? store_change_refuse(copy->change)
						      : MOVE(error);
	}
	return store_change_reserve(copy->change, *ret_bytes);
}

static struct error *fill_draft(struct elf_copy *copy)
{
	uint64_t bytes;

	TRY(reserve(copy, &bytes));
	TRY(draft_begin(copy->change->store, &copy->draft));
	if (bytes >= (uint64_t)copy->source.status.st_size) {
		AUTO(error_free)
		struct error *error = target_file_clone(&copy->source, copy->draft.fd);

		if (!error || error->number == READER_STALLED)
			return MOVE(error);
	}
	TRY(copy_extents(copy, copy->draft.fd, &bytes));
	return draft_set_size(&copy->draft, copy->size);
}

/* Most likely a file that has been touched was deleted, but its time can also be set back. */
static struct error *check_source(const struct elf_copy *copy)
{
	const struct binary *binary = copy->binary;
	bool hashed = binary->id_source == ID_FROM_CONTENTS;
	struct file_identity now;
	struct stat status;

	if (binary->id_source == ID_FROM_STATUS ||
	    (file_status_cached(copy->source.fd, &status) &&
	     file_is_untouched(&status, &copy->source.status)))
		return NULL;
	TRY(inspector_identify(&copy->source, IDENTIFY_SYMBOLS | (hashed ? IDENTIFY_CONTENTS : 0),
			       &now));
	return build_id_equal(hashed ? &now.content_id : &now.id, &binary->id) &&
			       fingerprints_agree(&now.fingerprint, &copy->claim.fingerprint)
		       ? NULL
		       : reader_failure(ESTALE);
}

static struct error *add_note(struct elf_copy *copy)
{
	const struct binary *binary = copy->binary;
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	AUTO_CLEAR(target_file_clear)
	struct target_file draft =
		TARGET_FILE(binary->catalog->readers, (struct subject){0}, copy->source.patience);

	/* The inspector gets no descriptor that it could write to. */
	draft.fd = beneath_reopen(copy->draft.fd, O_RDONLY);
	draft.may_change = true;
	if (draft.fd < 0)
		return error_errno("Can't read the copy");

	struct message question = target_file_request(&draft, INSPECT_STAMP);

	question.body = (struct buffer){.data = (char *)&binary->id, .size = sizeof(binary->id)};
	TRY(target_file_ask(&draft, &question, &answer));

	struct cursor tail = cursor_over(answer.data, answer.size);
	struct cursor header = cursor_slice(&tail, cursor_u32(&tail));

	/* A file that is too damaged for a note is still found by its contents. */
	if (tail.failed || header.left > sizeof(Elf64_Ehdr))
		return NULL;
	TRY(store_change_reserve(copy->change, ALIGN_UP(tail.left, STORE_BLOCK_SIZE)));
	TRY(draft_write(&copy->draft, header.at, header.left, 0));
	return draft_write(&copy->draft, tail.at, tail.left, copy->size);
}

static struct error *publish(struct elf_copy *copy)
{
	const struct binary *binary = copy->binary;
	struct stat status;

	if (binary->id_source != ID_FROM_NOTE)
		TRY(add_note(copy));
	TRY(draft_publish(&copy->draft, &binary->id, binary_elf_item(binary)));
	if (binary->id_source == ID_FROM_NOTE && fstat(copy->draft.fd, &status) == 0) {
		copy->claim.copy = file_version(&status);
		store_claim_replace(copy->change->store, &binary->id, &copy->claim);
	}
	return NULL;
}

struct error *elf_copy_store(struct binary *binary, struct store_change *change,
			     const struct patience *patience)
{
	AUTO_CLEAR(elf_copy_clear)
	struct elf_copy copy = {
		.binary = binary, .change = change, .claim = claim_of(binary), .source.fd = -1};
	bool wanted;

	TRY(consult_store(&copy, &wanted));
	if (!wanted)
		return NULL;
	TRY(binary_open(binary, patience, &copy.source));
	TRY(find_extents(&copy));
	/* It could not be read when it was given its id, and has turned out not to be ELF. */
	if (!copy.extent_count)
		return NULL;
	TRY(fill_draft(&copy));
	TRY(check_source(&copy));
	return publish(&copy);
}
