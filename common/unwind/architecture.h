/* What unwinding needs to know about a processor. Registers go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNWIND_REGISTER_COUNT 32

struct architecture {
	const char *name;     /* as uname gives it */
	uint16_t elf_machine; /* EM_ */
	uint8_t word_size;    /* bytes */

	uint64_t dwarf_mask; /* sample_regs_user for stacks that tracerd unwinds */
	uint64_t raw_mask;   /* sample_regs_user for stacks that stock perf can unwind as well */

	uint8_t register_count;
	uint8_t sample_bits[UNWIND_REGISTER_COUNT]; /* each register's bit in sample_regs_user */
	uint8_t ip_sample_bit;
	uint8_t stack_pointer, frame_pointer, return_address;
	uint8_t call_size; /* the bytes that a call pushes; 0 where it sets a link register */
	bool signs_return_addresses; /* in the bits that no address uses */

	const struct architecture *compat; /* of its 32-bit processes; may be NULL */
};

/* These give NULL for a processor that has no table entry. */
const struct architecture *architecture_find(const char *name);
const struct architecture *architecture_of_elf(uint16_t elf_machine);
const struct architecture *architecture_native(void);
