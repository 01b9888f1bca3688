/* How an instruction passes control on. */
#pragma once

#include <stdint.h>

/* What the last instruction does. */
enum block_end {
	BLOCK_CONTINUES,
	BLOCK_PTWRITE,
	BLOCK_WRITES_CR3, /* which may turn tracing off */
	BLOCK_JUMP,
	BLOCK_CALL,
	/* Where these go, only the trace can tell. */
	BLOCK_CONDITIONAL,
	BLOCK_INDIRECT_JUMP,
	BLOCK_INDIRECT_CALL,
	BLOCK_RETURN,
	BLOCK_FAR_CALL, /* system calls and software interrupts too */
	BLOCK_FAR_RETURN,
	BLOCK_FAR_JUMP,
	BLOCK_VM_ENTRY,
	/* These have no instructions. */
	BLOCK_MISSING,
	BLOCK_INVALID,
};

/* What following a trace needs to know of one instruction. */
struct instruction {
	uint8_t size;	      /* 0 with BLOCK_MISSING and BLOCK_INVALID */
	uint8_t effect;	      /* enum block_end */
	int32_t displacement; /* of a direct branch's target, from the instruction's end */
};
