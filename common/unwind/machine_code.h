/* The bytes of an ELF file, or of generated code, and the processor that they are for. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/rule.h"

#include <gelf.h>

struct machine_code {
	const struct architecture *architecture;
	struct cursor file;
};

/* What following the code from an instruction to its function's returns has shown. */
enum analysis {
	ANALYSIS_FOUND,
	ANALYSIS_NEVER_RETURNS,
	ANALYSIS_UNCLEAR,
};

/* Which thread runs the code after a clone system call. */
enum clone_side { CLONE_UNRELATED, CLONE_EITHER, CLONE_CHILD };

/* False for a processor that has no table entry. */
static inline bool machine_code_open(Elf *elf, struct machine_code *ret)
{
	GElf_Ehdr header;
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);

	if (!bytes || !gelf_getehdr(elf, &header))
		return false;
	*ret = (struct machine_code){architecture_of_elf(header.e_machine),
				     cursor_over(bytes, size)};
	return ret->architecture;
}

/* Where the code goes from an instruction. */
enum instruction_flow {
	INSTRUCTION_UNKNOWN,
	INSTRUCTION_GOES_ON,
	INSTRUCTION_JUMPS,
	INSTRUCTION_CALLS,
	INSTRUCTION_RETURNS
};
