#include "daemon/policy/data_size.h"

#include "daemon/binaries/catalog.h"

#define STATE_ALLOWANCE (4 * KIB) /* for one session's saved state */

uint64_t recordings_size(const struct session_table *sessions)
{
	uint64_t bytes = 0;

	SESSIONS_EACH(session, sessions) {
		struct file_info open;

		bytes += session->archive.bytes + session->archive.cache_bytes + STATE_ALLOWANCE;
		if (session_open_file(session, &open))
			bytes += open.bytes;
	}
	return bytes;
}

uint64_t data_size(const struct session_table *sessions)
{
	return recordings_size(sessions) + catalog_store_size(sessions->catalog);
}
