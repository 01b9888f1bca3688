/* Finds the sections of an ELF file. */
#pragma once

#include "common/base/cursor.h"

#include <gelf.h>

/* The first one with contents in the file. Where there is none: NULL, and a header of zeros. */
Elf_Scn *section_find(Elf *elf, const char *name, GElf_Shdr *ret_header);
Elf_Scn *section_find_type(Elf *elf, uint32_t type, GElf_Shdr *ret_header);

/* As they are in the file. Empty for a NULL section. */
struct cursor section_bytes(Elf_Scn *section);
