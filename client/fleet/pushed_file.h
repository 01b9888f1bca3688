/* One closed file, read as it is pushed: by the minute, with every label and every frame. */
#pragma once

#include "client/profile/query.h"

/* What the files of one run share. All zeros, with the first three, is ready. */
struct push_context {
	const struct selection_options *options; /* where binaries are looked for */
	struct code_tables *code;
	const struct strings *labels; /* KEY=VALUE, over each file's own */

	char *directory; /* the last file's, and the names in it */
	struct strings names;
};

void push_context_clear(struct push_context *context);

/* All zeros is empty. */
struct pushed_file {
	const char *path;
	char *session; /* NULL for a file of perf's */
	uint64_t id;   /* the same for each copy of it */
	uint64_t bytes;
	struct strings label_names, label_values; /* those of all its samples, `host` among them */

	struct profile *samples;
	struct profile *trace; /* NULL if it has none */
	uint64_t offset;       /* added to the profiles' times, gives the wall clock's */
	uint64_t previous_end; /* of the session's file before it, by the wall clock; or 0 */
	struct strings warnings;
};

/* One outside the source's range is not read, and has no `samples`. Clear *ret either way. */
struct error *pushed_file_read(struct push_context *context, const struct source_file *source,
			       struct pushed_file *ret) MUST_USE;
void pushed_file_clear(struct pushed_file *file);

/* The value of a label that all of its samples have, or NULL. */
const char *pushed_file_label(const struct pushed_file *file, const char *name);
