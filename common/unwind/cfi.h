/* Turns libdw's call frame information, DWARF expressions included, into rules. */
#pragma once

#include "common/unwind/rule.h"

#include <elfutils/libdw.h>

/* False if there is nothing for the address, which is as the file was linked. */
bool cfi_rule(Dwarf_CFI *cfi, const struct architecture *architecture, uint64_t address,
	      struct unwind_rule *ret);
