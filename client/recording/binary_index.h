/* The build ids that a file lists by path, for the mappings that don't carry their own. */
#pragma once

#include "common/perfdata/reader_info.h"

/* All zeros is empty. It borrows from one file's info, whose list may still grow. */
struct binary_index {
	struct binary_entry *by_path;
	size_t indexed;
};

void binary_index_clear(struct binary_index *index);
/* Gives the mapping its build id, if it has none and the file lists one. */
void binary_index_complete(struct binary_index *index, const struct perfdata_info *info,
			   struct mmap_record *mmap);
