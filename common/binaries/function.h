/* A function in an ELF file, as probes and address filters need it. Offsets are in the file. */
#pragma once

#include "common/base/error.h"

#include <libelf.h>

enum exit_kind {
	EXIT_RETURN,
	EXIT_TAIL_JUMP,
	EXIT_CONDITIONAL_JUMP, /* leaves only if function_exit_taken says so */
	EXIT_INDIRECT_JUMP, /* the frame is gone, but it may still be a switch that stays inside */
	EXIT_POSSIBLE_JUMP, /* it is conditional, and no register of a sample tells the outcome */
};

/* At each of these instructions the stack pointer is what it was at the function's entry. */
struct function_exit {
	uint64_t offset;
	uint8_t kind;
	uint8_t condition; /* EXIT_CONDITIONAL_JUMP: x86's condition code */
	/* EXIT_INDIRECT_JUMP: the sample_regs_user bit of the register with the target, or -1 */
	int8_t target_register;
};

struct elf_function {
	uint64_t offset, size;
	uint64_t cold_offset, cold_size;    /* its .cold part; 0 when there is none */
	VECTOR(struct function_exit) exits; /* of both parts; none if it never returns */
};

void function_clear(struct elf_function *function);

/* For a conditional jump, given the flags register when it is reached. */
bool function_exit_taken(const struct function_exit *exit, uint64_t flags);

/*
 * `name` is plain, mangled, or demangled with or without its parameters, or the function's
 * address after "0x". `debug` may be NULL. The exits are left to function_find_exits.
 * A name that is missing or ambiguous is ERROR_INVALID_OPTION, with the candidates in its hint.
 * A missing one has the number ENOENT.
 */
struct error *function_find(Elf *elf, Elf *debug, const char *name, struct elf_function *ret)
	MUST_USE;
