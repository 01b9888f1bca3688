/* Opens the DWARF in an ELF file for libdw: unpacked and, in a kernel module, relocated. */
#pragma once

#include "client/symbols/elf_image.h"

#include <elfutils/libdwfl.h>

/* All zeros is none. */
struct dwarf_file {
	const struct elf_image *image;
	Dwarf *dwarf;	 /* NULL if it is damaged */
	Dwfl *relocated; /* a module's; it owns `dwarf` */
	VECTOR(void *) unpacked_sections;
};

/* Borrows the image. Clear the result either way. */
bool dwarf_file_open(const struct elf_image *image, struct dwarf_file *ret);
/* The same for a .dwo or .dwp file, which needs no relocation. */
bool dwarf_file_open_split(const struct elf_image *image, struct dwarf_file *ret);
void dwarf_file_clear(struct dwarf_file *file);

/* From an address as the image's symbols have it to that in the DWARF. 0 where there is none. */
uint64_t dwarf_file_address(const struct dwarf_file *file, uint64_t address);
