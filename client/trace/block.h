/*
 * Runs of instructions that end at the first branch, or at the end of their function. Each is
 * decoded once and never changes. It has no address, so every process that maps it shares it.
 */
#pragma once

#include "client/symbols/location.h"
#include "client/trace/instruction.h"
#include "client/trace/patches.h"

struct block {
	const struct location *location; /* of its first instruction */
	uint64_t owner;	   /* equal within a function, or within an object's code without symbols */
	uint32_t function; /* its index; this and `kernel` save the hot loops some loads */
	int32_t displacement; /* of a direct branch's target, from the block's end */
	uint16_t size;	      /* bytes */
	uint8_t count;	      /* instructions */
	uint8_t end;	      /* enum block_end */
	uint8_t isa;	      /* enum instruction_set */
	bool bounded;	      /* its function's extent is known */
	bool kernel;
	bool starts_function;
	bool cold;	    /* in a part that the compiler moved out of its function */
	bool stub;	    /* in a PLT entry */
	bool switches_task; /* the kernel is on the next thread's stack from here on */
	struct block *next_version;
	uint8_t data[]; /* each instruction's size, then the code */
};

static inline const uint8_t *block_code(const struct block *block)
{
	return block->data + block->count;
}

static inline unsigned block_instruction_size(const struct block *block, size_t index)
{
	return block->data[index];
}

/* From the block's start. */
static inline unsigned block_last_offset(const struct block *block)
{
	return block->size - block_instruction_size(block, block->count - 1U);
}

/* Any thread may use it. */
struct block_store;

struct block_store *block_store_new(void);
void block_store_free(struct block_store *store);
/* The block that starts with this code. It lasts as long as the store. */
const struct block *block_store_get(struct block_store *store, const struct location *location,
				    const struct code_window *code, uint8_t isa);
