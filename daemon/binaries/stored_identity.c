#include "daemon/binaries/stored_identity.h"

#include "common/binaries/identity.h"
#include "daemon/binaries/binary_file.h"
#include "daemon/binaries/catalog_private.h"
#include "daemon/binaries/inspector.h"

#include <xxhash.h>

uint64_t stored_identity_origin(const struct stat *status)
{
	struct build_id id = build_id_from_status(status);

	return XXH3_64bits(id.bytes, sizeof(id.bytes));
}

bool stored_identity_read(const struct binary *binary, const struct build_id *id, uint64_t origin,
			  struct store_claim *ret)
{
	AUTO_CLEAR(target_file_clear) struct target_file copy;
	AUTO(error_free) struct error *error = binary_open_copy(binary, id, &copy);
	struct store_claim claim;
	struct file_identity identity;
	bool claimed = store_claim_read(binary->catalog->store, id, &claim);

	if (claimed && !error && claim.copy == file_version(&copy.status) &&
	    (claim.origin == origin || claim.fingerprint.code)) {
		*ret = claim;
		return true;
	}
	if (!error)
		error = inspector_identify(&copy, IDENTIFY_SYMBOLS | IDENTIFY_CODE, &identity);
	/* perf stores hard links, which change when their file is rewritten. */
	if (!error && build_id_equal(&identity.id, id)) {
		*ret = (struct store_claim){identity.fingerprint,
					    .copy = file_version(&copy.status)};
		return true;
	}
	claim.copy = 0;
	if (claimed)
		*ret = claim;
	return claimed;
}
