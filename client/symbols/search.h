/* Where binaries and their debug files are looked for, and which of those found are used. */
#pragma once

#include "client/symbols/download.h"
#include "client/symbols/elf_image.h"
#include "client/symbols/symbol_types.h"
#include "client/symbols/used_files.h"
#include "common/base/buffer.h"
#include "common/binaries/store.h"

struct search {
	struct strings directories;	    /* --binaries, the recordings' stores, then ~/.debug */
	size_t given_count, recorded_count; /* of the first two kinds */
	char *symfs;			    /* "" when there is none */
	char *kernel_release;		    /* of the recording; may be NULL */
	struct strings bundled;	 /* those of the recordings' stores that have stand-ins */
	struct used_files *used; /* borrowed; NULL unless somebody wants them noted */
	struct downloader downloader;
	struct strings missing; /* a line for each thing that was needed and not found */
};

/* A binary as a recording describes it. */
struct wanted {
	const struct module *module;
	const char *path; /* without " (deleted)" */
	struct build_id id;
};

/* One file may have several roles. All zeros is empty. */
struct binary_files {
	struct elf_image *code;	   /* the file that ran */
	struct elf_image *symbols; /* the one with the largest .symtab */
	struct elf_image *debug;   /* one with DWARF */
	VECTOR(struct elf_image *) owned;
	bool other_at_path; /* a different binary is at its path now */
};

void search_init(struct search *search, const struct symbol_options *options);
void search_clear(struct search *search);
void search_add_origin(struct search *search, const struct symbol_origin *origin);
/* Whether the recording names the release of the running kernel. */
bool search_is_running_release(const struct search *search);
void search_note_missing(struct search *search, const char *name, const struct build_id *id,
			 const char *remark);

/* The path of an item in the first store that has it, for the caller to free; or NULL. */
char *search_store_item(const struct search *search, const struct build_id *id,
			enum store_item item);

/* The same for a bundle's copy of a file that has no build id; see place_of_stand_in. */
char *search_stand_in(const struct search *search, const struct build_id *owner, const char *name);
/* Notes that the file at `path` is the one to find by that name. NULL while nothing is noted. */
struct used_file *search_note_stand_in(const struct search *search, const struct build_id *owner,
				       const char *name, const char *path);

/* Looks on this machine. Where the recording gave no id, sets that of the file that it finds. */
void search_binary(struct search *search, struct wanted *wanted, struct binary_files *files);
void search_download(struct search *search, const struct wanted *wanted, enum download_kind kind,
		     struct binary_files *files);
/* The dwz file that `debug` refers to by that link and id, for the caller to free; or NULL. */
struct elf_image *search_supplement(struct search *search, const struct elf_image *debug,
				    const char *link, struct build_id id);
void binary_files_clear(struct binary_files *files);
