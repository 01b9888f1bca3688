/* Where things are in a store. Only the store's own files include this. */
#pragma once

#include "common/base/build_id.h"
#include "common/binaries/store_item.h"

#include <limits.h>

#define STORE_LINKS ".build-id"
#define STORE_LINK_PREFIX "../../"
#define STORE_CLAIMS "[claims]"
#define STORE_DRAFTS "[drafts]"

struct store {
	int fd;
	char *path;
};

struct store_path {
	char text[128];
};

/* ".build-id/ab/cdef..." */
struct store_path store_link_path(const struct build_id *id);
struct store_path store_claim_path(const struct build_id *id);
/* Where the entry goes if this is its first item. */
struct store_path store_home_path(const struct build_id *id, enum store_item item);
/* The directory where perf looks for a copy of the kernel's text. False for any other entry. */
bool store_kernel_view_path(const struct store *store, const struct build_id *id,
			    struct store_path *ret);
/* The entry's path in the store, within `buffer`; or NULL with errno set. */
const char *store_read_link(const struct store *store, const struct build_id *id,
			    char buffer[PATH_MAX]);
/* An O_PATH descriptor of the entry, or -1 with errno set. */
int store_find_entry(const struct store *store, const struct build_id *id);
