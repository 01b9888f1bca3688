/* Puts an ELF file or the vDSO into the store, making sure that it is the one that ran. */
#pragma once

#include "daemon/binaries/catalog_private.h"
#include "daemon/binaries/store_budget.h"

/* Does nothing if the store has a copy that is as good. The binary has been identified. */
struct error *elf_copy_store(struct binary *binary, struct store_change *change,
			     const struct patience *patience) MUST_USE;
