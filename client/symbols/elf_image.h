/* An ELF file, mapped and looked over once. It holds no descriptor, so thousands can be open. */
#pragma once

#include "common/base/build_id.h"
#include "common/base/cursor.h"
#include "common/base/memory.h"
#include "common/binaries/loaded_elf.h"

#include <gelf.h>

struct elf_image {
	Elf *elf;
	char *path;
	GElf_Ehdr header;
	const uint8_t *bytes; /* the whole file */
	size_t size;
	void *unpacked; /* owns `bytes` when they are not mapped from `path` */
	struct build_id build_id;
	VECTOR(GElf_Phdr) segments; /* the loadable ones */
	struct loaded_elf loaded;   /* empty for a debug file */
	uint64_t symtab_size;	    /* bytes */
	struct cursor frame_index;  /* .eh_frame_hdr */
	uint64_t frame_index_address;
	bool has_code, has_dwarf;
	bool damaged; /* it is shorter than its headers say */
};

/* NULL unless it is an ELF file, or one packed with xz. */
struct elf_image *elf_image_open(const char *path);
/* An ELF file packed with xz, as MiniDebugInfo is. `label` stands for its path. */
struct elf_image *elf_image_unpack(struct cursor packed, const char *label);
/* Takes the bytes. */
struct elf_image *elf_image_from_memory(void *bytes, size_t size, const char *label);
void elf_image_free(struct elf_image *image); /* takes NULL */
DEFINE_CLEANUP(struct elf_image, elf_image_free)

/* Another handle on the same file, for elf_end. NULL if the file has changed. */
Elf *elf_image_reopen(const struct elf_image *image);

/* The section after `section` (NULL for the first), with its header and a name that is not NULL. */
Elf_Scn *elf_image_next_section(const struct elf_image *image, Elf_Scn *section, GElf_Shdr *header,
				const char **name);
/* NULL when there is none with contents. */
Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
/* Empty when there is no such section. */
struct cursor elf_image_section_bytes(const struct elf_image *image, const char *name);

/* From an address to the end of its segment; empty when the file does not hold it. */
struct cursor elf_image_bytes_at(const struct elf_image *image, uint64_t address);
/* The segment that holds this offset in the file, or NULL. */
const GElf_Phdr *elf_image_segment_of(const struct elf_image *image, uint64_t offset);
