/* How an instruction passes control on. */
#pragma once

/* What the last instruction does. */
enum block_end {
	BLOCK_CONTINUES,
	BLOCK_PTWRITE,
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
	/* These have no instructions. */
	BLOCK_MISSING,
	BLOCK_INVALID,
};
