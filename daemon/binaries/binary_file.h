/* Reaches the contents of a binary that is an ELF file, or the vDSO. */
#pragma once

#include "daemon/binaries/target_file.h"

struct binary;

/* The file that was mapped. Clear `ret` even if this fails. `patience` may be NULL. */
struct error *binary_open(struct binary *binary, const struct patience *patience,
			  struct target_file *ret) MUST_USE;
/* What the store has under that id, in the same way. */
struct error *binary_open_copy(const struct binary *binary, const struct build_id *id,
			       struct target_file *ret) MUST_USE;

/*
 * Asks the inspector about an identified binary, or about its copy if the file has gone. Replaces
 * the contents of `answer`.
 */
struct error *binary_inspect(struct binary *binary, enum inspection inspection,
			     const struct buffer *question, struct buffer *answer) MUST_USE;
/* The same for the file itself, with those that may be its debug file as more descriptors. */
struct error *binary_inspect_with_debug_files(struct binary *binary, enum inspection inspection,
					      const struct buffer *question, struct buffer *answer)
	MUST_USE;

/* Logs that it can't be read, as a warning where that is worth one. Frees the error. */
void binary_complain(const struct binary *binary, struct error *error);
