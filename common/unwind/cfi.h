/* Turns libdw's call frame information, DWARF expressions included, into rules. */
#pragma once

#include "common/unwind/rule.h"

#include <elfutils/libdw.h>

/* Addresses are as the file was linked. */
struct cfi_row {
	uint64_t start, end;
	struct unwind_rule rule;
};

/* False if there is nothing for the address. */
bool cfi_find_row(Dwarf_CFI *cfi, const struct architecture *architecture, uint64_t address,
		  struct cfi_row *ret);
