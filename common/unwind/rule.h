/*
 * How to get from the code at one address to its caller: call frame information, cut down to a
 * value that is cheap to apply and can be passed between processes.
 */
#pragma once

#include "common/unwind/architecture.h"

enum rule_kind {
	RULE_UNKNOWN,	    /* the binary can't be read, or says something beyond a rule */
	RULE_FRAME_POINTER, /* the binary says nothing about this code */
	RULE_STEP,
	RULE_ROOT, /* nothing called this code */
};

enum place_kind {
	PLACE_LOST,
	PLACE_MEMORY, /* the word at base + offset */
	PLACE_VALUE,  /* base + offset itself */
};

/* As a base: the canonical frame address (CFA), which is the caller's stack pointer. */
#define BASE_CFA 0xff

/* Where the caller's value of a register is. */
struct register_place {
	uint8_t kind;
	uint8_t base; /* a register, or BASE_CFA */
	int16_t offset;
};

/* It has no padding, and what is unused is zero, so rules can be compared as bytes. */
struct unwind_rule {
	uint8_t kind;
	uint8_t signal_frame; /* the caller was interrupted, and made no call */

	/* CFA = base + offset + index * scale; if `load`, the word there plus `addend`. */
	uint8_t cfa_base, cfa_index, cfa_scale, cfa_load;
	int16_t cfa_addend;
	int32_t cfa_offset;

	uint32_t moved; /* a bit for each register that has a place; the others are unchanged */
	struct register_place places[UNWIND_REGISTER_COUNT];
};

static inline void rule_set_place(struct unwind_rule *rule, unsigned number, enum place_kind kind,
				  uint8_t base, int64_t offset)
{
	rule->moved |= 1U << number;
	rule->places[number] =
		offset == (int16_t)offset
			? (struct register_place){(uint8_t)kind, base, (int16_t)offset}
			: (struct register_place){.kind = PLACE_LOST};
}

/* For a frame with the return address at its top and the CFA at base + offset. */
static inline struct unwind_rule rule_for_call(const struct architecture *architecture,
					       uint8_t base, int32_t offset)
{
	struct unwind_rule rule = {.kind = RULE_STEP, .cfa_base = base, .cfa_offset = offset};

	rule_set_place(&rule, architecture->return_address, PLACE_MEMORY, BASE_CFA,
		       -architecture->word_size);
	return rule;
}

/*
 * Rules are looked up by file offset, and by whether the code stopped right at it (`exact`) or
 * is in a call that ends with the byte at it.
 */
static inline uint64_t rule_key(uint64_t offset, bool exact)
{
	return offset << 1 | exact;
}

static inline uint64_t rule_key_offset(uint64_t key)
{
	return key >> 1;
}

static inline bool rule_key_exact(uint64_t key)
{
	return key & 1;
}

/* A rule, and the keys around the one that was asked for to which it applies as well. */
struct rule_span {
	uint64_t first_key, last_key;
	struct unwind_rule rule;
};
