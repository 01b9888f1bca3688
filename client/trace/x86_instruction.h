/* The size of an x86 instruction, and how it passes control on. */
#pragma once

#include "client/trace/block_end.h"

#include <stddef.h>

/* `bits` is the CPU's mode: 16, 32 or 64. */
struct instruction x86_instruction_decode(const uint8_t *bytes, size_t size, uint8_t bits);
