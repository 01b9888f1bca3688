/*
 * Between file offsets and the addresses that an ELF file was linked for. With lld and mold the
 * difference is another for each segment, and several segments can share a page of the file.
 */
#pragma once

#include "common/base/memory.h"

#include <libelf.h>

struct elf_segment {
	uint64_t offset, address;
	uint64_t size; /* in the file */
	bool executable;
};

struct segments {
	struct elf_segment *items;
	size_t count, capacity;
};

/* The loadable segments. Use the file that ran: a debug file's offsets mean nothing. */
void segments_read(Elf *elf, struct segments *ret);
void segments_clear(struct segments *segments);

/* False for a byte that no segment holds. Where two hold it, the executable one counts. */
bool segments_address_of(const struct segments *segments, uint64_t offset, uint64_t *ret);
bool segments_offset_of(const struct segments *segments, uint64_t address, uint64_t *ret);
