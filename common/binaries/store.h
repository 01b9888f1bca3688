/*
 * A directory of binaries in the layout of perf's build-id cache: DIR/.build-id/ab/cdef... leads
 * to an entry, a directory with a file for each of its items. An item appears whole or not at
 * all, and is on the disk by then. Any thread may call these functions, and other programs may
 * use the directory meanwhile. No link is followed out of it.
 */
#pragma once

#include "common/base/build_id.h"
#include "common/base/error.h"

enum store_item {
	STORE_ELF,
	STORE_VDSO,
	STORE_JIT_DUMP, /* see jit.h; it may grow at its end */
	STORE_JIT_MAP,	/* likewise */
	STORE_KCORE,	/* this and the next three: see kernel.h */
	STORE_KALLSYMS,
	STORE_MODULES,
	STORE_KERNEL_ID,
	STORE_DEBUG, /* a separate debug file, which only perf adds */
	STORE_ITEM_COUNT,
};

struct store_entry {
	struct build_id id;
	uint64_t bytes;
};

struct store_entries {
	struct store_entry *items;
	size_t count, capacity;
};

struct store;

/* `create` makes the directory if it is missing. */
struct error *store_open(const char *path, bool create, struct store **ret) MUST_USE;
void store_close(struct store *store);
DEFINE_CLEANUP(struct store, store_close)

/* Its file name: "elf", "vdso", "kallsyms"... */
const char *store_item_name(enum store_item item);

/* A descriptor for reading a regular file, or -1 with errno set. */
int store_open_item(const struct store *store, const struct build_id *id, enum store_item item);
/*
 * The same for a key from outside: "BUILDID/ITEM", or "BUILDID" for the entry's first item. A
 * malformed key is ERROR_INVALID_REQUEST, and a missing item has the number ENOENT.
 */
struct error *store_open_key(const struct store *store, const char *key, int *ret_fd) MUST_USE;

/*
 * These replace the item if it is there. A file is copied or reflinked, whatever its position.
 * Add the items of one entry in the order of the enum.
 */
struct error *store_add_file(struct store *store, const struct build_id *id, enum store_item item,
			     int fd) MUST_USE;
struct error *store_add_bytes(struct store *store, const struct build_id *id, enum store_item item,
			      const void *data, size_t size) MUST_USE;
/* Copies the items that `to` lacks, or has less of. An entry that `from` lacks is no error. */
struct error *store_copy_entry(const struct store *from, struct store *to,
			       const struct build_id *id) MUST_USE;

/* Appends every entry. Free the vector with VECTOR_CLEAR. */
struct error *store_list(const struct store *store, struct store_entries *out) MUST_USE;
/* Of all its items; 0 for one that is missing. */
uint64_t store_entry_size(const struct store *store, const struct build_id *id);
/* One that is missing is no error. */
struct error *store_remove(struct store *store, const struct build_id *id) MUST_USE;
