/* How an instruction of Arm's 64-bit set passes control on. */
#pragma once

#include "client/trace/block_end.h"

#include <stddef.h>

#define A64_INSTRUCTION_SIZE 4

struct instruction a64_instruction_decode(const uint8_t *bytes, size_t size);
