/* Finds the instructions by which a function is left, so that probes can time it. */
#pragma once

#include "common/binaries/function.h"

/* Fills in `exits`, in the order of their offsets. `debug` may be NULL. */
struct error *function_find_exits(Elf *elf, Elf *debug, struct elf_function *function) MUST_USE;
/* Fails unless an instruction begins this far into it. A probe elsewhere would corrupt the code. */
struct error *function_check_offset(Elf *elf, const struct elf_function *function, uint64_t offset)
	MUST_USE;
