/* Reads the instructions of an x86 ELF file, for what its call frame information leaves out. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/rule.h"

#include <Zydis/Zydis.h>
#include <libelf.h>

struct x86_code {
	const struct architecture *architecture;
	struct cursor file;
	ZydisDecoder decoder;
};

struct x86_instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t next;	 /* the file offset after it */
	bool direct;	 /* it is a jump or a call with a target of its own */
	uint64_t target; /* a file offset, if the target is in the same segment */
};

/* False for a file of another architecture. */
bool x86_code_open(Elf *elf, struct x86_code *ret);
bool x86_decode(const struct x86_code *code, uint64_t offset, struct x86_instruction *ret);
/* The DWARF number of an operand that is a general register or a part of one, else -1. */
int x86_operand_register(const struct x86_code *code, const ZydisDecodedOperand *operand);

/* Whether the code runs from `start` to the byte at `offset` without a jump or a return. */
bool x86_runs_straight(const struct x86_code *code, uint64_t start, uint64_t offset);
/*
 * Whether these bytes lie at the start of Go's runtime.goexit, which every goroutine is made to
 * return into. Its call frame information claims a caller.
 */
bool x86_is_goroutine_root(const struct x86_code *code, uint64_t offset, uint64_t size);
/* For an instruction in a PLT, which lld and mold leave without call frame information. */
bool x86_infer_plt_rule(const struct x86_code *code, uint64_t offset, struct unwind_rule *ret);
/*
 * For an instruction where the frame pointer is not set up: in a prologue, an epilogue or a
 * function that needs none. It follows the stack pointer from there to the return.
 */
bool x86_infer_rule(const struct x86_code *code, uint64_t offset, struct unwind_rule *ret);
