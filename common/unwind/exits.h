/* Finds the instructions by which a function is left, so that probes can time it. */
#pragma once

#include "common/binaries/function.h"

/* Fills in `exits`, in the order of their offsets. `debug` may be NULL. */
struct error *function_find_exits(Elf *elf, Elf *debug, struct elf_function *function) MUST_USE;
