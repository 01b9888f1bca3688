/* What may be deleted: files beyond a session's limits, and binaries that no file needs. */
#pragma once

#include "common/base/build_id.h"
#include "common/protocol/options.h"
#include "daemon/storage/archive.h"

#define RETENTION_NEVER UINT64_MAX

/*
 * When the keep-* limits let the oldest file go, by the wall clock: 0 for at once. The newest file
 * stays, and so do those after the sequence number `delivered`, which await on-file.
 */
uint64_t retention_due(const struct archive *archive, const struct session_options *options,
		       uint64_t delivered);

struct build_ids {
	struct build_id *items;
	size_t count, capacity;
};

void build_ids_add_file(struct build_ids *out, const struct file_info *file);

/* How many listed files need each binary. All zeros is empty. */
struct binary_needs {
	struct binary_need *table;
};

void binary_needs_add(struct binary_needs *binaries, const struct file_info *file);
/* True if it was the last file to need some binary. */
bool binary_needs_drop(struct binary_needs *binaries, const struct file_info *file);
void binary_needs_list(const struct binary_needs *binaries, struct build_ids *out);
void binary_needs_clear(struct binary_needs *binaries);
