#include "daemon/binaries/binary_identity.h"

#include "common/binaries/identity.h"
#include "daemon/binaries/binary.h"
#include "daemon/binaries/binary_file.h"
#include "daemon/binaries/binary_table.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/lock.h"
#include "daemon/binaries/stored_identity.h"

/* An id of a few bytes is no identity, and has no place in the store's layout. */
#define ID_SIZE_MIN 4
/* Hashing reads holes too, and those cost a file's owner nothing. */
#define HASHED_SIZE_MAX GIB
#define HASHED_HOLES_MAX (64 * MIB)

/* What has been found out about a binary, before it is published. */
struct candidate {
	struct binary *binary;
	struct target_file file;
	struct build_id id;
	enum id_source source;
	struct fingerprint fingerprint;
	VECTOR(uint64_t) compared; /* the serials of rivals whose code could not be had */
};

static void candidate_clear(struct candidate *candidate)
{
	target_file_clear(&candidate->file);
	VECTOR_CLEAR(&candidate->compared);
}

static struct error *digest_code(const struct target_file *file, uint64_t *code)
{
	struct file_identity identity;

	if (*code)
		return NULL;
	TRY(inspector_identify(file, IDENTIFY_CODE, &identity));
	*code = identity.fingerprint.code | 1;
	return NULL;
}

/* Under the catalog's lock. The first of two threads wins. */
static void publish(const struct candidate *candidate, const struct error *failure)
{
	struct binary *binary = candidate->binary;

	if (binary->identified)
		return;
	binary->identified = true;
	binary->id = candidate->id;
	binary->id_source = candidate->source;
	binary->fingerprint = candidate->fingerprint;
	binary->unreadable = failure;
	binary->provisional = failure && failure->number != READER_CHOKED;
}

/* Sets `ret_taken` if the store has the id for a file that differs. */
static struct error *compare_with_store(struct candidate *candidate, bool *ret_taken)
{
	const struct binary *binary = candidate->binary;
	struct store *store = binary->catalog->store;
	const uint64_t origin = stored_identity_origin(&candidate->file.status);
	struct store_claim claim = {.fingerprint = candidate->fingerprint, .origin = origin};

	/* Programs that share a store know nothing else of each other, so they claim ids at once.
	 */
	if (!stored_identity_read(binary, &candidate->id, origin, &claim) &&
	    (!binary->catalog->shared || store_claim_add(store, &candidate->id, &claim) ||
	     !stored_identity_read(binary, &candidate->id, origin, &claim)))
		return NULL;
	if (claim.origin == origin)
		return NULL;
	if (fingerprints_agree(&claim.fingerprint, &candidate->fingerprint))
		TRY(digest_code(&candidate->file, &candidate->fingerprint.code));
	*ret_taken = !fingerprints_agree(&claim.fingerprint, &candidate->fingerprint);
	if (*ret_taken)
		return NULL;
	if (!claim.copy && candidate->fingerprint.detail >= claim.fingerprint.detail)
		claim.fingerprint = candidate->fingerprint;
	claim.origin = origin;
	store_claim_replace(store, &candidate->id, &claim);
	return NULL;
}

static bool was_compared(const struct candidate *candidate, const struct binary *rival)
{
	VECTOR_EACH(serial, &candidate->compared)
		if (*serial == rival->serial)
			return true;
	return false;
}

/*
 * Publishes the note's id unless a binary in the catalog that differs has it, which sets
 * `ret_taken`, or one that may differ, which is returned with a reference.
 */
static struct binary *publish_unless_rivalled(struct candidate *candidate, bool *ret_taken)
{
	struct catalog *catalog = candidate->binary->catalog;
	struct binary *doubtful = NULL;
	bool confirmed = false;
	HOLD(&catalog->lock);

	for (struct binary *rival = catalog->binaries; rival; rival = rival->hh.next) {
		if (rival == candidate->binary || !build_id_equal(&rival->id, &candidate->id) ||
		    !rival->located)
			continue;
		*ret_taken = !fingerprints_agree(&rival->fingerprint, &candidate->fingerprint);
		if (*ret_taken)
			return NULL;
		if (file_is_untouched(&rival->status, &candidate->file.status) ||
		    (rival->fingerprint.code && candidate->fingerprint.code))
			confirmed = true;
		else if (!was_compared(candidate, rival))
			doubtful = rival;
	}
	if (doubtful && !confirmed)
		return binary_table_take(doubtful);
	publish(candidate, NULL);
	return NULL;
}

/* A rival that can't be read any more is judged by its layout and its symbols. */
static void digest_rival(struct binary *rival)
{
	AUTO_CLEAR(target_file_clear) struct target_file file;
	uint64_t code = 0;

	error_free(binary_open(rival, NULL, &file) ?: digest_code(&file, &code));

	HOLD(&rival->catalog->lock);

	if (code)
		rival->fingerprint.code = code;
}

static bool knows_code(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return binary->fingerprint.code;
}

static struct error *take_note_id(struct candidate *candidate, bool *ret_taken)
{
	TRY(compare_with_store(candidate, ret_taken));
	while (!*ret_taken) {
		AUTO(binary_unref)
		struct binary *rival = publish_unless_rivalled(candidate, ret_taken);

		if (!rival)
			break;
		TRY(digest_code(&candidate->file, &candidate->fingerprint.code));
		if (!knows_code(rival))
			digest_rival(rival);
		VECTOR_PUSH(&candidate->compared, rival->serial);
	}
	return NULL;
}

static void take_status_id(struct candidate *candidate)
{
	candidate->id = build_id_from_status(&candidate->file.status);
	candidate->source = ID_FROM_STATUS;
}

static struct error *take_own_id(struct candidate *candidate)
{
	const struct stat *status = &candidate->file.status;
	uint64_t size = (uint64_t)status->st_size;
	struct file_identity identity;

	take_status_id(candidate);
	if (size > HASHED_SIZE_MAX ||
	    size > (uint64_t)status->st_blocks * S_BLKSIZE + HASHED_HOLES_MAX)
		return NULL;
	TRY(inspector_identify(&candidate->file, IDENTIFY_CONTENTS, &identity));
	candidate->id = identity.content_id;
	candidate->source = ID_FROM_CONTENTS;
	return NULL;
}

static struct error *choose_id(struct candidate *candidate)
{
	struct file_identity identity;
	bool taken = false;

	TRY(binary_open(candidate->binary, NULL, &candidate->file));
	TRY(inspector_identify(&candidate->file, IDENTIFY_SYMBOLS, &identity));
	if (!identity.is_elf)
		return NULL;
	candidate->id = identity.id;
	candidate->fingerprint = identity.fingerprint;
	if (identity.id.size < ID_SIZE_MIN)
		return take_own_id(candidate);
	TRY(take_note_id(candidate, &taken));
	return taken ? take_own_id(candidate) : NULL;
}

static bool is_identified(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return binary->identified;
}

struct build_id binary_identify(struct binary *binary)
{
	if (is_identified(binary))
		return binary->id;

	AUTO_CLEAR(candidate_clear) struct candidate candidate = {.binary = binary, .file.fd = -1};
	struct error *error = choose_id(&candidate);

	pthread_mutex_lock(&binary->catalog->lock);
	if (error) {
		candidate.file.status = binary->status;
		take_status_id(&candidate);
	}
	publish(&candidate, error);
	pthread_mutex_unlock(&binary->catalog->lock);
	if (error)
		binary_complain(binary, error);
	return binary->id;
}
