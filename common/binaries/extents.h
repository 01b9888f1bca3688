/* The parts of an ELF file that naming, unwinding and decoding may need. */
#pragma once

#include "common/base/buffer.h"

#include <libelf.h>

#define EXTENTS_MAX 64

struct file_extent {
	uint64_t start, end;
};

/*
 * Appends a struct file_extent for each, in order and apart. They leave out what no header
 * describes, such as an appended archive, and large sections that are neither loaded nor for
 * debuggers. Short gaps stay in, so an ordinary file is one extent.
 */
void elf_list_extents(Elf *elf, struct buffer *out);
