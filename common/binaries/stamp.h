/* Gives a copy of an ELF file a build-id note, without which stock perf won't use it. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/build_id.h"

#include <libelf.h>

/*
 * `header` overwrites the start of the copy, and `tail` is added to its end: the note and a new
 * section table. No code or data moves. False for a file that is too damaged.
 */
bool elf_stamp(Elf *elf, const struct build_id *id, struct buffer *header, struct buffer *tail);
