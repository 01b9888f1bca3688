/*
 * The files that names, lines and code came from, each with the place in a store where a search
 * would find it again. A bundle is made of them.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/build_id.h"
#include "common/base/hash.h"
#include "common/binaries/store_item.h"

/* In a bundle's store: copies of the files that have no build id to be found by. */
#define STAND_INS "[files]"

struct used_file {
	char *place; /* relative to the store */
	char *alias; /* a second place, where perf looks; or NULL */
	char *path;
	struct buffer bytes; /* in the place of the path, for what is no regular file */
	char *source;	     /* for source code: its path as the program has it */
	bool vouched;	     /* it came from a bundle or from debuginfod, not from that path */
	UT_hash_handle hh;
};

/* All zeros is empty. */
struct used_files {
	struct used_file *first; /* a hash table by place */
};

void used_files_clear(struct used_files *files);

/* These give a place, for the caller to free: ".build-id/ab/cdef" and the ending, such as "/elf".
 */
char *place_by_id(const struct build_id *id, const char *ending);
/* `owner` is the binary that it belongs to, and may be empty. */
char *place_of_stand_in(const struct build_id *owner, const char *name);

/* Takes the place, and replaces the file that had it. With NULL for `files`, it gives NULL. */
struct used_file *used_files_add(struct used_files *files, char *place, const char *path);
void used_files_add_item(struct used_files *files, const struct build_id *id, enum store_item item,
			 const char *path);
/* Each item of a store's entry, unless there is one as long already. */
void used_files_add_entry(struct used_files *files, const char *store, const struct build_id *id);
