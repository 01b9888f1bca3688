/* The functions that an ELF file names, and the extent of those that it does not. */
#pragma once

#include "client/symbols/elf_image.h"
#include "client/symbols/symbol_table.h"

/*
 * Adds the code symbols of .symtab; their names stay in the image. In a kernel module, addresses
 * count from the start of its loaded code. False if it is damaged.
 */
bool elf_symbols_read(const struct elf_image *image, struct symbol_table *table);
/* The same for the symbols that the loader sees. */
bool elf_symbols_read_dynamic(const struct elf_image *image, struct symbol_table *table);

/* The section at an address in a kernel module, or 0. The address then counts from its start. */
size_t elf_module_section(const struct elf_image *image, uint64_t *address);

/* The value of one symbol in .symtab; 0 when there is none. */
uint64_t elf_symbol_address(const struct elf_image *image, const char *name);

/* The function around an address, as .eh_frame has it. Stripping keeps that. */
bool elf_function_extent(const struct elf_image *image, uint64_t address, uint64_t *start,
			 uint64_t *size);
