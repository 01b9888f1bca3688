/* x86 instructions as text, in the AT&T syntax of objdump and perf. Any thread may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct instruction_text {
	char text[160];
	uint8_t size;	 /* bytes */
	uint64_t target; /* of a direct call or jump, else 0 */
};

struct disassembler;

/* `bits` is 16, 32 or 64. Release it with free. */
struct disassembler *disassembler_new(unsigned bits);
/* When the bytes are no instruction, returns false and gives "(bad)" with a size of 1. */
bool disassemble(const struct disassembler *disassembler, const uint8_t *bytes, size_t size,
		 uint64_t address, struct instruction_text *ret);
