/* Puts an ELF file or the vDSO into the store, making sure that it is the one that ran. */
#pragma once

#include "daemon/binaries/binary.h"

/*
 * Does nothing if the store has a copy that is as good, which is taken for granted of any copy
 * once the binary has been `verified`. The binary has been identified.
 */
struct error *elf_copy_store(struct binary *binary, struct store *store, bool verified) MUST_USE;
